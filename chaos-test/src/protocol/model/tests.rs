use std::time::Duration;

use http::HeaderMap;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

use super::*;
use crate::plan::{Dialect, Orphan};
use crate::protocol::classify::classify;
use crate::protocol::testing::{completion, confusing_json, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_stream_carries_exactly_its_reply(
        provider in select(&Provider::ALL[..]),
        text in "[a-zé🦀 \n\"]{1,30}",
        thinking in proptest::option::of("[a-zé \n]{1,30}"),
        tools in subsequence(&["find", "pay"][..], 0..=2),
    ) {
        let api = api(provider);
        let reply = api.reply(&Completion { thinking, ..completion(&text, &tools) });
        let events: Vec<_> = sse::events(api.stream(&reply).as_bytes()).collect();
        let data: Vec<_> = events.iter().map(sse::Event::json).collect();
        prop_assert_eq!(api.assemble(&data), reply);

        let usage = data.iter().fold(Usage::default(), |so_far, event| so_far.updated_by(api.usage(event)));
        prop_assert_eq!(usage, Usage { input: Some(11), output: Some(5) });
        let roles = events.iter().map(|e| classify(Dialect::Model(provider), e, &e.json()));
        prop_assert_eq!(roles.filter(EventRole::completes).count(), 1);
    }

    #[test]
    fn no_request_panics(provider in select(&Provider::ALL[..]), items in confusing_json()) {
        let request = json!({ "messages": [items], "input": [items], "contents": [items] });
        if let Ok(history) = api(provider).history(&request) {
            history.orphan();
            prop_assert!(history.assistant_stretches().flatten().count() <= 1);
        }
    }
}

#[test]
fn lookalike_paths_are_not_models() {
    let of = |path, body: Value| recognise(path, &HeaderMap::new(), Some(&body));
    let chat = json!({ "model": "m", "messages": [] });
    assert_eq!(of("/openai/deployments/d/chat/completions", json!({})), Some(Provider::OpenAi));
    assert_eq!(of("/responses", json!({ "input": "" })), Some(Provider::OpenAiResponses));
    assert_eq!(of("/v1/messages", chat.clone()), Some(Provider::Anthropic));
    assert_eq!(of("/v1beta/models/g:streamGenerateContent", json!({})), Some(Provider::Gemini));
    assert_eq!(of("/v1/messages/count_tokens", chat), None);
    assert_eq!(of("/channels/1/messages", json!({ "content": "hi" })), None);
    assert_eq!(of("/survey/responses", json!({ "answers": [] })), None);
}

/// A request whose turns are spelled `u` (user), `cN` (call N) and `rN` (result N).
fn conversation(provider: Provider, turns: &str) -> Value {
    let turn = |turn: &str| match (provider, turn.split_at(1)) {
        (Provider::Gemini, ("u", _)) => json!({ "role": "user", "parts": [{ "text": "hi" }] }),
        (_, ("u", _)) => json!({ "role": "user", "content": "hi" }),
        (Provider::OpenAi, ("c", id)) => {
            json!({ "role": "assistant", "tool_calls": [{ "id": id }] })
        }
        (Provider::OpenAi, (_, id)) => json!({ "role": "tool", "tool_call_id": id }),
        (Provider::OpenAiResponses, ("c", id)) => json!({ "type": "function_call", "call_id": id }),
        (Provider::OpenAiResponses, (_, id)) => {
            json!({ "type": "function_call_output", "call_id": id })
        }
        (Provider::Anthropic, ("c", id)) => {
            json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": id }] })
        }
        (Provider::Anthropic, (_, id)) => {
            json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": id }] })
        }
        (Provider::Gemini, ("c", id)) => {
            json!({ "role": "model", "parts": [{ "functionCall": { "name": id } }] })
        }
        (Provider::Gemini, (_, id)) => json!({ "parts": [{ "functionResponse": { "name": id } }] }),
    };
    let turns = Value::from_iter(turns.split(' ').map(turn));
    json!({ "messages": turns, "input": turns, "contents": turns })
}

#[test]
fn each_call_needs_its_result_and_each_result_its_call() {
    for provider in Provider::ALL {
        for (turns, expected) in [
            ("u c1 r1 c2 r2 u", None),
            ("u c1 r1 c1 r1", None),
            ("u c1", Some(Orphan::CallWithoutResult)),
            ("u c1 u c2 r2", Some(Orphan::CallWithoutResult)),
            ("u r1", Some(Orphan::ResultWithoutCall)),
            ("u c1 r1 r1", Some(Orphan::ResultWithoutCall)),
        ] {
            let request = conversation(provider, turns);
            let history = api(provider).history(&request).unwrap();
            assert_eq!(history.orphan(), expected, "{provider:?}: {turns}");
        }
    }
}

#[test]
fn history_on_the_server_is_not_judged() {
    let mut request = conversation(Provider::OpenAiResponses, "r1");
    request["previous_response_id"] = "resp_1".into();
    assert_eq!(api(Provider::OpenAiResponses).history(&request).unwrap().orphan(), None);
}

#[test]
fn geminis_wait_is_in_its_body() {
    let wait = Some(Duration::from_millis(34_500));
    let error = api(Provider::Gemini).error(ApiError::Status { status: 429, message: "", wait });
    assert_eq!(error.body["error"]["details"][1]["retryDelay"], "34.5s");
    assert_eq!(retry_delay(&error.body), wait);
    assert_eq!(retry_delay(&json!([error.body])), wait);
}
