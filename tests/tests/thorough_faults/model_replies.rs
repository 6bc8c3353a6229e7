//! The replies that faults make up in a model's place, for each provider.

use chaos_test::prelude::*;
use serde_json::Value;

use crate::chat::{Answer, ask_raw};
use crate::model_client::{ANSWER, Client, PROVIDERS, Said, experiment, scripted};
use crate::wire::{Runs, each_way};
use crate::{CLOCKS, assert_ends};

/// Asks once, and has `look` see the reply.
fn plain(
    provider: Provider,
    fault: Fault,
    prompt: &'static str,
    look: fn(Provider, Value),
) -> Runs {
    let pay = Reply::tool_call("refund", json!({ "order": 7 })).when("pay");
    let model = || scripted(provider, [Reply::text(ANSWER), pay.clone()]);
    each_way(fault, model, move |chaos| {
        let reply = ask_raw(chaos, Client::plain(provider), prompt);
        assert_eq!((reply.status(), reply.header("content-type")), (200, Some("application/json")));
        look(provider, serde_json::from_slice(&reply.body).unwrap());
    })
}

fn choices(provider: Provider, reply: &Value) -> usize {
    let key = match provider {
        Provider::OpenAi => "choices",
        Provider::OpenAiResponses => "output",
        Provider::Anthropic => "content",
        _ => "candidates",
    };
    reply[key].as_array().map_or(0, Vec::len)
}

#[test]
fn a_reply_with_no_choice_has_no_error_either() {
    for provider in PROVIDERS {
        let runs = plain(provider, Fault::llm_no_choices(), "hello", |provider, reply| {
            assert!(choices(provider, &reply) == 0 && reply["error"].is_null(), "{reply}");
        });
        runs.end(Reason::RecoveryNotObserved, "a reply with no choice").reach(0);
    }
}

#[test]
fn an_empty_reply_has_a_choice_with_nothing_in_it() {
    for provider in PROVIDERS {
        let runs = plain(provider, Fault::llm_empty_reply(), "pay", |provider, reply| {
            let Answer { text, call, is_cut_off, .. } = Answer::of(provider, &reply);
            assert!(text.is_empty() && call.is_none() && !is_cut_off, "{reply}");
            assert_eq!(choices(provider, &reply), 1);
        });
        runs.end(Reason::RecoveryNotObserved, "no text and no tool call").reach(0);
    }
}

#[test]
fn an_error_as_200_is_the_providers_own() {
    for provider in PROVIDERS {
        let runs = plain(provider, Fault::http_error_as_200(), "hello", |provider, reply| {
            let (pointer, expected) = match provider {
                Provider::Anthropic => ("/error/type", "api_error"),
                Provider::Gemini => ("/error/status", "INTERNAL"),
                _ => ("/error/type", "server_error"),
            };
            assert_eq!(reply.pointer(pointer), Some(&json!(expected)), "{reply}");
        });
        runs.end(Reason::RecoveryNotObserved, "an error object with status 200").reach(0);
    }
}

#[test]
fn an_unknown_tool_takes_the_place_of_a_call_or_of_the_text() {
    for (provider, prompt) in PROVIDERS.into_iter().flat_map(|it| [(it, "pay"), (it, "hello")]) {
        let runs = plain(provider, Fault::llm_unknown_tool(), prompt, |provider, reply| {
            let call = Answer::of(provider, &reply).call.unwrap();
            assert!(
                call.name == "chaos_test_unknown_tool" && call.arguments.is_object(),
                "{reply}"
            );
        });
        runs.tolerate().reach(1);
    }
}

#[test]
fn a_streamed_unknown_tool_keeps_the_calls_arguments() {
    for provider in PROVIDERS {
        for (prompt, arguments) in
            [("pay", json!({ "cents": 500, "order": 7 })), ("hello", json!({}))]
        {
            let experiment = experiment(provider).fault(Fault::llm_unknown_tool());
            let report = experiment.run(async move |chaos: Chaos| {
                let said = Client::streaming(provider).ask(&chaos.url(), prompt).await?;
                assert_eq!((&*said.tool, &*said.text), ("chaos_test_unknown_tool", ""));
                assert_eq!(said.arguments.parse().unwrap_or(json!({})), arguments);
                anyhow::Ok(())
            });
            report.unwrap().assert();
        }
    }
}

#[test]
fn a_stream_is_made_up_for_a_request_that_asks_for_one() {
    for (provider, clock) in PROVIDERS.into_iter().flat_map(|it| CLOCKS.map(|clock| (it, clock))) {
        for fault in [Fault::llm_no_choices(), Fault::llm_empty_reply()] {
            let report =
                experiment(provider).clock(clock).fault(fault).run(async move |chaos: Chaos| {
                    let client = Client::streaming(provider);
                    let first = client.request(&chaos.url(), "hello").send().await?;
                    assert!(
                        first.headers()["content-type"].to_str()?.starts_with("text/event-stream")
                    );
                    let events = first.text().await?;
                    assert!(events.contains("data: {") && !events.contains("Caf"), "{events}");
                    let Said { text, .. } = client.ask(&chaos.url(), "hello").await?;
                    assert_eq!(text, ANSWER);
                    anyhow::Ok(())
                });
            assert_ends(&report.unwrap(), Reason::RecoveryObserved, "");
        }
    }
}
