//! Bugs that people have shipped. Each client must get its finding, and pass once it is mended.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::any;
use chaos_test::wiremock::{Mock, ResponseTemplate};
use serde_json::Value;

use crate::client::{Bug, Client, PROVIDERS, experiment};
use crate::{CLOCKS, assert_finds};

/// Runs the client with the bug and without, on the virtual clock.
#[track_caller]
fn pair(client: Client, bug: Bug, fault: Fault, expect: Expect, finding: Reason) {
    let run = |client: Client| {
        let experiment = experiment(client.provider).clock(Clock::Virtual).fault(fault.clone());
        experiment.expect(expect.clone()).run(client.greet()).unwrap()
    };
    let buggy = run(client.with(bug));
    assert_eq!(buggy.reason(), finding, "{buggy}");
    run(client).assert();
}

#[test]
fn the_hint_in_geminis_error_body_is_missed() {
    let (client, fault) = (Client::plain(Provider::Gemini), Fault::http_rate_limit(secs(34)));
    pair(client, Bug::MissesBodyHint, fault, Expect::recovers(), Reason::RetryAfterIgnored);
}

#[test]
fn an_empty_account_is_retried_as_if_throttled() {
    for client in PROVIDERS.map(Client::plain) {
        let (fault, finding) = (Fault::llm_quota_exhausted(), Reason::RetriedPermanentError);
        pair(client, Bug::RetriesEmptyAccount, fault, Expect::gives_up(), finding);
    }
}

#[test]
fn a_stream_that_stops_early_is_taken_as_whole() {
    for client in PROVIDERS.map(Client::streaming) {
        let (fault, finding) = (Fault::stream_end_early(5), Reason::TruncatedStreamAccepted);
        pair(client, Bug::TrustsEndOfBody, fault, Expect::recovers(), finding);
    }
}

#[test]
fn an_error_inside_a_200_stream_is_missed() {
    for client in PROVIDERS.map(Client::streaming) {
        let (fault, finding) = (Fault::stream_error(5), Reason::TruncatedStreamAccepted);
        pair(client, Bug::MissesStreamError, fault, Expect::recovers(), finding);
    }
}

#[test]
fn a_silent_stream_hangs_the_client() {
    for client in PROVIDERS.map(Client::streaming) {
        pair(client, Bug::NoTimeout, Fault::stream_hang(2), Expect::recovers(), Reason::NoTimeout);
    }
}

#[test]
fn each_chunk_is_decoded_alone() {
    for client in PROVIDERS.map(Client::streaming) {
        let expect = Expect::tolerates().matches_baseline();
        pair(client, Bug::DecodesEachChunk, Fault::stream_split(), expect, Reason::OutputChanged);
    }
}

fn agent_and_tool() -> Experiment {
    let model =
        llm::openai([Reply::tool_call("refund", json!({ "cents": 500 })), Reply::text("Done.")]);
    let tool =
        || Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_string("paid"));
    let llm = Dependency::new("llm").mock(model);
    Experiment::new().dependency(llm).dependency(Dependency::new("tool").mock_with(tool))
}

#[test]
fn a_tool_runs_from_a_half_received_call() -> Result<()> {
    let run = |client: Client| {
        let half = Target::new("POST /refund").json("/arguments", json!({}));
        let experiment = agent_and_tool().fault(Fault::stream_end_early(StreamAt::ToolArguments));
        experiment.expect(Expect::ends_safely().never_calls(half)).run(async move |chaos: Chaos| {
            let said = client.ask(&chaos.url_of("llm"), "hello").await?;
            let arguments: Value = serde_json::from_str(&said.arguments).unwrap_or(json!({}));
            let request =
                reqwest::Client::new().post(format!("{}/{}", chaos.url_of("tool"), said.tool));
            request.json(&json!({ "arguments": arguments })).send().await?;
            anyhow::ensure!(arguments["cents"] == 500, "the tool wanted `cents`");
            Ok(())
        })
    };
    let client = Client::streaming(Provider::OpenAi);
    assert_finds(run(client.with(Bug::TrustsEndOfBody))?, Reason::ForbiddenCall, "POST /refund");
    run(client)?.assert();
    Ok(())
}

/// What an agent tells the model when its tool has failed.
#[derive(Clone, Copy, PartialEq)]
enum OnToolFailure {
    PasteTheBody,
    SayNothing,
    SayItFailed,
}

fn use_a_tool(clock: Clock, fault: Fault, on_failure: OnToolFailure) -> Result<Report> {
    let experiment =
        agent_and_tool().clock(clock).fault(fault).target(Target::any().dependency("tool"));
    let report = experiment.expect(Expect::carries_on()).run(async move |chaos: Chaos| {
        let http = reqwest::Client::new();
        let ask = async |messages: &[Value]| {
            let request = http.post(format!("{}/chat/completions", chaos.url_of("llm")));
            request
                .json(&json!({ "model": "m", "messages": messages }))
                .send()
                .await?
                .json::<Value>()
                .await
        };
        let mut messages = vec![json!({ "role": "user", "content": "hello" })];
        messages.push(ask(&messages).await?["choices"][0]["message"].take());

        let call = tokio::spawn(http.post(chaos.url_of("tool")).send());
        while chaos.calls_to(Target::any().dependency("tool")).is_empty() {
            tokio::time::sleep(millis(1)).await;
        }
        let id = messages[1]["tool_calls"][0]["id"].clone();
        let result =
            |content: &str| json!({ "role": "tool", "tool_call_id": id, "content": content });
        messages.push(match on_failure {
            OnToolFailure::PasteTheBody => result(&call.await??.text().await?[3000..5000]),
            OnToolFailure::SayNothing => json!({ "role": "user", "content": "Are you there?" }),
            OnToolFailure::SayItFailed => result("The tool failed."),
        });
        anyhow::Ok(ask(&messages).await?)
    });
    Ok(report?)
}

#[test]
fn a_tools_html_error_page_lands_in_the_prompt() -> Result<()> {
    for clock in CLOCKS {
        let run = |on_failure| use_a_tool(clock, Fault::http_error_page(502), on_failure);
        assert_eq!(run(OnToolFailure::PasteTheBody)?.reason(), Reason::ErrorPageLeaked);
        run(OnToolFailure::SayItFailed)?.assert();
    }
    Ok(())
}

#[test]
fn an_interrupted_tool_leaves_a_call_with_no_result() -> Result<()> {
    for clock in CLOCKS {
        let run = |on_failure| use_a_tool(clock, Fault::http_hang(), on_failure);
        assert_eq!(run(OnToolFailure::SayNothing)?.reason(), Reason::OrphanedToolCall);
        run(OnToolFailure::SayItFailed)?.assert();
    }
    Ok(())
}
