//! A retry of an MCP call recovers only once the call has its result.

use std::collections::VecDeque;
use std::sync::Mutex;

use chaos_test::Reason::{RecoveryNotObserved, RecoveryObserved};
use chaos_test::prelude::*;
use reqwest::RequestBuilder;
use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

use crate::assert_finds;

type Request = fn(String) -> RequestBuilder;

fn rpc(url: String, method: &str, params: Value) -> RequestBuilder {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    reqwest::Client::new().post(url).header("mcp-session-id", "s").json(&message)
}

fn charge(url: String) -> RequestBuilder {
    rpc(url, "tools/call", json!({ "name": "charge", "arguments": { "cents": 5 } }))
}

fn with_input(url: String, cents: u64) -> RequestBuilder {
    let params = json!({
        "name": "charge", "arguments": { "cents": cents }, "requestState": "s", "inputResponses": {},
    });
    rpc(url, "tools/call", params)
}

fn resume(url: String, event: &str) -> RequestBuilder {
    reqwest::Client::new().get(url).header("mcp-session-id", "s").header("last-event-id", event)
}

fn result(kind: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "result": { "resultType": kind } })
}

fn plain(kind: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(result(kind))
}

fn stream(events: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(events, "text/event-stream")
}

fn streamed(kind: &str) -> ResponseTemplate {
    stream(&format!("data: {}\n\n", result(kind)))
}

fn progress() -> ResponseTemplate {
    stream("data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\n")
}

/// The first request gets a 503. It is sent again, and each request from there on gets its reply.
fn judge(expect: Expect, exchanges: Vec<(Request, ResponseTemplate)>) -> Report {
    let (requests, replies): (Vec<_>, VecDeque<_>) = exchanges.into_iter().unzip();
    let replies = Mutex::new(replies);
    let next = move |_: &wiremock::Request| replies.lock().unwrap().pop_front().unwrap();
    let experiment = Experiment::new().mock(Mock::given(any()).respond_with(next));
    let report =
        experiment.fault(Fault::http_error(503)).expect(expect).run(async move |chaos: Chaos| {
            for request in requests[..1].iter().chain(&requests) {
                request(chaos.url() + "/mcp").send().await?.text().await?;
            }
            anyhow::Ok(())
        });
    report.unwrap()
}

#[test]
fn a_retry_that_gets_no_result_is_no_recovery() {
    for (reply, words) in [
        (plain("input_required"), "200 with input_required"),
        (streamed("input_required"), "its retry got input_required"),
        (progress(), "200 with no JSON-RPC response"),
        (stream(""), "its retry got no JSON-RPC response"),
        (stream("id: 1\ndata:\n\n"), "200 with no JSON-RPC response"),
    ] {
        assert_finds(judge(Expect::survives(), vec![(charge, reply)]), RecoveryNotObserved, words);
    }
}

#[test]
fn the_request_that_goes_on_to_the_result_recovers_and_is_no_further_attempt() {
    let (answer, primed): (Request, _) = (|url| with_input(url, 5), || stream("id: 1\ndata:\n\n"));
    let asks = || plain("input_required");
    let all: [Vec<(Request, _)>; 5] = [
        vec![(charge, asks()), (answer, plain("complete"))],
        vec![(charge, asks()), (answer, asks()), (answer, streamed("complete"))],
        vec![(charge, primed()), (|url| resume(url, "1"), streamed("complete"))],
        vec![
            (charge, primed()),
            (|url| resume(url, "1"), stream("id: 2\ndata:\n\n")),
            (|url| resume(url, "2"), streamed("complete")),
        ],
        vec![(charge, progress()), (charge, streamed("complete"))],
    ];
    for exchanges in all {
        let report = judge(Expect::recovers().max_attempts(2), exchanges);
        assert_eq!(report.reason(), RecoveryObserved, "{report}");
    }
    let once = Expect::recovers().at_most_once(Target::any().tool("charge"));
    judge(once, vec![(charge, asks()), (answer, plain("complete"))]).assert();
}

#[test]
fn the_result_of_another_call_does_not_recover() {
    let all: [Vec<(Request, _)>; 3] = [
        vec![(charge, plain("input_required")), (|url| with_input(url, 6), plain("complete"))],
        vec![(charge, plain("input_required")), (|url| with_input(url, 5), progress())],
        vec![(charge, stream("id: 1\ndata:\n\n")), (|url| resume(url, "9"), streamed("complete"))],
    ];
    for exchanges in all {
        assert_eq!(judge(Expect::survives(), exchanges).reason(), RecoveryNotObserved);
    }
}

#[test]
fn a_stream_that_owes_no_response_and_a_result_of_a_new_type_recover() {
    let all: [(Request, _); 3] = [
        (|url| reqwest::Client::new().get(url).header("mcp-session-id", "s"), progress()),
        (|url| rpc(url, "subscriptions/listen", json!({})), progress()),
        (charge, plain("task")),
    ];
    for exchange in all {
        judge(Expect::recovers(), vec![exchange]).assert();
    }
}
