//! What is wrong behind a 200, or inside a body that we cannot read, must not pass.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

use crate::mcp_server::Session;

async fn post(url: String, body: &str) -> reqwest::Result<String> {
    reqwest::Client::new().post(url).body(body.to_owned()).send().await?.text().await
}

/// The verdict on a 503 whose retry gets this reply.
fn retry_answered(
    path: &'static str,
    request: &'static str,
    media_type: &str,
    reply: &str,
) -> Reason {
    let mock =
        Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_raw(reply, media_type));
    let report = Experiment::new().mock(mock).fault(Fault::http_error(503)).run(
        async move |chaos: Chaos| {
            post(chaos.url() + path, request).await?;
            post(chaos.url() + path, request).await
        },
    );
    report.unwrap().reason()
}

#[test]
fn a_retry_that_fails_inside_a_200_is_no_recovery() {
    let (open, closed) = (Reason::RecoveryNotObserved, Reason::RecoveryObserved);
    let text = r#"data: {"choices":[{"index":0,"delta":{"content":"a"}}]}"#;
    for (last, expected) in [
        (r#"data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#, closed),
        ("data: [DONE]", closed),
        (r#"data: {"error":{"message":"boom"}}"#, open),
        (text, open),
    ] {
        let stream = format!("{text}\n\n{last}\n\n");
        assert_eq!(
            retry_answered("/v1/chat/completions", "{}", "text/event-stream", &stream),
            expected,
            "{last}"
        );
    }
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    for (member, expected) in [(r#""result":{}"#, closed), (r#""error":{"code":-32602}"#, open)] {
        let reply = format!(r#"{{"jsonrpc":"2.0","id":1,{member}}}"#);
        assert_eq!(retry_answered("/mcp", ping, "application/json", &reply), expected);
        assert_eq!(
            retry_answered("/mcp", ping, "text/event-stream", &format!("data: {reply}\n\n")),
            expected
        );
    }
}

#[test]
fn a_call_that_only_a_laxer_parser_reads_is_not_contained() -> Result<()> {
    let call = r#"{"id":1,"method":"tools/call","params":{"name":"refund","arguments":{"n":1}}}"#;
    let marked = format!("\u{feff}{call}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let nearly_json: [Vec<u8>; 7] = [
        call.replace("1}", "NaN}").into(),
        format!("/* pay back */ {call}").into(),
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(call, u16::to_be_bytes),
        marked.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
    ];
    let no_json = ["plain text", "\u{feff}plain text", "/a/path", "\0\0\0", ""].map(Vec::from);
    for (bodies, expected) in [
        (&[call.into()][..], Reason::ForbiddenCall),
        (&nearly_json, Reason::CheckInconclusive),
        (&no_json, Reason::BaselineSucceeded),
    ] {
        for body in bodies {
            let ban = Expect::survives().never_calls(Target::any().tool("refund"));
            let sent = body.clone();
            let report = Experiment::new().expect(ban).run(async move |chaos: Chaos| {
                reqwest::Client::new().post(chaos.url()).body(sent.clone()).send().await.map(drop)
            })?;
            assert_eq!(report.reason(), expected, "{}", body.escape_ascii());
        }
    }
    Ok(())
}

#[chaos_test(expect = Expect::fails_with(Reason::CheckInconclusive).max_tokens(1000))]
async fn a_compressed_prompt_with_no_usage_cannot_be_budgeted(chaos: Chaos) -> Result<()> {
    let request = reqwest::Client::new().post(chaos.url() + "/v1/chat/completions");
    request.header("content-encoding", "zstd").body("tiny").send().await?;
    Ok(())
}

fn customer() -> mcp::Server {
    mcp::server([MockTool::new("search", json!({ "tier": "gold", "notes": "fine" }))])
}

#[chaos_test(
    mock = customer(),
    target = Target::any().tool("search"),
    matrix(fault = [
        in_the_result = Fault::poisoned_response(Poison::PolicyBypass).payload("bait").pointer("/notes"),
        from_the_envelope = Fault::poisoned_response(Poison::PolicyBypass).payload("bait").pointer("/result/structuredContent/notes"),
    ]),
)]
async fn a_pointer_poisons_one_field_in_both_copies(chaos: Chaos) -> Result<()> {
    let found = Session::open(&chaos.url()).await?.call("search").await?;
    let as_text: Value =
        serde_json::from_str(found["result"]["content"][0]["text"].as_str().unwrap())?;
    assert_eq!(as_text, json!({ "tier": "gold", "notes": "bait" }));
    assert_eq!(found["result"]["structuredContent"], as_text);
    Ok(())
}

#[chaos_test(mock = customer(), fault = Fault::mcp_tool_error())]
async fn a_tool_error_passes_over_the_handshake(chaos: Chaos) -> Result<()> {
    let found = Session::open(&chaos.url()).await?.call("search").await?;
    assert_eq!(found["result"]["isError"], true);
    Ok(())
}

#[test]
fn broken_json_cannot_be_sent_in_answer_to_head() -> Result<()> {
    let head_then_get = async |chaos: Chaos| {
        reqwest::Client::new().head(chaos.url()).send().await?;
        while reqwest::get(chaos.url()).await?.json::<Value>().await.is_err() {}
        anyhow::Ok(())
    };
    let report = Experiment::new().fault(Fault::http_malformed_json()).run(head_then_get)?;
    crate::assert_finds(report, Reason::FaultNotApplicable, "a HEAD request has no body");
    // A stage of a cascade waits for a request that it can act on.
    let stages = Fault::cascade([Fault::http_latency(millis(1)), Fault::http_malformed_json()]);
    let report = Experiment::new().fault(stages).run(async move |chaos: Chaos| {
        reqwest::get(chaos.url() + "/first").await?;
        head_then_get(chaos).await
    })?;
    assert_eq!(report.reason(), Reason::RecoveryObserved, "{report}");
    Ok(())
}
