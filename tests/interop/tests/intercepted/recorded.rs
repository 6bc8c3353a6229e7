//! Real runs are recorded against TLS servers, and replayed once those have stopped.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};

use crate::offline::offline;
use crate::tls_server::TlsServers;
use crate::{HERE, TOOLS, chaos_test};

const ANSWER: &str = "Ada has her refund.";
const KEY: &str = "sk-real0123456789";

/// Runs `record` with the URLs of a model, an MCP server and a shop, which stop afterwards.
fn with_real_servers(record: impl FnOnce(&[String; 3])) -> [String; 3] {
    let script = [
        Reply::tool_call("lookup", json!({ "id": 7 })),
        Reply::tool_call("refund", json!({ "cents": 500 })),
        Reply::text(ANSWER),
    ];
    let lookup = MockTool::new("lookup", "Ada").annotations(json!({ "readOnlyHint": true }));
    let paid =
        MockRoute::new("POST /refunds", MockResponse::new().json(json!({ "state": "paid" })));
    let servers = Experiment::new()
        .dependency(Dependency::new("model").mock(llm::openai(script)))
        .dependency(Dependency::new("tools").mock(mcp::server([lookup])))
        .dependency(Dependency::new("shop").mock(paid))
        .timeout(secs(600))
        .start()
        .unwrap();
    let tls = TlsServers::new();
    let urls = ["model", "tools", "shop"].map(|name| tls.in_front_of(servers.addr_of(name)));
    record(&urls);
    servers.finish(()).assert();
    urls
}

#[test]
fn an_agent_is_recorded_once_and_explored_on_another_day() {
    offline(|| {
        let (python, script) = (format!("{TOOLS}/agents/bin/python"), format!("{HERE}/agent.py"));
        let run = |arguments: &str, twin, urls: &[String; 3], variables: &[_], status| {
            let command = ["--", &python, "-S", &script, twin, &urls[0], &urls[1], &urls[2]];
            chaos_test(arguments, &command, variables, status)
        };
        // These zones are 26 hours apart, so they never have the same date.
        let (then, now) = ([("TZ", "AAA12"), ("MODEL_API_KEY", KEY)], [("TZ", "BBB-14")]);
        let urls = with_real_servers(|urls| {
            drop(run("record -o t.jsonl --ca-file real.pem", "mended", urls, &then, 0))
        });
        assert!(!fs::read_to_string("t.jsonl").unwrap().contains(KEY));

        assert!(run("run --recording t.jsonl", "mended", &urls, &now, 0).contains(ANSWER));
        let clean = run("explore --jobs 6 --recording t.jsonl", "mended", &urls, &now, 0);
        assert!(clean.contains("reported") && !clean.contains("unrecorded"), "{clean}");
        let found = run("explore --jobs 6 --recording t.jsonl", "buggy", &urls, &now, 1);
        for bug in [
            Reason::TruncatedStreamAccepted,
            Reason::FailureHiddenFromModel,
            Reason::IdempotencyKeyChanged,
        ] {
            assert!(found.contains(&format!("[{bug}]")), "no {bug} in {found}");
        }
    });
}

#[test]
fn the_openai_and_mcp_sdks_replay_with_no_key() {
    const AGENT: &str = "import asyncio, sys, openai
for chunk in openai.OpenAI(base_url=sys.argv[1] + '/v1').chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'Hi'}], stream=True):
    print([call.function.name for call in chunk.choices[0].delta.tool_calls or []])
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
async def main():
    async with streamable_http_client(sys.argv[2] + '/mcp') as (read, write, _), ClientSession(read, write) as session:
        await session.initialize()
        print((await session.call_tool('lookup', {})).content[0].text)
asyncio.run(main())";
    offline(|| {
        let python = format!("{TOOLS}/explored/python/bin/python");
        let run = |arguments: &str, urls: &[String; 3], variables: &[_]| {
            chaos_test(arguments, &["--", &python, "-c", AGENT, &urls[0], &urls[1]], variables, 0)
        };
        let urls = with_real_servers(|urls| {
            drop(run("record -o t.jsonl --ca-file real.pem", urls, &[("OPENAI_API_KEY", KEY)]))
        });
        let said = run("run --recording t.jsonl --fault http_reset", &urls, &[]);
        assert!(
            ["['lookup']", "| Ada", "RECOVERY_OBSERVED"].iter().all(|it| said.contains(it)),
            "{said}"
        );
    });
}

#[test]
fn a_har_file_of_mitmproxys_replays() {
    offline(|| {
        let body =
            r#"{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}"#;
        let curl = |urls: &[String; 3]| {
            let (chat, refunds) =
                (format!("{}/v1/chat/completions", urls[0]), format!("{}/refunds", urls[2]));
            ["curl", "-fsS", "--json", body, &chat, &refunds].map(str::to_owned)
        };
        let mut real = Vec::new();
        let urls = with_real_servers(|urls| {
            let proxy = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut mitmdump = Command::new(format!("{TOOLS}/mitmproxy/bin/mitmdump"))
                .args(["--listen-host", "127.0.0.1", "-p", &proxy.port().to_string()])
                .args(["--ssl-insecure", "--set", "hardump=t.har"])
                .stdout(Stdio::null())
                .spawn()
                .unwrap();
            while TcpStream::connect(proxy).is_err() {
                assert!(mitmdump.try_wait().unwrap().is_none(), "mitmdump has ended");
                std::thread::sleep(millis(50));
            }
            let mut through = Command::new("curl");
            real = through
                .args(&curl(urls)[1..])
                .args(["-k", "-x", &proxy.to_string()])
                .output()
                .unwrap()
                .stdout;
            Command::new("sh")
                .args(["-c", &format!("kill -s TERM {}", mitmdump.id())])
                .status()
                .unwrap();
            assert!(mitmdump.wait().unwrap().success());
        });
        let command = [&["--".to_owned()], &curl(&urls)[..]].concat();
        chaos_test(
            "run --output-dir runs --recording t.har",
            &Vec::from_iter(command.iter().map(|it| &**it)),
            &[],
            0,
        );
        let run = fs::read_dir("runs").unwrap().next().unwrap().unwrap().path();
        assert!(real.ends_with(br#"{"state":"paid"}"#));
        assert_eq!(fs::read(run.join("stdout.log")).unwrap(), real);
    });
}
