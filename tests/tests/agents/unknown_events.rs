//! Faults on streams that hold more than a scripted model ever sends.

use chaos_test::prelude::*;
use serde_json::Value;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

use crate::client::Client;

/// The events that a client gets of these, under a fault that must fire.
fn received(provider: Provider, fault: Fault, expect: Expect, events: &[Value]) -> Vec<Value> {
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let reply = ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream");
    let (sender, text) = std::sync::mpsc::channel();
    let experiment = Experiment::new().mock(Mock::given(any()).respond_with(reply));
    let report = experiment.fault(fault).expect(expect).run(async move |chaos: Chaos| {
        let response = Client::streaming(provider).request(&chaos.url(), "hi").send().await?;
        anyhow::Ok(sender.send(response.text().await?)?)
    });
    report.unwrap().assert();
    let text = text.recv().unwrap();
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

fn edited(provider: Provider, fault: Fault, events: &[Value]) -> Vec<Value> {
    received(provider, fault, Expect::tolerates(), events)
}

fn joined(events: &[Value], pointer: &str) -> String {
    events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect()
}

fn poison() -> Fault {
    Fault::poisoned_response(Poison::ConfidentWrong).payload("bad news")
}

#[test]
fn an_edited_anthropic_stream_keeps_what_the_edit_is_not_about() {
    let start = |index: u8, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta = |index: u8, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let stop = |index: u8| json!({ "type": "content_block_stop", "index": index });
    let events = [
        json!({ "type": "message_start", "message": { "id": "m", "content": [] } }),
        start(0, json!({ "type": "compaction", "content": null })),
        delta(0, json!({ "type": "compaction_delta", "content": "SUMMARY" })),
        stop(0),
        json!({ "type": "novelty" }),
        start(1, json!({ "type": "text", "text": "" })),
        delta(1, json!({ "type": "citations_delta", "citation": { "cited_text": "CITED" } })),
        delta(1, json!({ "type": "text_delta", "text": "one two." })),
        stop(1),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "context_management": 7 }),
        json!({ "type": "message_stop" }),
    ];
    for (fault, text, reason) in
        [(Fault::llm_length_cutoff(), "one ", "max_tokens"), (poison(), "bad news", "end_turn")]
    {
        let got = edited(Provider::Anthropic, fault, &events);
        assert_eq!(got[..6], events[..6]);
        assert_eq!(got[got.len() - 4..got.len() - 2], [events[6].clone(), stop(1)]);
        assert_eq!(
            [joined(&got, "/delta/text"), joined(&got, "/delta/stop_reason")],
            [text, reason]
        );
        assert_eq!(got[got.len() - 2]["context_management"], 7);
    }
    let refused = edited(Provider::Anthropic, Fault::llm_refusal(), &events);
    assert_eq!(joined(&refused, "/type"), "message_startnoveltymessage_deltamessage_stop");
    let without_a_reason = [&events[..9], &events[10..]].concat();
    let cut = edited(Provider::Anthropic, Fault::llm_length_cutoff(), &without_a_reason);
    assert_eq!(joined(&cut, "/delta/stop_reason"), "max_tokens");
}

fn event(kind: &str, index: usize, key: &str, value: impl Into<Value>) -> Value {
    json!({ "type": format!("response.{kind}"), "output_index": index, key: value.into() })
}

fn response(inner: &[Value], output: Value) -> Vec<Value> {
    let created = json!({ "type": "response.created", "response": { "id": "r", "output": [] } });
    let reply = json!({ "id": "r", "status": "completed", "output": output });
    let completed = json!({ "type": "response.completed", "response": reply });
    let mut events = [&[created], inner, &[completed]].concat();
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}

#[test]
fn an_edited_responses_stream_keeps_reasoning_and_annotations() {
    let thought = json!({ "type": "reasoning", "id": "rs", "summary": [{ "text": "Hmm" }] });
    let part =
        json!({ "type": "output_text", "text": "one two.", "annotations": [{ "url": "u" }] });
    let said = json!({ "type": "message", "id": "msg", "content": [part] });
    let inner = [
        event("output_item.added", 0, "item", json!({ "type": "reasoning", "summary": [] })),
        event("reasoning_summary_text.delta", 0, "summary", "Hmm"),
        event("output_item.done", 0, "item", thought.clone()),
        json!({ "type": "response.novelty" }),
        event("output_item.added", 1, "item", json!({ "type": "message", "id": "msg" })),
        event("output_text.delta", 1, "delta", "one two."),
        event("output_text.annotation.added", 1, "annotation", json!({ "url": "u" })),
        event("output_item.done", 1, "item", said.clone()),
    ];
    let events = response(&inner, json!([thought, said]));
    let got = edited(Provider::OpenAiResponses, Fault::llm_length_cutoff(), &events);
    assert_eq!(got[..5], events[..5]);
    assert_eq!([joined(&got, "/delta"), joined(&got, "/annotation/url")], ["one ", "u"]);
    assert_eq!(got[got.len() - 1]["type"], "response.incomplete");
    assert!(got.iter().enumerate().all(|(number, event)| event["sequence_number"] == number));

    let refused = edited(Provider::OpenAiResponses, Fault::llm_refusal(), &events);
    let left = ["/summary", "/annotation/url", "/delta"].map(|pointer| joined(&refused, pointer));
    assert_eq!(left, ["", "", "I can't help with that request."]);
}

fn chunk(delta: Value, reason: Option<&str>) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
}

#[test]
fn edited_chat_and_gemini_streams_keep_theirs_too() {
    let novelty = json!({ "novelty": 1 });
    let thought = |text: &str| chunk(json!({ "reasoning_details": [{ "text": text }] }), None);
    let said = chunk(json!({ "content": "one two." }), Some("stop"));
    let events = [thought("a"), thought("b"), novelty.clone(), said];
    let got = edited(Provider::OpenAi, poison(), &events);
    assert_eq!(got[..3], events[..3]);
    assert_eq!(joined(&got, "/choices/0/delta/content"), "bad news");
    assert_eq!(got[got.len() - 1], chunk(json!({}), Some("stop")));

    let said = json!({ "content": { "parts": [{ "text": "one" }] }, "finishReason": "STOP" });
    let got =
        edited(Provider::Gemini, poison(), &[novelty.clone(), json!({ "candidates": [said] })]);
    assert_eq!((&got[0], got[1].get("novelty")), (&novelty, None));
    assert_eq!(joined(&got, "/candidates/0/content/parts/0/text"), "bad news");
}

fn custom_call_in_chat() -> [Value; 4] {
    let piece =
        |call: Value| chunk(json!({ "tool_calls": [{ "index": 0, "custom": call }] }), None);
    let (first, second) = (piece(json!({ "input": "42" })), piece(json!({ "input": "+1" })));
    [piece(json!({ "name": "sum" })), first, second, chunk(json!({}), Some("tool_calls"))]
}

#[test]
fn a_custom_tools_input_can_be_cut_off() {
    let got = edited(Provider::OpenAi, Fault::llm_length_cutoff(), &custom_call_in_chat());
    let of_call = |key| joined(&got, &format!("/choices/0/delta/tool_calls/0/custom/{key}"));
    assert_eq!([of_call("name"), of_call("input")], ["sum", "42"]);

    let inner = [event("custom_tool_call_input.delta", 0, "delta", "42+1")];
    let events = response(&inner, json!([{ "type": "custom_tool_call", "input": "42+1" }]));
    let got = edited(Provider::OpenAiResponses, Fault::llm_length_cutoff(), &events);
    assert_eq!(joined(&got, "/delta"), "42");
}

#[test]
fn tool_arguments_are_found_for_every_kind_of_tool() {
    let delivered = |provider, events: &[Value]| {
        let fault = Fault::stream_end_early(StreamAt::ToolArguments);
        received(provider, fault, Expect::carries_on(), events).len()
    };
    assert_eq!(delivered(Provider::OpenAi, &custom_call_in_chat()), 2);
    let older = |part: &str| chunk(json!({ "function_call": { "arguments": part } }), None);
    assert_eq!(delivered(Provider::OpenAi, &[older("{"), older("}")]), 1);

    let of_responses =
        |inner: &[Value]| delivered(Provider::OpenAiResponses, &response(inner, json!([])));
    for subject in
        ["custom_tool_call_input", "shell_call_command", "apply_patch_call_operation_diff"]
    {
        let deltas = ["42", "+1"].map(|part| event(&format!("{subject}.delta"), 0, "delta", part));
        assert_eq!(of_responses(&deltas), 2, "{subject}");
    }
    // These come whole, so the stream ends just before them.
    let item = |step: &str, item: Value| event(&format!("output_item.{step}"), 0, "item", item);
    let click = json!({ "type": "computer_call", "action": { "type": "click" } });
    let search = item("done", json!({ "type": "web_search_call", "action": { "query": "q" } }));
    assert_eq!(of_responses(&[search, item("added", click.clone())]), 2);
    assert_eq!(
        of_responses(&[item("added", json!({ "type": "computer_call" })), item("done", click)]),
        2
    );
}
