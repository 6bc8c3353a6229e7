use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::raw::{answering, ok, serve};
use chaos_test_e2e::{Policy, customer_url, lookup, virtually};
use futures_util::future::try_join_all;
use reqwest::Client;
use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

const PATIENT: Policy =
    Policy { attempts: 5, wait: |waits| secs(4 << waits), timeout: Some(secs(5)), ..Policy::SOUND };

#[chaos_test(
    clock = Clock::Virtual,
    schedule = Schedule::first_attempts(4),
    matrix(fault = [Fault::http_error(429), Fault::http_reset(), Fault::http_hang(), Fault::http_lost_response()]),
)]
async fn a_minute_of_backoff_has_exact_gaps_for_each_of_sixteen_workers(
    chaos: Chaos,
) -> Result<()> {
    let client = Client::new();
    try_join_all((0..16).map(async |id| PATIENT.get(&client, &customer_url(&chaos, id)).await))
        .await?;
    assert_eq!(chaos.calls().len(), 16);
    for call in chaos.calls() {
        assert_eq!(call.gaps(), [4, 8, 16, 32].map(secs));
    }
    Ok(())
}

#[chaos_test(clock = Clock::Virtual, upstream = answering(|request| ok(request.body)))]
async fn a_large_body_takes_no_time_either_way(chaos: Chaos) -> Result<()> {
    let started = tokio::time::Instant::now();
    let reply =
        Client::new().put(chaos.url()).body(vec![7; 8_000_000]).timeout(millis(1)).send().await?;
    assert_eq!((reply.bytes().await?.len(), started.elapsed()), (8_000_000, secs(0)));
    Ok(())
}

#[chaos_test(
    clock = Clock::Virtual,
    upstream = serve(|mut peer| {
        peer.head();
        peer.send("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: open\n\n").rest().ok();
    }),
)]
async fn an_open_and_silent_stream_does_not_freeze_the_clock(chaos: Chaos) -> Result<()> {
    let mut stream = reqwest::get(chaos.url()).await?;
    assert_eq!(stream.chunk().await?.as_deref(), Some(&b": open\n\n"[..]));
    assert!(tokio::time::timeout(secs(3600), stream.chunk()).await.is_err());
    Ok(())
}

#[track_caller]
fn assert_hint(report: Result<Report, Error>, hint: &str) {
    let report = report.unwrap();
    assert!(!report.expectation_met() && report.to_string().contains(hint), "{report}");
}

#[test]
fn a_thread_sleep_gets_its_hint() {
    let report = virtually().fault(Fault::http_rate_limit(secs(1))).run(async |chaos: Chaos| {
        reqwest::get(chaos.url()).await?;
        std::thread::sleep(millis(1));
        reqwest::get(chaos.url()).await.map(drop)
    });
    assert_hint(report, "std::thread::sleep takes no time on the virtual clock");
}

#[test]
fn traffic_that_bypasses_the_proxy_gets_its_hint() {
    let silent = serve(|mut peer| drop(peer.rest()));
    let report = virtually()
        .run(async move |_: Chaos| Policy::attempts(1).get(&Client::new(), &silent).await);
    assert_hint(report, "the clock jumped 20s with no request open");
}

#[test]
fn an_upstreams_own_delay_gets_its_hint() {
    let slow = Mock::given(any())
        .respond_with(ResponseTemplate::new(200).set_body_json(json!({})).set_delay(millis(600)));
    let impatient = Policy { timeout: Some(millis(1)), ..Policy::SOUND };
    let report = virtually().mock(slow).expect(Expect::gives_up()).run(impatient.workload());
    assert_hint(report, "the upstream's own delays take no time");
}

#[test]
fn an_ordinary_failure_gets_no_hint() {
    let report = virtually().fault(Fault::http_error(503)).schedule(1..).run(lookup).unwrap();
    assert!(!report.expectation_met() && !report.to_string().contains("note"), "{report}");
}

/// An upstream whose stream starts with `first`, and goes on with `rest` after 400 ms of real time.
fn pausing(first: Value, rest: Value) -> String {
    serve(move |mut peer| {
        peer.message();
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        peer.send(format!("{head}data: {first}\n\n"));
        std::thread::sleep(millis(400));
        peer.send(format!("data: {rest}\n\n"));
    })
}

fn read_stream(upstream: String, path: &'static str, request: Value) -> Result<Report, Error> {
    virtually().upstream(upstream).run(async move |chaos: Chaos| {
        let request = Client::new().post(chaos.url() + path).json(&request).timeout(secs(20));
        request.send().await?.text().await
    })
}

fn rpc(method: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": "refund" } })
}

#[test]
fn a_slow_tool_and_a_slow_model_hold_the_clock() {
    let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress" });
    let tool = pausing(progress, json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
    read_stream(tool, "/mcp", rpc("tools/call")).unwrap().assert();

    let model = pausing(json!({ "type": "message_start" }), json!({ "type": "message_stop" }));
    let question = json!({ "model": "m", "max_tokens": 9, "messages": [], "stream": true });
    read_stream(model, "/v1/messages", question).unwrap().assert();
}

#[test]
fn a_server_that_owes_nothing_lets_the_clock_go_and_that_gets_its_hint() {
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/progress" });
    for (request, said) in
        [("subscriptions/listen", notification), ("tools/call", rpc("elicitation/create"))]
    {
        let silent = serve(move |mut peer| {
            peer.message();
            peer.send(format!(
                "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {said}\n\n"
            ));
            drop(peer.rest());
        });
        assert_hint(read_stream(silent, "/mcp", rpc(request)), "the upstream's stream was silent");
    }
}

#[chaos_test(clock = Clock::Virtual)]
async fn held_traffic_that_bypasses_the_proxy_takes_no_time(chaos: Chaos) -> Result<()> {
    let slow = pausing(json!(1), json!(2));
    let (started, request) =
        (tokio::time::Instant::now(), Client::new().get(slow).timeout(secs(1)));
    let text = chaos.hold_clock(async { request.send().await?.text().await }).await?;
    assert_eq!((&*text, started.elapsed()), ("data: 1\n\ndata: 2\n\n", secs(0)));
    Ok(())
}
