//! OpenAI Responses.

mod events;
mod items;

use serde_json::{Value, json};

use super::signature::sign;
use super::{
    ApiError, BadRequest, Completion, EditedStream, ErrorResponse, EventRole, History, ModelApi,
    REFUSAL, Usage, openai_errors, without_version,
};
use crate::plan::{Loss, Provider};
use crate::protocol::json::{broken, halve, items, items_at, set, text, text_at, with};
use crate::protocol::sse;

pub(super) struct Responses;

impl ModelApi for Responses {
    fn serves(&self, path: &str) -> bool {
        without_version(path) == "/responses"
    }

    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest> {
        items::history(request)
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
        let thought = completion.thinking.iter().map(|thinking| {
            json!({
                "type": "reasoning",
                "id": format!("rs_{}", completion.id),
                "summary": [{ "type": "summary_text", "text": thinking }],
                "encrypted_content": sign(Provider::OpenAiResponses, thinking),
            })
        });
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
            "output": Value::from_iter(thought.chain(said).chain(calls)),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": completion.usage.input,
                "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
                "output_tokens": completion.usage.output,
                "output_tokens_details": { "reasoning_tokens": completion.thinking_tokens() },
                "total_tokens": completion.usage.total(),
            },
        })
    }

    fn stream(&self, reply: &Value) -> String {
        events::stream(reply)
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

    fn restream(&self, edited: EditedStream<'_>) -> String {
        events::restream(edited)
    }

    fn event_role(&self, kind: &str, event: &Value) -> EventRole {
        events::role(kind, event)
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
        let arguments = if item["input"].is_string() { "/input" } else { "/arguments" };
        match items_at(item, "/content").last_mut() {
            Some(part) => halve(text_at(part, "/text")?),
            None => halve(text_at(item, arguments)?),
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

    fn first_tool<'a>(&self, reply: &'a mut Value) -> Option<&'a mut String> {
        let calls = items_at(reply, "/output").iter_mut().filter(|it| items::is_client_call(it));
        calls.filter_map(|call| text_at(call, "/name")).next()
    }

    fn drop_choices(&self, reply: &mut Value) {
        set(reply, "output", json!([]));
    }

    fn count_calls(&self, json: &Value) -> usize {
        let done = (json["type"] == "response.output_item.done").then(|| &json["item"]);
        items(&json["output"]).iter().chain(done).filter(|it| items::is_client_call(it)).count()
    }

    fn is_cut_off(&self, json: &Value) -> bool {
        json.get("response").unwrap_or(json)["incomplete_details"]["reason"] == "max_output_tokens"
    }

    fn call_piece(&self, event: &Value) -> Option<super::CallPiece> {
        let kind = text(&event["type"]);
        let is_of_a_call = items::is_client_call(&event["item"])
            || kind.starts_with("response.function_call_arguments.")
            || kind.starts_with("response.custom_tool_call_input.");
        let call = event["output_index"].as_u64().filter(|_| is_of_a_call)?;
        Some(super::CallPiece { call, closes: kind.ends_with(".done") })
    }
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
