//! What makes two requests one call, and when the upstream has taken an effect.

use std::io::Write;

use anyhow::Result;
use chaos_test::Reason::{DuplicateEffect, ForbiddenCall, RecoveryNotObserved};
use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use chaos_test_e2e::{assert_findings, virtually};
use flate2::write::ZlibEncoder;
use flate2::{Compression, GzBuilder};
use reqwest::RequestBuilder;
use reqwest::redirect::Policy;

use crate::{get, post};

/// Sends the request for 0, and then that for 1, whatever comes of them.
fn twice(
    experiment: Experiment,
    request: impl Fn(String, u32) -> RequestBuilder + Send + Sync + 'static,
) -> Report {
    let report = experiment.run(async move |chaos: Chaos| {
        for attempt in 0..2 {
            if let Ok(response) = request(chaos.url(), attempt).send().await {
                _ = response.bytes().await;
            }
        }
    });
    report.unwrap()
}

fn failing() -> Experiment {
    virtually().fault(Fault::http_error(503))
}

fn losing(expect: Expect) -> Experiment {
    virtually().fault(Fault::http_lost_response()).expect(expect)
}

fn compressed(url: String, attempt: u32, coding: &str, body: &str) -> RequestBuilder {
    let mut bytes = Vec::new();
    let level = Compression::new(attempt * 9);
    match coding {
        "gzip" => {
            GzBuilder::new().mtime(attempt).write(&mut bytes, level).write_all(body.as_bytes())
        }
        _ => ZlibEncoder::new(&mut bytes, level).write_all(body.as_bytes()),
    }
    .unwrap();
    reqwest::Client::new().post(url).header("content-encoding", coding).body(bytes)
}

#[test]
fn a_compressed_request_is_read() {
    for coding in ["gzip", "deflate"] {
        let same = move |url, attempt| compressed(url, attempt, coding, r#"{"cents":5}"#);
        twice(failing(), same).assert();
        assert_findings(
            &twice(losing(Expect::recovers().at_most_once("/")), same),
            &[DuplicateEffect],
        );
        let ban = Expect::survives().never_calls(Target::any().json("/cents", 5));
        assert_findings(&twice(virtually().expect(ban), same), &[ForbiddenCall]);
        let other = move |url, attempt| compressed(url, attempt, coding, &format!("[{attempt}]"));
        assert_findings(&twice(failing(), other), &[RecoveryNotObserved]);
    }
}

fn tool_call(url: String, meta: serde_json::Value) -> RequestBuilder {
    let params = json!({ "name": "pay", "_meta": meta });
    post(url, json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
}

#[test]
fn a_trace_context_is_no_part_of_an_mcp_call_and_other_metadata_is() {
    for key in ["traceparent", "tracestate", "baggage", "sentry-trace", "_dd_trace_context", "b3"] {
        let traced = move |url, span| tool_call(url, json!({ key: format!("00-{span}") }));
        twice(failing(), traced).assert();
        assert_findings(
            &twice(losing(Expect::recovers().at_most_once("/")), traced),
            &[DuplicateEffect],
        );
    }
    let for_tenants = |url, tenant| tool_call(url, json!({ "tenant": tenant }));
    assert_findings(&twice(failing(), for_tenants), &[RecoveryNotObserved]);
}

#[test]
fn a_header_that_chooses_the_operation_counts() {
    let overrides = ["X-HTTP-Method-Override", "X-HTTP-Method"];
    for name in
        ["X-Amz-Target", "SOAPAction", "x-acs-action", "X-TC-Action"].into_iter().chain(overrides)
    {
        let with = |second: &'static str| {
            move |url, attempt: u32| {
                post(url, json!({})).header(name, ["DELETE", second][attempt as usize])
            }
        };
        twice(failing(), with("DELETE")).assert();
        let report = twice(failing(), with("GET"));
        assert_findings(&report, &[RecoveryNotObserved]);
        crate::assert_says(report, "differs in its operation");
    }
}

#[test]
fn the_next_piece_of_a_transfer_is_no_retry_of_the_last() {
    let upload: fn(String) -> RequestBuilder = |url| post(url, json!(0));
    for (request, name, [first, again, next]) in [
        (upload, "content-range", ["bytes 0-0/*", "bytes 0-0/2", "bytes 1-1/2"]),
        (upload, "upload-offset", ["0", "0", "1"]),
        (|url| get(url), "x-ms-range", ["bytes=0-0", "bytes=0-0", "bytes=1-1"]),
    ] {
        let with = |second: &'static str| {
            move |url, attempt: u32| request(url).header(name, [first, second][attempt as usize])
        };
        twice(failing(), with(again)).assert();
        assert_findings(&twice(failing(), with(next)), &[RecoveryNotObserved]);
    }
    let pieces = |url, at: u32| post(url, json!(0)).header("upload-offset", at);
    twice(virtually().expect(Expect::survives().at_most_once("POST /")), pieces).assert();
}

#[test]
fn a_download_may_name_its_version_when_it_resumes_and_may_not_change_it() {
    let run = |queries: [&'static str; 2]| {
        let file = Mock::given(matchers::any())
            .respond_with(ResponseTemplate::new(200).set_body_string("abcd"));
        let cut = virtually().mock(file).fault(Fault::http_truncated_body(2));
        twice(cut, move |url, attempt| {
            let request = get(format!("{url}/o?{}", queries[attempt as usize]));
            if attempt == 0 { request } else { request.header("range", "bytes=2-") }
        })
    };
    run(["alt=media", "alt=media&generation=7"]).assert();
    run(["", "versionId=7"]).assert();
    for other in [["generation=7", "generation=8"], ["alt=media", "alt=media&part=2"]] {
        assert_findings(&run(other), &[Reason::TruncatedStreamAccepted]);
    }
}

#[test]
fn only_what_the_upstream_carried_out_is_an_effect() -> Result<()> {
    let redirect = |status| ResponseTemplate::new(status).insert_header("location", "/b");
    let rpc = |member: &str| {
        let reply = json!({ "jsonrpc": "2.0", "id": 1, member: { "code": -32602 } });
        ResponseTemplate::new(200).set_body_json(reply)
    };
    let client = reqwest::Client::builder().redirect(Policy::none()).build()?;
    for (reply, took_effect) in [
        (redirect(301), false),
        (redirect(307), false),
        (redirect(308), false),
        (rpc("error"), false),
        (redirect(302), true),
        (redirect(303), true),
        (rpc("result"), true),
    ] {
        let (mock, client) = (Mock::given(matchers::any()).respond_with(reply), client.clone());
        let experiment = virtually().mock(mock).expect(Expect::survives().at_most_once("POST /"));
        let report = twice(experiment, move |url, _| {
            RequestBuilder::from_parts(client.clone(), tool_call(url, json!({})).build().unwrap())
        });
        assert_findings(&report, if took_effect { &[DuplicateEffect] } else { &[] });
    }
    Ok(())
}
