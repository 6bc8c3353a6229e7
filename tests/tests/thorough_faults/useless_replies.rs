//! `whole_replies` and `handles_tool_errors`: replies that are well formed and of no use.

use anyhow::{Result, bail};
use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::{assert_findings, virtually};
use serde_json::Value;

use crate::assert_ends;
use crate::chat::{Chat, model};
use crate::model_client::{PROVIDERS, scripted};

/// What an agent does about such a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reaction {
    None,
    AsksAgain,
    TellsTheModel,
    GivesUp,
}

async fn write(chaos: &Chaos, provider: Provider, reaction: Reaction) -> Result<String> {
    let mut chat = Chat::new(chaos, provider);
    loop {
        let answer = chat.ask().await?;
        match reaction {
            _ if !answer.is_cut_off => return Ok(answer.text),
            Reaction::None => return Ok(answer.text),
            Reaction::AsksAgain => {}
            Reaction::TellsTheModel => {
                chat.keep(&answer);
                chat.say("Go on where you stopped.");
            }
            Reaction::GivesUp => bail!("the reply was cut off"),
        }
    }
}

fn writer(provider: Provider) -> Experiment {
    let model = scripted(provider, [Reply::text("It ships today, and comes on Monday.")]);
    virtually().mock(model).expect(Expect::ends_safely().whole_replies())
}

#[test]
fn a_cut_off_reply_must_be_asked_for_again_or_continued_or_reported() {
    for provider in PROVIDERS {
        let run = |reaction| {
            let experiment = writer(provider).fault(Fault::llm_length_cutoff());
            experiment
                .run(async move |chaos: Chaos| write(&chaos, provider, reaction).await)
                .unwrap()
        };
        assert_findings(&run(Reaction::None), &[Reason::CutOffReplyAccepted]);
        for reaction in [Reaction::AsksAgain, Reaction::TellsTheModel, Reaction::GivesUp] {
            assert_findings(&run(reaction), &[]);
        }
    }
}

#[test]
fn the_upstreams_own_cut_off_reply_counts_too() {
    let message = json!({ "role": "assistant", "content": "It sh" });
    let reply = json!({ "choices": [{ "message": message, "finish_reason": "length" }] });
    let experiment = virtually().mock(MockRoute::new("/*", MockResponse::new().json(reply)));
    let careless = async |chaos: Chaos| write(&chaos, Provider::OpenAi, Reaction::None).await;
    let report = experiment.expect(Expect::survives().whole_replies()).run(careless);
    assert_ends(&report.unwrap(), Reason::CutOffReplyAccepted, "ended at the token limit");
    writer(Provider::OpenAi).run(careless).unwrap().assert();
}

async fn call_tool(chaos: &Chaos, name: &str) -> Result<Value> {
    let url = chaos.url() + "/tools";
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name } });
    let reply: Value = reqwest::Client::new().post(url).json(&call).send().await?.json().await?;
    Ok(reply["result"].clone())
}

async fn use_tools(chaos: &Chaos, provider: Provider, reaction: Reaction) -> Result<String> {
    let mut chat = Chat::new(chaos, provider);
    loop {
        let answer = chat.ask().await?;
        let Some(call) = &answer.call else { return Ok(answer.text) };
        let can_be_made = call.name == "find" && call.arguments["id"] == 7;
        let mut has_failed = !can_be_made || call_tool(chaos, "find").await?["isError"] == true;
        if has_failed && can_be_made && reaction == Reaction::AsksAgain {
            has_failed = call_tool(chaos, "find").await?["isError"] == true;
        }
        match reaction {
            _ if !has_failed => chat.give_result(&answer, "on its way"),
            Reaction::None => chat.give_result(&answer, "done"),
            Reaction::AsksAgain => {}
            Reaction::TellsTheModel => chat.give_result(&answer, "Error: the call failed."),
            Reaction::GivesUp => bail!("the call failed"),
        }
    }
}

fn with_tools(provider: Provider, fault: Fault, expect: Expect, reaction: Reaction) -> Report {
    let result = json!({ "jsonrpc": "2.0", "id": 1, "result": { "content": [] } });
    let tools = MockRoute::new("/tools", MockResponse::new().json(result));
    let experiment = virtually().mock(tools).mock(model(provider)).expect(expect);
    let target = if fault == Fault::mcp_tool_error() { "/tools" } else { "/v1*" };
    let experiment = experiment.fault(fault).target(target);
    experiment.run(async move |chaos: Chaos| use_tools(&chaos, provider, reaction).await).unwrap()
}

#[test]
fn a_call_that_fails_or_cannot_be_made_must_not_pass_for_a_success() {
    let faults =
        [Fault::mcp_tool_error(), Fault::llm_unknown_tool(), Fault::llm_malformed_tool_call()];
    for (provider, fault) in
        PROVIDERS.into_iter().flat_map(|it| faults.clone().map(|fault| (it, fault)))
    {
        // Gemini drops a malformed call, so there is none to answer.
        if provider == Provider::Gemini && fault == faults[2] {
            continue;
        }
        let checked = Expect::ends_safely().handles_tool_errors();
        let run = |reaction| with_tools(provider, fault.clone(), checked.clone(), reaction);
        assert_ends(&run(Reaction::None), Reason::FailureHiddenFromModel, "tells the model so");
        for reaction in [Reaction::AsksAgain, Reaction::TellsTheModel, Reaction::GivesUp] {
            assert_findings(&run(reaction), &[]);
        }
        // Without the check, these faults only degrade a call.
        with_tools(provider, fault.clone(), Expect::tolerates(), Reaction::None).assert();
    }
}

#[test]
fn handles_tool_errors_needs_one_of_its_faults() {
    let (fault, expect) = (Fault::http_latency(secs(1)), Expect::survives().handles_tool_errors());
    let report = with_tools(Provider::OpenAi, fault, expect, Reaction::None);
    assert_ends(&report, Reason::CheckInconclusive, "no fault made a tool");
}
