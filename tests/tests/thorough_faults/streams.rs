//! Streams that repeat an event, or whose tool calls take turns.

use std::collections::BTreeMap;

use chaos_test::prelude::*;
use serde_json::Value;

use crate::chat::{ask_raw, model};
use crate::model_client::{Client, PROVIDERS, scripted};
use crate::wire::{each_way, events, fetch, shop};

#[test]
fn the_event_at_that_point_comes_twice() {
    for (at, expected) in [(0.into(), "aabc"), (1.into(), "abbc"), (StreamAt::BeforeEnd, "abcc")] {
        let runs = each_way(Fault::stream_repeat_event(at), shop, move |chaos| {
            let expected = String::from_iter(expected.chars().map(|it| format!("data: {it}\n\n")));
            assert_eq!(fetch(chaos, "GET /feed").text(), expected);
        });
        runs.tolerate().reach(1);
    }
    let runs = each_way(Fault::stream_repeat_event(3), shop, |chaos| {
        assert_eq!(fetch(chaos, "GET /feed").text(), "data: a\n\ndata: b\n\ndata: c\n\n");
    });
    runs.cannot_apply("event").reach(1);
}

#[test]
fn a_models_last_event_comes_twice() {
    for provider in PROVIDERS {
        let runs = each_way(
            Fault::stream_repeat_event(StreamAt::BeforeEnd),
            || model(provider),
            move |chaos| {
                let events = events(&ask_raw(chaos, Client::streaming(provider), "hello"));
                let twice = Vec::from_iter(events.windows(2).filter(|pair| pair[0] == pair[1]));
                let sign = match provider {
                    Provider::OpenAi => r#""finish_reason":"tool_calls""#,
                    Provider::OpenAiResponses => "response.completed",
                    Provider::Anthropic => r#""stop_reason":"tool_use""#,
                    _ => "finishReason",
                };
                assert!(
                    matches!(twice[..], [pair] if pair[0].to_string().contains(sign)),
                    "{events:#?}"
                );
            },
        );
        runs.tolerate().reach(1);
    }
}

fn arguments() -> [Value; 2] {
    [
        json!({ "order": 7, "note": "the blue mug" }),
        json!({ "cents": 500, "why": "it came chipped" }),
    ]
}

fn two_calls(provider: Provider) -> llm::Model {
    scripted(provider, [Reply::tool_calls(["find", "pay"].into_iter().zip(arguments()))])
}

/// The call that an event belongs to, and its piece of the arguments.
fn fragment(event: &Value) -> Option<(u64, &str)> {
    let call = &event["choices"][0]["delta"]["tool_calls"][0];
    let of_chat = call["index"].as_u64().zip(call["function"]["arguments"].as_str());
    of_chat.or(event["output_index"].as_u64().zip(event["delta"].as_str()))
}

#[test]
fn parallel_calls_take_turns_and_lose_nothing() {
    for provider in [Provider::OpenAi, Provider::OpenAiResponses] {
        let runs = each_way(
            Fault::stream_interleave(),
            || two_calls(provider),
            move |chaos| {
                let events = events(&ask_raw(chaos, Client::streaming(provider), "hello"));
                let fragments = Vec::from_iter(events.iter().filter_map(fragment));
                assert!(fragments.iter().map(|it| it.0).take(4).eq([0, 1, 0, 1]), "{fragments:?}");
                let mut calls = BTreeMap::<u64, String>::new();
                for (call, piece) in fragments {
                    *calls.entry(call).or_default() += piece;
                }
                assert!(calls.values().map(|it| it.parse::<Value>().unwrap()).eq(arguments()));
                assert!(events.iter().filter_map(|it| it["sequence_number"].as_u64()).is_sorted());
            },
        );
        runs.tolerate().reach(1);
    }
}

#[test]
fn calls_take_turns_only_where_there_are_two_and_the_api_allows_it() {
    for (client, replies, cause) in [
        (Client::streaming(Provider::Anthropic), two_calls as fn(_) -> _, "only OpenAI's two APIs"),
        (Client::streaming(Provider::Gemini), two_calls, "only OpenAI's two APIs"),
        (Client::streaming(Provider::OpenAi), model, "no two tool calls"),
        (Client::plain(Provider::OpenAi), two_calls, "stream"),
    ] {
        let runs = each_way(
            Fault::stream_interleave(),
            || replies(client.provider),
            move |chaos| {
                assert!(ask_raw(chaos, client, "hello").text().contains("find"));
            },
        );
        runs.cannot_apply(cause).reach(1);
    }
}
