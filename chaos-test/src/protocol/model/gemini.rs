//! Gemini's `generateContent` and `streamGenerateContent`.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, Uri};
use serde_json::{Value, json};

use super::edited::unchanged;
use super::signature::sign;
use super::{
    ApiError, BadRequest, Completion, EditedStream, ErrorResponse, EventRole, History, ModelApi,
    Part, QUOTA_MESSAGE, Speaker, Stored, Turn, Usage, entry_at, words,
};
use crate::plan::Provider;
use crate::protocol::json::{
    all_text, append, field, halve, into_items, items, items_at, one_or_many, overlay, remove, set,
    text, text_at, with,
};
use crate::protocol::{response, sse};

const PARTS: &str = "/candidates/0/content/parts";
const SIGNATURE: &str = "thoughtSignature";
const STREAMING: &str = ":streamGenerateContent";
const RETRY_INFO: &str = "type.googleapis.com/google.rpc.RetryInfo";

pub(super) struct Gemini;

/// The wait that a Google API's error body asks for.
pub(crate) fn retry_delay(body: &Value) -> Option<Duration> {
    let details = items(&body.get(0).unwrap_or(body)["error"]["details"]);
    let delay = text(&details.iter().find(|detail| detail["@type"] == RETRY_INFO)?["retryDelay"]);
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

impl ModelApi for Gemini {
    fn serves(&self, path: &str) -> bool {
        let (version, call) = path.split_once("/models/").unwrap_or_default();
        let model = call.strip_suffix(":generateContent").or(call.strip_suffix(STREAMING));
        matches!(version, "" | "/v1" | "/v1alpha" | "/v1beta")
            && model.is_some_and(|model| !model.is_empty() && !model.contains('/'))
    }

    fn asks_for_stream(&self, path: &str, _: &Value) -> bool {
        path.trim_end_matches('/').ends_with(STREAMING)
    }

    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest> {
        let cache = field(request, "cachedContent", "cached_content");
        let mut history =
            History { continues: cache.as_str().map(Stored::Content), ..History::default() };
        history
            .instructions
            .push(&field(request, "systemInstruction", "system_instruction")["parts"]);
        let contents = one_or_many(&request["contents"]);
        if contents.is_empty() {
            return Err("contents is not specified");
        }
        for content in contents {
            let speaker =
                if content["role"] == "model" { Speaker::Assistant } else { Speaker::User };
            let mut turn = Turn { speaker, text: String::new(), parts: Vec::new() };
            for part in one_or_many(content.get("parts").ok_or("each content needs `parts`")?) {
                let call = field(part, "functionCall", "function_call");
                let result = field(part, "functionResponse", "function_response");
                // Thinking is no part of what was said, and a client may leave it out.
                if part["thought"] == true && call.is_null() {
                    continue;
                }
                history.other_ids.extend(call["id"].as_str().or(result["id"].as_str()));
                // Ids are optional here, so calls and results pair up by name.
                turn.parts.push(match (call["name"].as_str(), result["name"].as_str()) {
                    (Some(tool), _) => Part::Call { id: tool, tool, arguments: &call["args"] },
                    (_, Some(id)) => Part::Result {
                        id,
                        content: &result["response"],
                        is_error: false,
                        is_last: *field(result, "willContinue", "will_continue") != true,
                    },
                    _ => Part::Said(part),
                });
                turn.text += &(all_text(&part["text"]) + &all_text(&result["response"]));
            }
            history.join(turn);
        }
        Ok(history)
    }

    fn error(&self, error: ApiError<'_>) -> ErrorResponse {
        let quota = |id: &str| {
            let kind = "type.googleapis.com/google.rpc.QuotaFailure";
            json!({ "@type": kind, "violations": [{ "quotaId": id }] })
        };
        let mut details = Vec::new();
        let (status, message) = match error {
            ApiError::Status { status, message, wait } => {
                if status == 429 {
                    details.push(quota("GenerateRequestsPerMinutePerProject"));
                }
                if let Some(delay) = wait.map(|wait| format!("{}s", wait.as_secs_f64())) {
                    details.push(json!({ "@type": RETRY_INFO, "retryDelay": delay }));
                }
                (status, message)
            }
            ApiError::Overloaded => (503, "The model is overloaded. Try again later."),
            ApiError::QuotaExhausted => {
                details.push(quota("GenerateRequestsPerDayPerProject"));
                (429, QUOTA_MESSAGE)
            }
            ApiError::Unauthenticated => (401, "API key not valid."),
            ApiError::InvalidKey => {
                details.push(json!({
                    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                    "reason": "API_KEY_INVALID",
                    "domain": "googleapis.com",
                    "metadata": { "service": "generativelanguage.googleapis.com" },
                }));
                (400, "API key not valid. Please pass a valid API key.")
            }
            ApiError::ContextOverflow => {
                (400, "The input token count exceeds the maximum number of tokens allowed.")
            }
        };
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            409 => "ABORTED",
            429 => "RESOURCE_EXHAUSTED",
            499 => "CANCELLED",
            501 => "UNIMPLEMENTED",
            502 | 503 => "UNAVAILABLE",
            408 | 504 => "DEADLINE_EXCEEDED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        let mut error = json!({ "code": status, "message": message, "status": name });
        if !details.is_empty() {
            set(&mut error, "details", details);
        }
        ErrorResponse { status, headers: Vec::new(), body: json!({ "error": error }) }
    }

    fn reply(&self, completion: &Completion) -> Value {
        let thinking = completion.thinking.as_deref();
        let thought = thinking.map(|thinking| json!({ "text": thinking, "thought": true }));
        let said = completion.text.iter().map(|said| json!({ "text": said }));
        let calls = completion.calls.iter().map(|call| {
            json!({ "functionCall": { "id": call.id, "name": call.name, "args": call.arguments } })
        });
        let mut parts = Vec::from_iter(thought.into_iter().chain(said).chain(calls));
        let mut usage = json!({
            "promptTokenCount": completion.usage.input,
            "candidatesTokenCount": completion.usage.output.map(|all| all - completion.thinking_tokens()),
            "totalTokenCount": completion.usage.total(),
        });
        if let Some(thinking) = thinking {
            // The signature goes on the first call, or else on the last part.
            let signed = parts.len() - completion.calls.len().max(1);
            set(&mut parts[signed], SIGNATURE, sign(Provider::Gemini, thinking));
            set(&mut usage, "thoughtsTokenCount", completion.thinking_tokens());
        }
        let content = json!({ "role": "model", "parts": parts });
        json!({
            "responseId": completion.id,
            "modelVersion": completion.model,
            "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }],
            "usageMetadata": usage,
        })
    }

    /// A function call comes whole, and the finish reason comes with the last piece of content.
    fn stream(&self, reply: &Value) -> String {
        if items(&reply["candidates"]).is_empty() {
            return sse::unnamed(reply);
        }
        let mut envelope = reply.clone();
        remove(&mut envelope, "usageMetadata");
        let mut stream = String::new();
        for candidate in items(&reply["candidates"]) {
            let mut pieces = Vec::new();
            for part in items(&candidate["content"]["parts"]) {
                match part["text"].as_str().filter(|_| part.get(SIGNATURE).is_none()) {
                    Some(said) if !said.is_empty() => {
                        pieces.extend(words(said).map(|word| with(part, json!({ "text": word }))));
                    }
                    _ => pieces.push(part.clone()),
                }
            }
            let content = |part| json!({ "content": { "role": "model", "parts": [part] } });
            let last = with(candidate, pieces.pop().map_or(Value::Null, content));
            for piece in pieces {
                let piece = with(&content(piece), json!({ "index": candidate["index"] }));
                stream += &sse::unnamed(&with(&envelope, json!({ "candidates": [piece] })));
            }
            stream += &sse::unnamed(&with(reply, json!({ "candidates": [last] })));
        }
        stream
    }

    /// Without `alt=sse`, a stream's chunks come as one JSON array.
    fn streamed_response(&self, uri: &Uri, _: &Value, mut reply: Value) -> Response<Bytes> {
        // A text's signature follows it in an empty part, so that the text can come in pieces.
        if let Some(parts) = reply.pointer_mut(PARTS).and_then(Value::as_array_mut)
            && let Some(last) = parts.last_mut().filter(|last| last["text"].is_string())
            && let signature @ Value::String(_) = remove(last, SIGNATURE)
        {
            parts.push(json!({ "text": "", SIGNATURE: signature }));
        }
        let stream = self.stream(&reply);
        let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        if query.any(|(key, value)| key == "alt" && value == "sse") {
            return response::event_stream(stream);
        }
        response::json(200, [], &sse::events(stream.as_bytes()).map(|event| event.json()).collect())
    }

    fn assemble(&self, events: &[Value]) -> Value {
        let mut reply = json!({});
        let mut candidates = Vec::new();
        for chunk in events.iter().filter(|event| is_chunk(event)) {
            overlay(&mut reply, chunk, |key, _| key != "candidates");
            for piece in items(&chunk["candidates"]) {
                let candidate = entry_at(&mut candidates, &piece["index"]);
                overlay(candidate, piece, |key, _| !matches!(key, "content" | "index"));
                let mut parts = into_items(remove(&mut remove(candidate, "content"), "parts"));
                for part in items(&piece["content"]["parts"]) {
                    match parts.last_mut() {
                        Some(last)
                            if is_bare_text(last)
                                && is_bare_text(part)
                                && last["thought"] == part["thought"] =>
                        {
                            append(last, "text", text(&part["text"]));
                        }
                        _ => parts.push(part.clone()),
                    }
                }
                let mut content = json!({ "role": "model" });
                set(&mut content, "parts", parts);
                set(candidate, "content", content);
            }
        }
        with(&reply, json!({ "candidates": candidates }))
    }

    /// A chunk's parts and fields all survive in the reply, so the chunks are written anew.
    fn restream(&self, edited: EditedStream<'_>) -> String {
        let last = edited.data.iter().rposition(is_chunk);
        let write = |(at, (event, data))| match is_chunk(data) {
            true if Some(at) == last => self.stream(edited.after),
            true => String::new(),
            false => unchanged(event),
        };
        edited.events().enumerate().map(write).collect()
    }

    fn event_role(&self, _: &str, event: &Value) -> EventRole {
        if !event["error"].is_null() {
            return EventRole::Fails;
        }
        let candidates = items(&event["candidates"]);
        let mut parts = candidates.iter().flat_map(|piece| items(&piece["content"]["parts"]));
        let call = parts.find_map(|part| part.get("functionCall"));
        let finishes = candidates.iter().any(|piece| piece["finishReason"].is_string())
            || event["promptFeedback"]["blockReason"].is_string();
        EventRole::of_delta(
            &call.map(|call| call["args"].to_string()).unwrap_or_default(),
            finishes,
        )
    }

    fn usage(&self, json: &Value) -> Usage {
        let last = items(json).last().unwrap_or(json);
        let input = ["promptTokenCount", "toolUsePromptTokenCount"];
        Usage::read(&last["usageMetadata"], &input, &["candidatesTokenCount", "thoughtsTokenCount"])
    }

    fn texts<'a>(&self, reply: &'a mut Value) -> Vec<&'a mut String> {
        let spoken = items_at(reply, PARTS).iter_mut().filter(|part| part["thought"] != true);
        spoken.filter_map(|part| text_at(part, "/text")).collect()
    }

    fn cut_off(&self, reply: &mut Value, _: bool) -> Option<()> {
        let parts = reply.pointer_mut(PARTS)?.as_array_mut()?;
        parts.retain(|part| part["text"] != "");
        match text_at(parts.last_mut()?, "/text") {
            Some(said) => halve(said),
            None => drop(parts.pop()),
        }
        finish(reply, "MAX_TOKENS")
    }

    fn refuse(&self, reply: &mut Value) -> Option<()> {
        remove(reply.pointer_mut("/candidates/0")?, "content");
        finish(reply, "SAFETY")
    }

    /// Gemini parses a call itself, and gives a finish reason in place of one that is malformed.
    fn break_arguments(&self, reply: &mut Value, _: bool) -> Option<()> {
        let parts = reply.pointer_mut(PARTS)?.as_array_mut()?;
        parts.iter().find(|part| part.get("functionCall").is_some())?;
        parts.retain(|part| part.get("functionCall").is_none());
        finish(reply, "MALFORMED_FUNCTION_CALL")
    }

    fn first_tool<'a>(&self, reply: &'a mut Value) -> Option<&'a mut String> {
        items_at(reply, PARTS).iter_mut().find_map(|part| text_at(part, "/functionCall/name"))
    }

    fn drop_choices(&self, reply: &mut Value) {
        remove(reply, "candidates");
    }

    fn count_calls(&self, json: &Value) -> usize {
        let chunks = items(json).iter().chain([json]);
        let parts = chunks.filter_map(|chunk| chunk.pointer(PARTS)).flat_map(items);
        parts.filter(|part| part.get("functionCall").is_some()).count()
    }

    fn is_cut_off(&self, json: &Value) -> bool {
        items(json).last().unwrap_or(json)["candidates"][0]["finishReason"] == "MAX_TOKENS"
    }
}

fn is_chunk(event: &Value) -> bool {
    ["candidates", "usageMetadata", "promptFeedback"].iter().any(|key| event.get(key).is_some())
}

fn finish(reply: &mut Value, reason: &str) -> Option<()> {
    let candidate = reply.pointer_mut("/candidates/0")?.as_object_mut()?;
    candidate.insert("finishReason".into(), reason.into());
    Some(())
}

/// Words or thinking, with nothing attached.
fn is_bare_text(part: &Value) -> bool {
    let fields = part.as_object().map_or(0, |fields| fields.len());
    fields == 1 + usize::from(part["thought"] == true) && part["text"].is_string()
}
