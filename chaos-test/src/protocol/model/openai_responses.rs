//! OpenAI Responses.

use serde_json::{Value, json};

use super::{
    ApiError, BadRequest, Completion, ErrorResponse, EventRole, History, ModelApi, Part, REFUSAL,
    Speaker, Turn, Usage, fragments, openai_errors, without_version, words,
};
use crate::plan::Loss;
use crate::protocol::json::{all_text, broken, halve, items, items_at, set, text, text_at, with};
use crate::protocol::sse;

pub(super) struct Responses;

impl ModelApi for Responses {
    fn serves(&self, path: &str) -> bool {
        without_version(path) == "/responses"
    }

    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest> {
        let stored = ["previous_response_id", "conversation", "prompt"].map(|key| &request[key]);
        let continues = stored.iter().find(|id| !id.is_null()).map(|id| text(id).to_owned());
        let mut history = History { continues, results_may_lag: true, ..History::default() };
        history.instructions.push(&request["instructions"]);
        match &request["input"] {
            input @ Value::String(said) => {
                history.join(Turn::new(Speaker::User, said.clone(), Part::Said(input)));
            }
            Value::Array(input) => input.iter().try_for_each(|item| add(&mut history, item))?,
            Value::Null if history.continues.is_some() => {}
            _ => return Err("`input` must be a string or a list of items"),
        }
        Ok(history)
    }

    fn error(&self, error: ApiError<'_>) -> ErrorResponse {
        openai_errors::error(error, "input")
    }

    /// Some clients read the flat fields and some the nested ones, so it has both.
    fn error_event(&self, events_before: u64) -> String {
        let body = self.error(openai_errors::STREAM_FAILED).body;
        let error = with(&body["error"], json!({ "code": "server_error" }));
        let event = json!({ "type": "error", "sequence_number": events_before, "error": error });
        sse::typed(&with(&error, event))
    }

    fn reply(&self, completion: &Completion) -> Value {
        let part = |said| json!({ "type": "output_text", "text": said, "annotations": [] });
        let said = completion.text.iter().map(|said| message(&completion.id, part(said)));
        let calls = completion.calls.iter().map(|call| {
            let mut item = json!({
                "type": "function_call",
                "id": format!("fc_{}", call.id),
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments.to_string(),
                "status": "completed",
            });
            if let Some(namespace) = &call.namespace {
                set(&mut item, "namespace", namespace.as_str());
            }
            item
        });
        json!({
            "id": format!("resp_{}", completion.id),
            "object": "response",
            "created_at": 1_700_000_000,
            "model": completion.model,
            "status": "completed",
            "error": null,
            "incomplete_details": null,
            "output": Value::from_iter(said.chain(calls)),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": completion.usage.input,
                "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
                "output_tokens": completion.usage.output,
                "output_tokens_details": { "reasoning_tokens": 0 },
                "total_tokens": completion.usage.total(),
            },
        })
    }

    fn stream(&self, reply: &Value) -> String {
        let begun = json!({
            "status": "in_progress", "output": [], "usage": null, "incomplete_details": null,
        });
        let begun = json!({ "response": with(reply, begun) });
        let mut events = vec![event("created", begun.clone()), event("in_progress", begun)];
        for (index, item) in items(&reply["output"]).iter().enumerate() {
            let placed = |event| with(&event, json!({ "output_index": index }));
            events.extend(item_events(item).into_iter().map(placed));
        }
        let ending = if reply["status"] == "incomplete" { "incomplete" } else { "completed" };
        events.push(event(ending, json!({ "response": reply })));
        let numbered = |(n, event)| sse::typed(&with(event, json!({ "sequence_number": n })));
        events.iter().enumerate().map(numbered).collect()
    }

    fn assemble(&self, events: &[Value]) -> Value {
        let last = events.iter().rev().find_map(|event| event.get("response"));
        let mut reply = last.cloned().unwrap_or_default();
        // Some servers do not repeat the items at the end.
        if items(&reply["output"]).is_empty() {
            let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
            set(&mut reply, "output", Value::from_iter(done.map(|event| event["item"].clone())));
        }
        reply
    }

    fn event_role(&self, kind: &str, event: &Value) -> EventRole {
        match kind {
            "response.completed" | "response.incomplete" => EventRole::Completes,
            "response.failed" | "error" => EventRole::Fails,
            "response.function_call_arguments.delta" => {
                EventRole::of_delta(text(&event["delta"]).to_owned(), false)
            }
            "keepalive" => EventRole::Skippable,
            _ => EventRole::Content,
        }
    }

    /// The last event holds the whole reply again.
    fn loss(&self, kind: &str, event: &Value) -> Loss {
        let opens = matches!(
            kind,
            "response.created"
                | "response.queued"
                | "response.in_progress"
                | "response.content_part.added"
        );
        let opens_a_message =
            kind == "response.output_item.added" && event["item"]["type"] == "message";
        if opens || opens_a_message { Loss::Nothing } else { Loss::Repeated }
    }

    fn usage(&self, json: &Value) -> Usage {
        let reply = json.get("response").unwrap_or(json);
        Usage::read(&reply["usage"], &["input_tokens"], &["output_tokens"])
    }

    fn texts<'a>(&self, reply: &'a mut Value) -> Vec<&'a mut String> {
        let output = items_at(reply, "/output").iter_mut();
        let messages = output.filter(|item| item["type"] == "message");
        let parts = messages.flat_map(|message| items_at(message, "/content"));
        parts.filter_map(|part| text_at(part, "/text")).collect()
    }

    fn cut_off(&self, reply: &mut Value, _: bool) -> Option<()> {
        let item = items_at(reply, "/output").last_mut()?;
        match items_at(item, "/content").last_mut() {
            Some(part) => halve(text_at(part, "/text")?),
            None => halve(text_at(item, "/arguments")?),
        }
        set(item, "status", "incomplete");
        set(reply, "status", "incomplete");
        set(reply, "incomplete_details", json!({ "reason": "max_output_tokens" }));
        Some(())
    }

    fn refuse(&self, reply: &mut Value) -> Option<()> {
        let id = text(&reply["id"]).trim_start_matches("resp_");
        let refusal = message(id, json!({ "type": "refusal", "refusal": REFUSAL }));
        *reply.get_mut("output")? = json!([refusal]);
        Some(())
    }

    fn break_arguments(&self, reply: &mut Value, _: bool) -> Option<()> {
        let mut output = items_at(reply, "/output").iter_mut();
        let arguments =
            text_at(output.find(|item| item["type"] == "function_call")?, "/arguments")?;
        *arguments = broken(arguments);
        Some(())
    }
}

fn add<'a>(history: &mut History<'a>, item: &'a Value) -> Result<(), BadRequest> {
    let id = text(&item["call_id"]);
    let turn = |speaker, key, part| Turn::new(speaker, all_text(&item[key]), part);
    let said = |speaker| turn(speaker, "content", Part::Said(&item["content"]));
    match (text(&item["type"]), text(&item["role"])) {
        ("function_call" | "custom_tool_call", _) => {
            let arguments = item.get("input").unwrap_or(&item["arguments"]);
            let call = Part::Call { id, tool: text(&item["name"]), arguments };
            history.join(turn(Speaker::Assistant, "arguments", call));
        }
        ("function_call_output" | "custom_tool_call_output", _) => {
            let is_error = matches!(text(&item["status"]), "incomplete" | "failed");
            let result = Part::Result { id, content: &item["output"], is_error };
            history.join(turn(Speaker::Tool, "output", result));
        }
        (_, "system" | "developer") => history.instructions.push(&item["content"]),
        (_, "user") => history.join(said(Speaker::User)),
        (_, "assistant") | ("reasoning", _) => history.join(said(Speaker::Assistant)),
        ("item_reference" | "", "") if item["id"].is_string() => {
            history.continues.get_or_insert_default();
            history.join(said(Speaker::Assistant));
        }
        ("" | "message", _) => return Err("each input item needs a `type` or a known `role`"),
        // The provider's own tools, which need nothing from the client.
        _ => {}
    }
    Ok(())
}

fn message(id: &str, part: Value) -> Value {
    json!({
        "type": "message",
        "id": format!("msg_{id}"),
        "role": "assistant",
        "status": "completed",
        "content": [part],
    })
}

fn event(kind: &str, fields: Value) -> Value {
    with(&fields, json!({ "type": format!("response.{kind}") }))
}

fn item_events(item: &Value) -> Vec<Value> {
    let (blank, inner) = match text(&item["type"]) {
        "message" => {
            let parts = items(&item["content"]).iter().enumerate().flat_map(part_events);
            (json!({ "status": "in_progress", "content": [] }), parts.collect())
        }
        "function_call" => {
            let delta = |part| event("function_call_arguments.delta", json!({ "delta": part }));
            let mut inner =
                Vec::from_iter(fragments(text(&item["arguments"])).into_iter().map(delta));
            let whole = json!({ "name": item["name"], "arguments": item["arguments"] });
            inner.push(event("function_call_arguments.done", whole));
            (json!({ "status": "in_progress", "arguments": "" }), inner)
        }
        _ => (json!({}), Vec::new()),
    };
    let mut events = vec![event("output_item.added", json!({ "item": with(item, blank) }))];
    events.extend(inner.iter().map(|event| with(event, json!({ "item_id": item["id"] }))));
    events.push(event("output_item.done", json!({ "item": item })));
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
    let blank = with(part, json!({ key: "" }));
    let added = event("content_part.added", json!({ "content_index": index, "part": blank }));
    let mut events = vec![added];
    events.extend(words(text(&part[key])).map(delta));
    events.push(event(&format!("{kind}.done"), with(&shared, json!({ key: part[key] }))));
    events.push(event("content_part.done", json!({ "content_index": index, "part": part })));
    events
}
