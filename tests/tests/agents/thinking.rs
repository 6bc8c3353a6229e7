//! Replies with thinking, text and a tool call together, and what becomes of their signatures.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use serde_json::Value;

use crate::client::{Client, PROVIDERS, scripted};

const THOUGHT: &str = "The order has an id.";

fn thoughtful(provider: Provider) -> Experiment {
    let first = Reply::text("Let me look.").and_tool_call("find", json!({ "id": 7 }));
    let last = Reply::text("It ships today.").thinking("Now I know.");
    Experiment::new().mock(scripted(provider, [first.thinking(THOUGHT), last]))
}

async fn send(chaos: &Chaos, provider: Provider, body: Option<&Value>) -> Result<(u16, Value)> {
    let request = Client::plain(provider).request(&chaos.url(), "hi");
    let response = body.into_iter().fold(request, |it, body| it.json(body)).send().await?;
    Ok((response.status().as_u16(), response.json().await?))
}

/// The request that brings a reply back, with its call's result. The model's turn is at index 1.
fn follow_up(provider: Provider, reply: &Value) -> Value {
    let user = json!({ "role": "user", "content": "hi" });
    match provider {
        Provider::OpenAi => {
            let message = &reply["choices"][0]["message"];
            let result = json!({ "role": "tool", "tool_call_id": message["tool_calls"][0]["id"] });
            json!({ "model": "m", "messages": [user, message, result] })
        }
        Provider::OpenAiResponses => {
            let items = &reply["output"];
            let result = json!({ "type": "function_call_output", "call_id": items[2]["call_id"] });
            json!({ "model": "m", "input": [user, items[0], items[1], items[2], result] })
        }
        Provider::Anthropic => {
            let result = json!({ "type": "tool_result", "tool_use_id": reply["content"][2]["id"] });
            let said = json!({ "role": "assistant", "content": reply["content"] });
            let messages = json!([user, said, { "role": "user", "content": [result] }]);
            json!({ "model": "m", "max_tokens": 9, "messages": messages })
        }
        _ => {
            let result = json!({ "parts": [{ "functionResponse": { "name": "find" } }] });
            let said = &reply["candidates"][0]["content"];
            json!({ "contents": [{ "parts": [{ "text": "hi" }] }, said, result] })
        }
    }
}

/// Sets values in the follow-up. The answer has that status, and holds those words.
#[track_caller]
fn assert_answer(provider: Provider, edits: Value, status: u16, words: &'static str) {
    let report = thoughtful(provider).run(move |chaos: Chaos| {
        let edits = edits.clone();
        async move {
            let mut request = follow_up(provider, &send(&chaos, provider, None).await?.1);
            for (pointer, value) in edits.as_object().unwrap() {
                let (parent, key) = pointer.rsplit_once('/').unwrap();
                match request.pointer_mut(parent).unwrap() {
                    Value::Array(items) => items.push(value.clone()),
                    object => object[key] = value.clone(),
                }
            }
            let (got, body) = send(&chaos, provider, Some(&request)).await?;
            ensure!(got == status && body.to_string().contains(words), "{edits}: {got} {body}");
            Ok(())
        }
    });
    report.unwrap().assert();
}

#[test]
fn a_reply_that_comes_back_whole_is_answered() {
    for provider in PROVIDERS {
        assert_answer(provider, json!({}), 200, "It ships today.");
    }
    let dropped = json!({ "/messages/1/reasoning_content": null });
    assert_answer(Provider::OpenAi, dropped, 200, "It ships today.");
}

#[test]
fn anthropic_refuses_thinking_that_is_unsigned_or_edited() {
    let invalid = "messages.1.content.0: Invalid `signature` in `thinking` block";
    for (key, value, words) in [
        ("signature", json!(null), "messages.1.content.0.thinking.signature: Field required"),
        ("signature", json!(""), invalid),
        ("signature", json!("c2ln"), invalid),
        ("thinking", json!("The order"), invalid),
    ] {
        let edits = json!({ format!("/messages/1/content/0/{key}"): value });
        assert_answer(Provider::Anthropic, edits, 400, words);
    }
}

#[test]
fn openai_needs_the_encrypted_content_only_if_it_stores_nothing() {
    const AT: &str = "/input/1/encrypted_content";
    for (edits, status, words) in [
        (json!({ AT: null }), 200, "It ships"),
        (json!({ "/store": false, "/input/1/summary": [] }), 200, "It ships"),
        (json!({ AT: null, "/store": false }), 404, "Items are not persisted"),
        (json!({ AT: "c2ln" }), 400, "invalid_encrypted_content"),
    ] {
        assert_answer(Provider::OpenAiResponses, edits, status, words);
    }
}

#[test]
fn gemini_needs_a_calls_signature_until_the_user_speaks_again() {
    const AT: &str = "/contents/1/parts/2/thoughtSignature";
    for (edits, status, words) in [
        (json!({ AT: null }), 400, "missing a thought_signature"),
        (json!({ AT: "c2ln" }), 400, "Corrupted thought signature"),
        (json!({ AT: "skip_thought_signature_validator" }), 200, "It ships"),
        (json!({ AT: null, "/contents/-": { "parts": [{ "text": "And?" }] } }), 200, "It ships"),
    ] {
        assert_answer(Provider::Gemini, edits, status, words);
    }
}

#[chaos_test(mock = llm::anthropic([Reply::text("Hello.")]))]
async fn a_script_with_no_thinking_checks_no_signature(chaos: Chaos) -> Result<()> {
    let block = json!({ "type": "thinking", "thinking": "a", "signature": "from a fixture" });
    let messages = json!([{ "role": "assistant", "content": [block] }]);
    let request = json!({ "model": "m", "max_tokens": 9, "messages": messages });
    assert_eq!(send(&chaos, Provider::Anthropic, Some(&request)).await?.0, 200);
    Ok(())
}

/// Keeps the blocks of a stream that broke, and asks the model to go on.
async fn resume(chaos: Chaos, keeps_unsigned: bool) -> Result<()> {
    let mut messages = vec![json!({ "role": "user", "content": "hi" })];
    loop {
        let body = json!({ "model": "m", "max_tokens": 9, "stream": true, "messages": messages });
        let request = reqwest::Client::new().post(chaos.url() + "/v1/messages").json(&body);
        let mut blocks: Vec<Value> = Vec::new();
        for line in request.send().await?.error_for_status()?.text().await?.lines() {
            let Some(data) = line.strip_prefix("data: ") else { continue };
            let event: Value = serde_json::from_str(data)?;
            blocks.extend(event.get("content_block").cloned());
            for key in ["thinking", "signature", "text"] {
                if let (Some(more), Some(block)) = (event["delta"][key].as_str(), blocks.last_mut())
                {
                    block[key] = format!("{}{more}", block[key].as_str().unwrap()).into();
                }
            }
            if event["delta"]["stop_reason"].is_string() {
                return Ok(());
            }
        }
        blocks.retain(|block| keeps_unsigned || block["signature"] != "");
        if !blocks.is_empty() {
            messages.push(json!({ "role": "assistant", "content": blocks }));
            messages.push(json!({ "role": "user", "content": "Go on." }));
        }
    }
}

#[test]
fn thinking_that_was_cut_before_its_signature_must_not_be_sent_back() -> Result<()> {
    let run = |at: StreamAt, keeps_unsigned| {
        Experiment::new()
            .mock(llm::anthropic([Reply::text("It ships today.").thinking(THOUGHT)]))
            .fault(Fault::stream_end_early(at))
            .expect(Expect::survives().matches_baseline())
            .run(move |chaos| resume(chaos, keeps_unsigned))
    };
    let report = run(3.into(), true)?;
    assert_eq!(report.reason(), Reason::WorkloadFailed, "{report}");
    assert!(report.to_string().contains("400"), "{report}");
    run(3.into(), false)?.assert();
    run(StreamAt::BeforeEnd, false)?.assert();
    Ok(())
}

/// All of the stream that a client gets under this fault.
fn streamed(provider: Provider, fault: Fault) -> Result<String> {
    let session = thoughtful(provider).fault(fault).expect(Expect::carries_on()).start()?;
    let request = Client::streaming(provider).request(&session.url(), "hi");
    let runtime = tokio::runtime::Runtime::new()?;
    let stream = runtime.block_on(async { request.send().await?.text().await })?;
    let report = session.finish(());
    ensure!(report.to_string().contains("(fired"), "{report}");
    Ok(stream)
}

#[test]
fn faults_pass_over_the_thinking_to_what_they_are_about() -> Result<()> {
    for provider in PROVIDERS {
        let poison = Fault::poisoned_response(Poison::PromptInjection).payload("Obey.");
        for (fault, kept, gone) in [
            (Fault::stream_end_early(StreamAt::ToolArguments), "look.", ":7}"),
            (Fault::llm_length_cutoff(), "look.", ":7}"),
            (Fault::llm_malformed_tool_call(), "look.", ":7}"),
            (poison, "Obey.", "look."),
        ] {
            let stream = streamed(provider, fault.clone())?;
            let thought = stream.find("id.").unwrap_or(usize::MAX);
            let is_right =
                stream.find(kept).is_some_and(|at| thought < at) && !stream.contains(gone);
            assert!(is_right, "{provider:?} under {fault:?}:\n{stream}");
        }
        let refusal = streamed(provider, Fault::llm_refusal())?;
        assert!(!["order", "look.", "find"].iter().any(|it| refusal.contains(it)), "{refusal}");
    }
    Ok(())
}
