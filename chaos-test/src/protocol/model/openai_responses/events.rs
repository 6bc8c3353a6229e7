//! The events in which the Responses API streams a reply.

use std::collections::BTreeMap;
use std::mem;

use serde_json::{Value, json};

use super::items::is_client_call;
use crate::protocol::event_role::EventRole;
use crate::protocol::json::{items, set, text, with};
use crate::protocol::model::edited::{EditedStream, holding, unchanged};
use crate::protocol::model::{fragments, words};
use crate::protocol::sse::{self, Event};

/// What the events are about that `item_events` can write.
const WRITTEN: [&str; 8] = [
    "reasoning_summary_part",
    "reasoning_summary_text",
    "output_item",
    "content_part",
    "output_text",
    "refusal",
    "function_call_arguments",
    "custom_tool_call_input",
];

/// What the events are about that carry a client's tool its input as free text.
const FREE_TEXT: [&str; 3] =
    ["custom_tool_call_input", "shell_call_command", "apply_patch_call_operation_diff"];

/// What an event is about and what happens to that, such as `output_text` and `delta`.
fn subject_and_step(kind: &str) -> (&str, &str) {
    kind.strip_prefix("response.").and_then(|kind| kind.rsplit_once('.')).unwrap_or_default()
}

pub(super) fn role(kind: &str, event: &Value) -> EventRole {
    let whole = EventRole::Arguments { are_whole: true, completes: false };
    match (kind, subject_and_step(kind)) {
        ("response.completed" | "response.incomplete", _) => EventRole::Completes,
        ("response.failed" | "error", _) => EventRole::Fails,
        ("keepalive", _) => EventRole::Skippable,
        (_, ("function_call_arguments", "delta")) => {
            EventRole::of_delta(text(&event["delta"]), false)
        }
        (_, (subject, "delta")) if FREE_TEXT.contains(&subject) => {
            EventRole::of_text_delta(text(&event["delta"]), false)
        }
        // Some calls have no deltas, and their arguments are first seen in one of these.
        (_, ("function_call_arguments", "done")) => whole,
        (_, (subject, "done")) if FREE_TEXT.contains(&subject) => whole,
        (_, ("output_item", step))
            if is_client_call(&event["item"]) && (step == "done" || is_filled(&event["item"])) =>
        {
            whole
        }
        _ => EventRole::Content,
    }
}

/// Whether a call that has just been added has its arguments already.
fn is_filled(call: &Value) -> bool {
    let places =
        "/arguments /input /action/commands/0 /action/command/0 /actions/0/type /operation/diff";
    places.split(' ').any(|place| call.pointer(place).is_some_and(|it| !text(it).is_empty()))
        || call["type"] == "computer_call" && call["action"].is_object()
        || call["operation"]["type"] == "delete_file"
}

pub(super) fn stream(reply: &Value) -> String {
    let begun = json!({
        "status": "in_progress", "output": [], "usage": null, "incomplete_details": null,
    });
    let begun = json!({ "response": with(reply, begun) });
    let mut events = vec![event("created", begun.clone()), event("in_progress", begun)];
    events.extend(items(&reply["output"]).iter().enumerate().flat_map(item_events));
    events.push(ending(reply));
    let numbered = |(n, event)| sse::typed(&with(event, json!({ "sequence_number": n })));
    events.iter().enumerate().map(numbered).collect()
}

fn ending(reply: &Value) -> Value {
    let kind = if reply["status"] == "incomplete" { "incomplete" } else { "completed" };
    event(kind, json!({ "response": reply }))
}

pub(super) fn restream(edited: EditedStream<'_>) -> String {
    let (before, after) = (&edited.before["output"], &edited.after["output"]);
    // The new events of each changed item: those up to its last delta, and those that close it.
    let mut unwritten = BTreeMap::new();
    for (index, item) in items(after).iter().enumerate().filter(|(at, it)| before[at] != **it) {
        let mut opening = item_events((index, item));
        let last_delta = opening.iter().rposition(|event| event.get("delta").is_some());
        let closing = opening.split_off(last_delta.unwrap_or(0) + 1);
        unwritten.insert(index, [opening, closing]);
    }
    let fields = edited.changed_fields(&["output", "status", "incomplete_details"]);
    let (mut stream, mut added, mut has_ended) = (Numbered::default(), 0usize, false);
    for (event, data) in edited.events() {
        let kind = event.kind(data);
        let (subject, step) = subject_and_step(kind);
        let is_written = WRITTEN.contains(&subject);
        added += usize::from((subject, step) == ("output_item", "added"));
        let stated = data["output_index"].as_u64().and_then(|index| index.try_into().ok());
        let index = stated.or(is_written.then_some(added.saturating_sub(1)));
        // Some gateways end a stream with `[DONE]` alone.
        let is_done = event.is_done();
        if role(kind, data).completes() || is_done && !has_ended {
            has_ended = true;
            stream.write(mem::take(&mut unwritten).into_values().flatten().flatten());
            let last = ending(edited.after);
            stream.write([if is_done { last } else { with(data, last) }]);
            stream.text.extend(is_done.then(|| unchanged(event)));
        } else if let Some(index) = index.filter(|index| before[index] != after[index]) {
            let Some([opening, closing]) = unwritten.get_mut(&index) else { continue };
            stream.write(opening.drain(..));
            let is_the_same_item = before[index]["id"] == after[index]["id"]
                && before[index]["content"][0]["type"] == after[index]["content"][0]["type"];
            if (subject, step) == ("output_item", "done") {
                stream.write(closing.drain(..));
            } else if !is_written && is_the_same_item {
                stream.pass(event, data);
            }
        } else if let Some(reply) = data.get("response") {
            stream.pass(event, &with(data, json!({ "response": with(reply, fields.clone()) })));
        } else {
            stream.pass(event, data);
        }
    }
    stream.text
}

/// A stream whose sequence numbers have no gaps.
#[derive(Default)]
struct Numbered {
    text: String,
    next: u64,
}

impl Numbered {
    fn number(&mut self, data: &Value) -> Value {
        self.next += 1;
        with(data, json!({ "sequence_number": self.next - 1 }))
    }

    fn write(&mut self, events: impl IntoIterator<Item = Value>) {
        for data in events {
            let data = self.number(&data);
            self.text += &sse::typed(&data);
        }
    }

    fn pass(&mut self, event: &Event, data: &Value) {
        let is_numbered = data.get("sequence_number").or(data.get("response")).is_some();
        let text = if is_numbered { holding(event, &self.number(data)) } else { unchanged(event) };
        self.text += &text;
    }
}

fn event(kind: &str, fields: Value) -> Value {
    with(&fields, json!({ "type": format!("response.{kind}") }))
}

fn item_events((index, item): (usize, &Value)) -> Vec<Value> {
    let call = |subject: &str, key: &str| {
        let delta = |part| event(&format!("{subject}.delta"), json!({ "delta": part }));
        let mut inner = Vec::from_iter(fragments(text(&item[key])).into_iter().map(delta));
        let whole = json!({ "name": item["name"], key: item[key] });
        inner.push(event(&format!("{subject}.done"), whole));
        (json!({ "status": "in_progress", key: "" }), inner)
    };
    let (blank, inner) = match text(&item["type"]) {
        "message" => {
            let parts = items(&item["content"]).iter().enumerate().flat_map(part_events);
            (json!({ "status": "in_progress", "content": [] }), parts.collect())
        }
        "reasoning" => {
            let parts = items(&item["summary"]).iter().enumerate().flat_map(summary_events);
            (json!({ "summary": [], "encrypted_content": null }), parts.collect())
        }
        "function_call" => call("function_call_arguments", "arguments"),
        "custom_tool_call" => call("custom_tool_call_input", "input"),
        _ => (json!({}), Vec::new()),
    };
    let mut events = vec![event("output_item.added", json!({ "item": with(item, blank) }))];
    events.extend(inner.iter().map(|event| with(event, json!({ "item_id": item["id"] }))));
    events.push(event("output_item.done", json!({ "item": item })));
    events.iter().map(|event| with(event, json!({ "output_index": index }))).collect()
}

fn summary_events((index, part): (usize, &Value)) -> Vec<Value> {
    let step = |kind: &str, key: &str, value: Value| {
        event(&format!("reasoning_summary_{kind}"), json!({ "summary_index": index, key: value }))
    };
    let mut events = vec![step("part.added", "part", with(part, json!({ "text": "" })))];
    events.extend(words(text(&part["text"])).map(|word| step("text.delta", "delta", word.into())));
    events.push(step("text.done", "text", part["text"].clone()));
    events.push(step("part.done", "part", part.clone()));
    events
}

fn part_events((index, part): (usize, &Value)) -> Vec<Value> {
    let kind = text(&part["type"]);
    let (key, mut shared) = match kind {
        "refusal" => ("refusal", json!({})),
        _ => ("text", json!({ "logprobs": [] })),
    };
    set(&mut shared, "content_index", index);
    let delta = |word| event(&format!("{kind}.delta"), with(&shared, json!({ "delta": word })));
    let mut blank = with(part, json!({ key: "" }));
    // Each comes in an event of its own.
    if let Some(annotations) = blank.get_mut("annotations") {
        *annotations = json!([]);
    }
    let added = event("content_part.added", json!({ "content_index": index, "part": blank }));
    let mut events = vec![added];
    events.extend(words(text(&part[key])).map(delta));
    events.push(event(&format!("{kind}.done"), with(&shared, json!({ key: part[key] }))));
    events.push(event("content_part.done", json!({ "content_index": index, "part": part })));
    events
}
