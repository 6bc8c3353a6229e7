//! Anthropic Messages.

use serde_json::{Value, json};

use super::edited::{holding, unchanged};
use super::signature::sign;
use super::{
    ApiError, BadRequest, Completion, EditedStream, ErrorResponse, EventRole, History, ModelApi,
    Part, REQUEST_ID, Speaker, Stored, Turn, Usage, entry_at, fragments, without_version, words,
};
use crate::plan::Provider;
use crate::protocol::json::{
    all_text, append, broken, halve, items, items_at, overlay, remove, set, text, text_at, with,
};
use crate::protocol::sse;

/// The fields of the deltas that we put together, and can write anew.
const DELTA_KEYS: [&str; 4] = ["text", "thinking", "signature", "partial_json"];

pub(super) struct Messages;

impl ModelApi for Messages {
    fn serves(&self, path: &str) -> bool {
        without_version(path) == "/messages"
    }

    fn check_settings(&self, request: &Value) -> Result<(), BadRequest> {
        request["max_tokens"].is_u64().then_some(()).ok_or("max_tokens: Field required")
    }

    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest> {
        let messages = request["messages"].as_array().filter(|messages| !messages.is_empty());
        let continues = request["thread"]["previous_message_id"].as_str().map(Stored::Reply);
        let mut history =
            History { instructions: vec![&request["system"]], continues, ..History::default() };
        for message in messages.ok_or("messages: at least one message is required")? {
            let speaker = match text(&message["role"]) {
                "user" => Speaker::User,
                "assistant" => Speaker::Assistant,
                "system" => continue,
                _ => return Err("messages: each `role` must be user or assistant"),
            };
            let content = &message["content"];
            history.unjudged.extend(items(content).iter().filter_map(call_in_unknown_block));
            let parts = match content {
                Value::Array(blocks) => blocks.iter().map(part).collect(),
                _ => vec![Part::Said(content)],
            };
            history.join(Turn { speaker, text: content_text(content), parts });
        }
        Ok(history)
    }

    fn error(&self, error: ApiError<'_>) -> ErrorResponse {
        let (status, message) = match error {
            ApiError::Status { status, message, .. } => (status, message),
            ApiError::Overloaded => (529, "Overloaded"),
            ApiError::QuotaExhausted => (429, "This organization has reached its spend limit."),
            ApiError::Unauthenticated | ApiError::InvalidKey => (401, "invalid x-api-key"),
            ApiError::ContextOverflow => {
                (400, "prompt is too long: 200001 tokens > 200000 maximum")
            }
        };
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            409 => "conflict_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            504 => "timeout_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let mut fields = json!({ "type": kind, "message": message });
        let mut headers = vec![("request-id", REQUEST_ID.to_owned())];
        if error == ApiError::QuotaExhausted {
            set(&mut fields, "details", json!({ "error_code": "enforced_spend_limit_reached" }));
        } else if status == 429 {
            headers.push(("anthropic-ratelimit-requests-limit", "50".into()));
            headers.push(("anthropic-ratelimit-requests-remaining", "0".into()));
        }
        let body = json!({ "type": "error", "error": fields, "request_id": REQUEST_ID });
        ErrorResponse { status, headers, body }
    }

    fn reply(&self, completion: &Completion) -> Value {
        let thought = completion.thinking.iter().map(|thinking| {
            let signature = sign(Provider::Anthropic, thinking);
            json!({ "type": "thinking", "thinking": thinking, "signature": signature })
        });
        let said = completion.text.iter().map(|said| json!({ "type": "text", "text": said }));
        let calls = completion.calls.iter().map(|call| {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments })
        });
        json!({
            "id": format!("msg_{}", completion.id),
            "type": "message",
            "role": "assistant",
            "model": completion.model,
            "content": Value::from_iter(thought.chain(said).chain(calls)),
            "stop_reason": if completion.calls.is_empty() { "end_turn" } else { "tool_use" },
            "stop_sequence": null,
            "usage": { "input_tokens": completion.usage.input, "output_tokens": completion.usage.output },
        })
    }

    fn stream(&self, reply: &Value) -> String {
        let usage = with(&reply["usage"], json!({ "output_tokens": 0 }));
        let begun =
            json!({ "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage });
        let mut events = vec![json!({ "type": "message_start", "message": with(reply, begun) })];
        for (index, block) in items(&reply["content"]).iter().enumerate() {
            events.extend(block_events(index as u64, block));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.push(message_delta(reply));
        events.push(json!({ "type": "message_stop" }));
        events.iter().map(sse::typed).collect()
    }

    fn assemble(&self, events: &[Value]) -> Value {
        let mut reply = Value::Null;
        let mut blocks = Vec::new();
        for event in events {
            match text(&event["type"]) {
                "message_start" => reply = event["message"].clone(),
                "content_block_start" => {
                    let block = entry_at(&mut blocks, &event["index"]);
                    overlay(block, &event["content_block"], |_, _| true);
                }
                "content_block_delta" => {
                    let block = entry_at(&mut blocks, &event["index"]);
                    if let Some((key, more)) = known_delta(event) {
                        append(block, key, more);
                    }
                }
                "message_delta" => {
                    let mut usage = remove(&mut reply, "usage");
                    overlay(&mut usage, &event["usage"], |_, count| !count.is_null());
                    overlay(&mut reply, &event["delta"], |_, _| true);
                    set(&mut reply, "usage", usage);
                }
                _ => {}
            }
        }
        for block in &mut blocks {
            remove(block, "index");
            let input = remove(block, "partial_json");
            if !text(&input).is_empty() {
                set(block, "input", serde_json::from_str(text(&input)).unwrap_or(input));
            }
        }
        with(&reply, json!({ "content": blocks }))
    }

    fn restream(&self, edited: EditedStream<'_>) -> String {
        let (mut stream, mut blocks) = (String::new(), Vec::new());
        for (event, data) in edited.events() {
            if !text(&data["type"]).starts_with("content_block_") {
                stream += &restream_outside_blocks(edited, event, data);
                continue;
            }
            let index = data["index"].as_u64().unwrap_or(0);
            let seen = blocks.iter().rposition(|seen| *seen == index);
            let place = seen.unwrap_or(blocks.len());
            blocks.extend(seen.is_none().then_some(index));
            match (&edited.before["content"][place], &edited.after["content"][place]) {
                (before, after) if before == after => stream += &unchanged(event),
                (_, Value::Null) => {}
                (_, after) if seen.is_none() => {
                    stream.extend(block_events(index, after).iter().map(sse::typed))
                }
                _ if known_delta(data).is_some() => {}
                _ => stream += &unchanged(event),
            }
        }
        stream
    }

    /// The stop reason completes a reply: a client that has it has all the content.
    fn event_role(&self, kind: &str, event: &Value) -> EventRole {
        match kind {
            "ping" => EventRole::Skippable,
            "error" => EventRole::Fails,
            "message_stop" => EventRole::Terminator,
            _ => EventRole::of_delta(
                text(&event["delta"]["partial_json"]),
                event["delta"]["stop_reason"].is_string(),
            ),
        }
    }

    fn usage(&self, json: &Value) -> Usage {
        let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        Usage::read(&json.get("message").unwrap_or(json)["usage"], &input, &["output_tokens"])
    }

    fn texts<'a>(&self, reply: &'a mut Value) -> Vec<&'a mut String> {
        items_at(reply, "/content").iter_mut().filter_map(|block| text_at(block, "/text")).collect()
    }

    fn cut_off(&self, reply: &mut Value, streamed: bool) -> Option<()> {
        let block = items_at(reply, "/content").last_mut()?;
        match block.get_mut("input") {
            Some(input) if streamed => *input = broken(&input.to_string()).into(),
            Some(input) => *input = json!({}),
            None => halve(text_at(block, "/text")?),
        }
        set(reply, "stop_reason", "max_tokens");
        Some(())
    }

    fn refuse(&self, reply: &mut Value) -> Option<()> {
        *reply.get_mut("content")? = json!([]);
        set(reply, "stop_reason", "refusal");
        Some(())
    }

    /// Only a stream can hold JSON that does not parse. A plain reply gets the wrong fields.
    fn break_arguments(&self, reply: &mut Value, streamed: bool) -> Option<()> {
        let mut blocks = items_at(reply, "/content").iter_mut();
        let input = blocks.find(|block| block["type"] == "tool_use")?.get_mut("input")?;
        let half = broken(&input.to_string());
        *input = if streamed { half.into() } else { json!({ "malformed": half }) };
        Some(())
    }

    fn first_tool<'a>(&self, reply: &'a mut Value) -> Option<&'a mut String> {
        let mut blocks = items_at(reply, "/content").iter_mut();
        text_at(blocks.find(|block| block["type"] == "tool_use")?, "/name")
    }

    fn drop_choices(&self, reply: &mut Value) {
        set(reply, "content", json!([]));
    }

    fn count_calls(&self, json: &Value) -> usize {
        let blocks = items(&json["content"]).iter().chain([&json["content_block"]]);
        blocks.filter(|block| block["type"] == "tool_use").count()
    }

    fn is_cut_off(&self, json: &Value) -> bool {
        let reason = text(&json.get("delta").unwrap_or(json)["stop_reason"]);
        matches!(reason, "max_tokens" | "model_context_window_exceeded")
    }
}

fn part(block: &Value) -> Part<'_> {
    match text(&block["type"]) {
        "tool_use" => Part::Call {
            id: text(&block["id"]),
            tool: text(&block["name"]),
            arguments: &block["input"],
        },
        "tool_result" => Part::Result {
            id: text(&block["tool_use_id"]),
            content: &block["content"],
            is_error: block["is_error"] == true || block["status"] == "failed",
            is_last: block["status"] != "running",
        },
        _ => Part::Said(block),
    }
}

/// Such a block may be the call that a result answers, or the answer to a call.
fn call_in_unknown_block(block: &Value) -> Option<&str> {
    let is_known = matches!(text(&block["type"]), "tool_use" | "tool_result");
    block["tool_use_id"].as_str().or(block["id"].as_str()).filter(|_| !is_known)
}

/// The field of its block that an event adds to, and what it adds.
fn known_delta(event: &Value) -> Option<(&'static str, &str)> {
    let delta = &event["delta"];
    let is_known = matches!(
        text(&delta["type"]),
        "text_delta" | "thinking_delta" | "signature_delta" | "input_json_delta" | ""
    );
    DELTA_KEYS.into_iter().find_map(|key| Some((key, delta[key].as_str()?))).filter(|_| is_known)
}

fn restream_outside_blocks(edited: EditedStream<'_>, event: &sse::Event, data: &Value) -> String {
    // A stream tells why it stopped at its end, and all else at its start.
    let update = |key: &str, is_the_end: bool| {
        let (mut fields, changed) = (data[key].clone(), edited.changed_fields(&["content"]));
        overlay(&mut fields, &changed, |key, _| key.starts_with("stop_") == is_the_end);
        holding(event, &with(data, json!({ key: fields })))
    };
    match text(&data["type"]) {
        "message_start" => update("message", false),
        "message_delta" => update("delta", true),
        "message_stop" if edited.data.iter().all(|it| it["type"] != "message_delta") => {
            sse::typed(&message_delta(edited.after)) + &unchanged(event)
        }
        _ => unchanged(event),
    }
}

fn message_delta(reply: &Value) -> Value {
    json!({
        "type": "message_delta",
        "delta": { "stop_reason": reply["stop_reason"], "stop_sequence": reply["stop_sequence"] },
        "usage": { "output_tokens": reply["usage"]["output_tokens"] },
    })
}

/// All the events of a block but its stop.
fn block_events(index: u64, block: &Value) -> Vec<Value> {
    let (blank, deltas) = deltas(block);
    let start = json!({ "type": "content_block_start", "index": index, "content_block": blank });
    let delta = |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    [start].into_iter().chain(deltas.into_iter().map(delta)).collect()
}

fn content_text(content: &Value) -> String {
    let of_block = |block: &Value| all_text(&block["text"]) + &content_text(&block["content"]);
    content.as_str().map_or_else(|| items(content).iter().map(of_block).collect(), str::to_owned)
}

/// A block as it starts, and the deltas that fill it. An `input` that is a string is sent as it is.
fn deltas(block: &Value) -> (Value, Vec<Value>) {
    let delta = |kind: &str, key: &str, piece: &str| json!({ "type": kind, key: piece });
    let word_deltas =
        |kind, key| words(text(&block[key])).map(|word| delta(kind, key, word)).collect::<Vec<_>>();
    let (blank, deltas) = match (text(&block["type"]), block.get("input")) {
        ("text", _) => (json!({ "text": "" }), word_deltas("text_delta", "text")),
        ("thinking", _) => {
            let mut deltas = word_deltas("thinking_delta", "thinking");
            deltas.push(delta("signature_delta", "signature", text(&block["signature"])));
            (json!({ "thinking": "", "signature": "" }), deltas)
        }
        (_, Some(input)) => {
            let source = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
            let fragment = |part: &String| delta("input_json_delta", "partial_json", part);
            (json!({ "input": {} }), fragments(&source).iter().map(fragment).collect())
        }
        _ => (json!({}), Vec::new()),
    };
    (with(block, blank), deltas)
}
