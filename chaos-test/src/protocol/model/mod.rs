//! What the model APIs have in common. Each has a file of its own for the rest.

mod anthropic;
mod edited;
mod gemini;
mod history;
pub(super) mod made_up;
mod openai_chat;
mod openai_errors;
mod openai_responses;
mod paths;
pub(crate) mod signature;
#[cfg(test)]
mod tests;
mod usage;
pub(crate) mod vendor;

use std::time::Duration;

use bytes::Bytes;
pub(crate) use edited::EditedStream;
pub(crate) use gemini::retry_delay;
use history::Turn;
pub(crate) use history::{History, Part, Speaker, Stored};
use http::{Response, Uri};
use paths::{VERTEX_COUNT, without_version};
pub(crate) use paths::{is_side_call, recognise, resumed_reply};
use serde_json::Value;
pub(crate) use usage::{Usage, estimate_tokens, tokens_in};

use super::event_role::EventRole;
use super::{json, response, sse};
use crate::plan::{Loss, Provider};

const REFUSAL: &str = "I can't help with that request.";
const QUOTA_MESSAGE: &str = "You exceeded your current quota. Check your plan and billing details.";
const REQUEST_ID: &str = "req_chaos_test";
/// The keys under which providers put what a model writes.
pub(super) const OUTPUT_KEYS: [&str; 9] = [
    "content",
    "text",
    "delta",
    "arguments",
    "partial_json",
    "refusal",
    "thinking",
    "reasoning",
    "reasoning_content",
];
/// What is wrong with a request, for the message of a 400.
type BadRequest = &'static str;

/// One provider's wire format. A *reply* is the body of a response that is not streamed.
pub(crate) trait ModelApi: Sync {
    /// Whether this is the provider's own path, with or without its version.
    fn serves(&self, path: &str) -> bool;
    /// Whether a request has the settings that the provider insists on.
    fn check_settings(&self, _request: &Value) -> Result<(), BadRequest> {
        Ok(())
    }
    fn asks_for_stream(&self, _path: &str, request: &Value) -> bool {
        request["stream"] == true
    }
    /// The conversation in a request, or what is wrong with it.
    fn history<'a>(&self, request: &'a Value) -> Result<History<'a>, BadRequest>;

    fn error(&self, error: ApiError<'_>) -> ErrorResponse;
    fn status_error(&self, status: u16, message: &str) -> ErrorResponse {
        self.error(ApiError::Status { status, message, wait: None })
    }
    /// The error that ends a stream, after that many events.
    fn error_event(&self, _events_before: u64) -> String {
        sse::typed(&self.error(ApiError::Overloaded).body)
    }

    fn reply(&self, completion: &Completion) -> Value;
    /// The stream that carries a reply: a word or an argument fragment per event.
    fn stream(&self, reply: &Value) -> String;
    /// The response to a request that asks for a stream.
    fn streamed_response(&self, _uri: &Uri, _request: &Value, reply: Value) -> Response<Bytes> {
        response::event_stream(self.stream(&reply))
    }
    /// The reply that a complete stream carried.
    fn assemble(&self, events: &[Value]) -> Value;
    /// The stream that carries the edited reply, with every event that we do not know in its place.
    fn restream(&self, edited: EditedStream<'_>) -> String;
    /// `kind` is the `type` in the data, or else the name of the event.
    fn event_role(&self, kind: &str, event: &Value) -> EventRole;
    /// What a client loses if it skips this event, which does not complete the reply.
    fn loss(&self, _kind: &str, event: &Value) -> Loss {
        let mut has_content = false;
        visit_output(event, &mut |text| has_content |= !text.is_empty());
        if has_content { Loss::Content } else { Loss::Nothing }
    }
    /// What a reply, or one event, reports.
    fn usage(&self, json: &Value) -> Usage;

    fn texts<'a>(&self, reply: &'a mut Value) -> Vec<&'a mut String>;
    /// Makes it end at the token limit. This and the next two give `None` when the reply has nothing
    /// of the kind to change.
    fn cut_off(&self, reply: &mut Value, streamed: bool) -> Option<()>;
    /// Makes the model decline to answer.
    fn refuse(&self, reply: &mut Value) -> Option<()>;
    fn break_arguments(&self, reply: &mut Value, streamed: bool) -> Option<()>;
    /// The name of the first tool that a reply calls.
    fn first_tool<'a>(&self, reply: &'a mut Value) -> Option<&'a mut String>;
    /// Leaves a reply well formed, and without anything in which an answer could stand.
    fn drop_choices(&self, reply: &mut Value);

    /// How many tool calls a reply holds, or one event adds.
    fn count_calls(&self, json: &Value) -> usize;
    /// Whether a reply, or one event, says that the model stopped at the token limit.
    fn is_cut_off(&self, json: &Value) -> bool;
    /// The tool call that an event is part of, if the API lets the events of several take turns.
    fn call_piece(&self, _event: &Value) -> Option<CallPiece> {
        None
    }
}

pub(crate) fn api(provider: Provider) -> &'static dyn ModelApi {
    match provider {
        Provider::OpenAi => &openai_chat::Chat,
        Provider::OpenAiResponses => &openai_responses::Responses,
        Provider::Anthropic => &anthropic::Messages,
        Provider::Gemini => &gemini::Gemini,
    }
}

/// An error that each provider words in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ApiError<'a> {
    Status {
        status: u16,
        message: &'a str,
        wait: Option<Duration>,
    },
    Overloaded,
    QuotaExhausted,
    Unauthenticated,
    /// Only Gemini tells this from `Unauthenticated`.
    InvalidKey,
    ContextOverflow,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ErrorResponse {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Value,
}

impl ErrorResponse {
    /// Sets a field of the `error` object, which every provider has.
    pub(crate) fn with_field(mut self, key: &str, value: &str) -> Self {
        self.body["error"][key] = value.into();
        self
    }
}

impl From<ErrorResponse> for Response<Bytes> {
    fn from(ErrorResponse { status, headers, body }: ErrorResponse) -> Self {
        response::json(status, headers.iter().map(|(name, value)| (*name, &**value)), &body)
    }
}

/// What a scripted model says, before it is put in a provider's format.
#[derive(Clone, Debug)]
pub(crate) struct Completion {
    /// Goes after each provider's own prefix.
    pub(crate) id: String,
    pub(crate) model: String,
    pub(crate) thinking: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) usage: Usage,
}

impl Completion {
    /// The part of its output that went on thinking.
    fn thinking_tokens(&self) -> u64 {
        let tokens = tokens_in(self.thinking.as_ref().map_or(0, |it| it.len() as u64));
        tokens.min(self.usage.output.unwrap_or(0))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The group in which a request to the Responses API declares the tool.
    pub(crate) namespace: Option<String>,
    pub(crate) arguments: Value,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallPiece {
    pub(crate) call: u64,
    /// It comes after the last of the call's arguments.
    pub(crate) closes: bool,
}

/// Calls `visit` with each piece of what a model wrote in a reply or an event: its text, and the
/// names and arguments of its tool calls.
pub(crate) fn visit_output(json: &Value, visit: &mut impl FnMut(&str)) {
    for item in json::items(json) {
        visit_output(item, visit);
    }
    for (key, value) in json.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("name" | "signature", Value::String(text)) => visit(text),
            (key, Value::String(text)) if OUTPUT_KEYS.contains(&key) => visit(text),
            ("args" | "input", Value::Object(given)) if !given.is_empty() => {
                visit(&value.to_string())
            }
            // The Responses API repeats the request's tools in its reply.
            ("tools", _) => {}
            _ => visit_output(value, visit),
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// At least two, so that a stream can stop between them.
fn fragments(arguments: &str) -> Vec<String> {
    let characters: Vec<char> = arguments.chars().collect();
    characters.chunks((characters.len() / 2).clamp(1, 8)).map(String::from_iter).collect()
}

/// The entry with this `index` field, which is added if it is new.
fn entry_at<'a>(entries: &'a mut Vec<Value>, index: &Value) -> &'a mut Value {
    let index = index.as_u64().unwrap_or(0);
    let found = entries.iter().rposition(|entry| entry["index"] == index);
    let position = found.unwrap_or_else(|| {
        entries.push(serde_json::json!({ "index": index }));
        entries.len() - 1
    });
    &mut entries[position]
}
