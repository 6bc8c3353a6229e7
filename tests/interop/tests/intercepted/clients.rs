//! Each client is faulted and judged through the forward proxy.

use std::fs;

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use serde_json::Value;

use crate::offline::offline;
use crate::{HERE, TOOLS, chaos_test};

const SHOP: &str = "https://shop.example.com/customers/7";
const ANSWER: &str = "Ada Lovelace";

#[track_caller]
fn run(command: &[&str], fault: Value, expect: Value) -> String {
    let replies = json!([{ "text": ANSWER }]);
    let scenario = json!({
        "dependencies": {
            "openai": { "type": "openai", "replies": replies, "host": "api.openai.com" },
            "anthropic": { "type": "anthropic", "replies": replies, "host": "api.anthropic.com" },
            "shop": { "type": "mock", "routes": [{ "request": "GET /*", "body": ANSWER }], "host": "shop.example.com" },
        },
        "workload": { "command": command, "env": { "OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused" } },
        "fault": fault,
        "expect": expect,
        "timeout": "5m",
    });
    fs::write("s.yaml", format!("{scenario:#}")).unwrap();
    chaos_test("run s.yaml", &[], &[], 0)
}

fn fails_with(reason: Reason) -> Value {
    json!({ "fails_with": reason })
}

#[test]
fn the_model_sdks_recover_from_a_reset_and_accept_a_stream_that_ends_early() {
    const OPENAI: &str = "from openai import OpenAI
for chunk in OpenAI().chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'Hi'}], stream=True):
    print(chunk.choices[0].delta.content or '', end='')";
    const ANTHROPIC: &str = "from anthropic import Anthropic
for event in Anthropic().messages.create(model='m', max_tokens=9, messages=[{'role': 'user', 'content': 'Hi'}], stream=True):
    print(event.delta.text if event.type == 'content_block_delta' else '', end='')";
    offline(|| {
        for script in [OPENAI, ANTHROPIC] {
            let command = [&format!("{TOOLS}/agents/bin/python"), "-c", script];
            run(
                &command,
                json!({ "type": "http_reset" }),
                json!({ "outcome": "recovers", "output_contains": ANSWER }),
            );
            let early = json!({ "type": "stream_end_early", "at": "before_end" });
            run(&command, early, fails_with(Reason::TruncatedStreamAccepted));
        }
    });
}

#[test]
fn each_http_client_gets_an_answer_and_an_error_by_https_and_by_http() {
    const REQUESTS: &str =
        "import requests, sys; r = requests.get(sys.argv[1]); r.raise_for_status(); print(r.text)";
    const URLLIB: &str =
        "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read())";
    const FETCH: &str = "fetch(process.argv[1]).then(async (r) => { console.log(await r.text()); process.exitCode = r.ok ? 0 : 1 })";
    offline(|| {
        let [python, node] = ["python", "node"].map(|it| format!("{TOOLS}/intercepted/bin/{it}"));
        let compiled = std::process::Command::new("javac")
            .args(["-d", ".", &format!("{HERE}/Get.java")])
            .status();
        assert!(compiled.unwrap().success());
        for client in [
            &["curl", "-fsS", "--http2"][..],
            &["curl", "-fsS", "--http1.1"],
            &[&python, "-c", REQUESTS],
            &[&python, "-c", URLLIB],
            &[&node, "-e", FETCH],
            &["java", "Get"],
        ] {
            for url in [SHOP, &SHOP.replace("https", "http")] {
                let command = [client, &[url]].concat();
                let slow = json!({ "type": "tcp_slicer", "average_size": 9 });
                run(&command, slow, json!({ "outcome": "tolerates", "output_contains": ANSWER }));
                run(
                    &command,
                    json!({ "type": "http_error", "status_code": 503 }),
                    json!({ "outcome": "gives_up" }),
                );
            }
        }
    });
}

#[test]
fn a_client_with_roots_of_its_own_is_told_that_it_rejects_the_certificate() {
    offline(|| {
        let node = format!("{TOOLS}/intercepted/bin/node");
        let fetch = [
            "env",
            "-u",
            "NODE_EXTRA_CA_CERTS",
            "-u",
            "SSL_CERT_FILE",
            &node,
            "-e",
            "fetch(process.argv[1])",
            SHOP,
        ];
        let curl = ["curl", "--cacert", "/etc/ssl/certs/ca-certificates.crt", SHOP];
        for command in [&fetch[..], &curl] {
            run(command, Value::Null, fails_with(Reason::CertificateRejected));
        }
    });
}

#[test]
fn reqwest_is_explored_on_the_virtual_clock() {
    offline(|| {
        let route = MockRoute::new("GET /*", MockResponse::new().json(json!({ "name": ANSWER })));
        let shop = Dependency::new("shop").mock(route).host("shop.example.com");
        let experiment = Experiment::new().dependency(shop).clock(Clock::Virtual);
        let report = experiment.explore(Explore::thorough()).run(async |chaos: Chaos| {
            let client = reqwest::Client::builder()
                .proxy(reqwest::Proxy::all(chaos.proxy_url())?)
                .tls_certs_only([reqwest::Certificate::from_pem(chaos.ca_pem().as_bytes())?])
                .timeout(secs(10))
                .build()?;
            let response = client.get(SHOP).send().await?.error_for_status()?;
            assert_eq!(response.version(), reqwest::Version::HTTP_2);
            let customer: Value = response.json().await?;
            customer["name"].as_str().map(str::to_owned).ok_or(anyhow::anyhow!("it has no name"))
        });
        let report = report.unwrap();
        report.assert();
        assert!(
            report.exploration().unwrap().runs() > 15
                && report.exploration().unwrap().not_applied() == 0,
            "{report}"
        );
    });
}
