//! OpenAI Chat Completions.

use bytes::Bytes;
use http::{Response, Uri};
use serde_json::{Value, json};

use super::edited::{holding, unchanged};
use super::{
    ApiError, BadRequest, Completion, EditedStream, ErrorResponse, EventRole, History, ModelApi,
    Part, REFUSAL, Speaker, Turn, Usage, entry_at, fragments, openai_errors, without_version,
    words,
};
use crate::protocol::json::{
    all_text, append, broken, halve, into_items, items, items_at, overlay, remove, set, text,
    text_at, with,
};
use crate::protocol::{response, sse};

/// OpenAI shows no thinking in this API. This is where DeepSeek and vLLM put it.
const THINKING: &str = "reasoning_content";

pub(super) struct Chat;

impl ModelApi for Chat {
    fn serves(&self, path: &str) -> bool {
        without_version(path) == "/chat/completions"
    }

    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest> {
        let messages = request["messages"].as_array().filter(|messages| !messages.is_empty());
        let mut history = History::default();
        for message in messages.ok_or("`messages` must be a list with at least one message")? {
            let content = &message["content"];
            let turn = |speaker, part| Turn::new(speaker, all_text(content), part);
            match text(&message["role"]) {
                "system" | "developer" => history.instructions.push(content),
                "user" | "function" => history.join(turn(Speaker::User, Part::Said(content))),
                "assistant" => {
                    let mut turn = turn(Speaker::Assistant, Part::Said(content));
                    turn.parts.extend(items(&message["tool_calls"]).iter().map(|call| {
                        let (kind, key) = kind_of(call);
                        let (tool, arguments) = (text(&call[kind]["name"]), &call[kind][key]);
                        Part::Call { id: text(&call["id"]), tool, arguments }
                    }));
                    history.turns.push(turn);
                }
                "tool" => {
                    let id = text(&message["tool_call_id"]);
                    let result = Part::Result { id, content, is_error: false, is_last: true };
                    history.join(turn(Speaker::Tool, result));
                }
                _ => return Err("each message needs a `role`: system, user, assistant or tool"),
            }
        }
        Ok(history)
    }

    fn error(&self, error: ApiError<'_>) -> ErrorResponse {
        openai_errors::error(error, "messages")
    }

    fn error_event(&self, _: u64) -> String {
        sse::unnamed(&self.error(openai_errors::STREAM_FAILED).body)
    }

    fn reply(&self, completion: &Completion) -> Value {
        let mut message =
            json!({ "role": "assistant", "content": completion.text, "refusal": null });
        let calls = completion.calls.iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
            json!({ "id": call.id, "type": "function", "function": function })
        });
        if let Some(thinking) = &completion.thinking {
            set(&mut message, THINKING, thinking.as_str());
        }
        if !completion.calls.is_empty() {
            set(&mut message, "tool_calls", Value::from_iter(calls));
        }
        let finish_reason = if completion.calls.is_empty() { "stop" } else { "tool_calls" };
        json!({
            "id": format!("chatcmpl-{}", completion.id),
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": completion.model,
            "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
            "usage": {
                "prompt_tokens": completion.usage.input,
                "completion_tokens": completion.usage.output,
                "total_tokens": completion.usage.total(),
            },
        })
    }

    fn stream(&self, reply: &Value) -> String {
        let mut envelope = with(reply, json!({ "object": "chat.completion.chunk", "choices": [] }));
        let usage = remove(&mut envelope, "usage");
        // Each chunk has these fields, so they are written once. They include `object`.
        let mut fields = envelope.clone();
        remove(&mut fields, "choices");
        let (mut stream, fields) = (String::new(), fields.to_string());
        for choice in items(&reply["choices"]) {
            let index = choice["index"].to_string();
            let deltas = deltas(&choice["message"]).into_iter().map(|delta| (delta, &Value::Null));
            for (delta, reason) in deltas.chain([(json!({}), &choice["finish_reason"])]) {
                let piece = format!(r#""delta":{delta},"finish_reason":{reason},"index":{index}"#);
                stream += &format!("data: {{\"choices\":[{{{piece}}}],{}\n\n", &fields[1..]);
            }
        }
        if stream.is_empty() {
            stream = sse::unnamed(&envelope);
        }
        if !usage.is_null() {
            stream += &sse::unnamed(&with(&envelope, json!({ "usage": usage })));
        }
        stream + "data: [DONE]\n\n"
    }

    fn streamed_response(&self, _: &Uri, request: &Value, mut reply: Value) -> Response<Bytes> {
        if request["stream_options"]["include_usage"] != true {
            remove(&mut reply, "usage");
        }
        response::event_stream(self.stream(&reply))
    }

    fn assemble(&self, events: &[Value]) -> Value {
        let mut reply = json!({});
        let mut choices = Vec::new();
        for chunk in events {
            overlay(&mut reply, chunk, |key, value| key != "choices" && !value.is_null());
            for piece in items(&chunk["choices"]) {
                let choice = entry_at(&mut choices, &piece["index"]);
                overlay(choice, piece, |key, value| key == "finish_reason" && !value.is_null());
                let message = with_delta(remove(choice, "message"), &piece["delta"]);
                set(choice, "message", message);
            }
        }
        for choice in &mut choices {
            for call in items_at(choice, "/message/tool_calls") {
                remove(call, "index");
            }
        }
        with(&reply, json!({ "object": "chat.completion", "choices": choices }))
    }

    fn restream(&self, edited: EditedStream<'_>) -> String {
        let (before, after) = (&edited.before["choices"][0], &edited.after["choices"][0]);
        let is_changed = |key: &str| before["message"][key] != after["message"][key];
        let mut changed = json!({});
        overlay(&mut changed, &after["message"], |key, _| is_changed(key));
        let mut unwritten = deltas(&changed);
        // A null `content` would wipe what some clients have gathered.
        if !is_changed("content") {
            remove(&mut unwritten[0], "content");
        }
        let (mut stream, fields) = (String::new(), edited.changed_fields(&["choices"]));
        let is_edited = |piece: &Value| before["index"] == piece["index"].as_u64().unwrap_or(0);
        let last = edited.data.iter().rposition(|it| items(&it["choices"]).iter().any(is_edited));
        for (at, (event, data)) in edited.events().enumerate() {
            let mut chunk = with(data, fields.clone());
            let Some(piece) = items_at(&mut chunk, "/choices").iter_mut().find(|it| is_edited(it))
            else {
                stream += &unchanged(event);
                continue;
            };
            let (old, mut kept) = (remove(piece, "delta"), json!({}));
            overlay(&mut kept, &old, |key, value| !is_changed(key) || value.is_null());
            let finishes = !text(&piece["finish_reason"]).is_empty();
            // The new content goes where the old began, and the finish reason stays behind it.
            if kept != old || finishes || Some(at) == last {
                let role =
                    if unwritten.is_empty() { Value::Null } else { remove(&mut kept, "role") };
                let opening = (!role.is_null()).then(|| json!({ "role": role }));
                for delta in opening.into_iter().chain(unwritten.drain(..)) {
                    let new =
                        json!({ "index": before["index"], "delta": delta, "finish_reason": null });
                    let mut chunk = with(data, with(&fields, json!({ "choices": [new] })));
                    remove(&mut chunk, "usage");
                    stream += &sse::unnamed(&chunk);
                }
            }
            if finishes || Some(at) == last && before["finish_reason"].is_null() {
                set(piece, "finish_reason", after["finish_reason"].clone());
            }
            set(piece, "delta", kept);
            stream += &holding(event, &chunk);
        }
        stream
    }

    fn event_role(&self, _: &str, event: &Value) -> EventRole {
        if !event["error"].is_null() {
            return EventRole::Fails;
        }
        let choices = items(&event["choices"]);
        let mut calls = choices.iter().flat_map(|choice| items(&choice["delta"]["tool_calls"]));
        let finishes = choices.iter().any(|choice| !text(&choice["finish_reason"]).is_empty());
        let older = &event["choices"][0]["delta"]["function_call"];
        match calls.next_back() {
            Some(call) if call["custom"].is_object() => {
                EventRole::of_text_delta(text(&call["custom"]["input"]), finishes)
            }
            call => {
                let function = call.map_or(older, |call| &call["function"]);
                EventRole::of_delta(text(&function["arguments"]), finishes)
            }
        }
    }

    fn usage(&self, json: &Value) -> Usage {
        Usage::read(&json["usage"], &["prompt_tokens"], &["completion_tokens"])
    }

    fn texts<'a>(&self, reply: &'a mut Value) -> Vec<&'a mut String> {
        text_at(reply, "/choices/0/message/content").into_iter().collect()
    }

    fn cut_off(&self, reply: &mut Value, _: bool) -> Option<()> {
        let choice = reply.pointer_mut("/choices/0")?;
        match items_at(choice, "/message/tool_calls").last_mut() {
            Some(call) => {
                let (kind, key) = kind_of(call);
                halve(text_at(call, &format!("/{kind}/{key}"))?)
            }
            None => halve(text_at(choice, "/message/content")?),
        }
        set(choice, "finish_reason", "length");
        Some(())
    }

    fn refuse(&self, reply: &mut Value) -> Option<()> {
        let choice = reply.pointer_mut("/choices/0").filter(|choice| choice.is_object())?;
        set(choice, "message", json!({ "role": "assistant", "content": null, "refusal": REFUSAL }));
        set(choice, "finish_reason", "stop");
        Some(())
    }

    fn break_arguments(&self, reply: &mut Value, _: bool) -> Option<()> {
        let mut calls = items_at(reply, "/choices/0/message/tool_calls").iter_mut();
        let arguments = calls.find_map(|call| text_at(call, "/function/arguments"))?;
        *arguments = broken(arguments);
        Some(())
    }

    fn first_tool<'a>(&self, reply: &'a mut Value) -> Option<&'a mut String> {
        let call = reply.pointer_mut("/choices/0/message/tool_calls/0")?;
        text_at(call, &format!("/{}/name", kind_of(call).0))
    }

    fn drop_choices(&self, reply: &mut Value) {
        set(reply, "choices", json!([]));
    }

    fn count_calls(&self, json: &Value) -> usize {
        let pieces = ["message", "delta"].map(|key| items(&json["choices"][0][key]["tool_calls"]));
        let is_named = |call: &&Value| !text(&call[kind_of(call).0]["name"]).is_empty();
        pieces.into_iter().flatten().filter(is_named).count()
    }

    fn is_cut_off(&self, json: &Value) -> bool {
        json["choices"][0]["finish_reason"] == "length"
    }

    fn call_piece(&self, event: &Value) -> Option<super::CallPiece> {
        let choice = &event["choices"][0];
        let [piece] = items(&choice["delta"]["tool_calls"]) else { return None };
        let closes = !text(&choice["finish_reason"]).is_empty();
        Some(super::CallPiece { call: piece["index"].as_u64()?, closes })
    }
}

/// The field that describes a tool call, and the field of that with its arguments.
fn kind_of(call: &Value) -> (&'static str, &'static str) {
    if call["custom"].is_object() { ("custom", "input") } else { ("function", "arguments") }
}

fn deltas(message: &Value) -> Vec<Value> {
    const IN_WORDS: [&str; 3] = [THINKING, "content", "refusal"];
    let opens_with_text = message["content"].is_string() && text(&message[THINKING]).is_empty();
    let mut opening = json!({ "content": opens_with_text.then_some("") });
    overlay(&mut opening, message, |key, _| key != "tool_calls" && !IN_WORDS.contains(&key));
    let mut deltas = vec![opening];
    for key in IN_WORDS {
        deltas.extend(words(text(&message[key])).map(|word| json!({ key: word })));
    }
    for (index, call) in items(&message["tool_calls"]).iter().enumerate() {
        let (kind, key) = kind_of(call);
        let blank = with(&call[kind], json!({ key: "" }));
        let first = with(call, json!({ "index": index, kind: blank }));
        let rest = fragments(text(&call[kind][key])).into_iter();
        let rest = rest.map(|part| json!({ "index": index, kind: { key: part } }));
        deltas.extend([first].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })));
    }
    deltas
}

/// The message so far, with one more delta.
fn with_delta(mut message: Value, delta: &Value) -> Value {
    if message.is_null() {
        message = json!({ "role": "assistant", "content": null, "refusal": null });
    }
    for (key, value) in delta.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("role" | "tool_calls", _) | (_, Value::Null) => {}
            (_, Value::String(more)) => append(&mut message, key, more),
            _ => set(&mut message, key, value.clone()),
        }
    }
    for piece in items(&delta["tool_calls"]) {
        let mut calls = into_items(remove(&mut message, "tool_calls"));
        let call = entry_at(&mut calls, &piece["index"]);
        let (kind, arguments) = kind_of(if piece["custom"].is_object() { piece } else { call });
        overlay(call, piece, |key, value| key != kind && !value.is_null() && value != "");
        let mut tool = call.get_mut(kind).map_or_else(|| json!({}), Value::take);
        for key in ["name", arguments] {
            append(&mut tool, key, text(&piece[kind][key]));
        }
        set(call, kind, tool);
        set(&mut message, "tool_calls", calls);
    }
    message
}
