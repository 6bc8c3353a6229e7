//! What the model APIs have in common. Each has a file of its own for the rest.

mod anthropic;
mod edited;
mod gemini;
mod history;
pub(super) mod made_up;
mod openai_chat;
mod openai_errors;
mod openai_responses;
pub(crate) mod service;
pub(crate) mod signature;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::Bytes;
pub(crate) use edited::EditedStream;
pub(crate) use gemini::retry_delay;
use history::Turn;
pub(crate) use history::{History, Part, Speaker, Stored};
use http::{HeaderMap, Response, Uri};
use serde_json::Value;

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
/// Where Vertex counts tokens for Anthropic's models.
const VERTEX_COUNT: &str = "/count-tokens:rawPredict";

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
    fn refusal(&self, status: u16, message: &str) -> ErrorResponse {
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
    /// Each of these three gives `None` when the reply has nothing of the kind to change.
    fn cut_off(&self, reply: &mut Value, streamed: bool) -> Option<()>;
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

/// The provider of a POST. Other APIs have `/messages` and `/responses` too, so those need more.
pub(crate) fn recognise(path: &str, headers: &HeaderMap, body: Option<&Value>) -> Option<Provider> {
    let has = |key| body.is_some_and(|body| body.get(key).is_some());
    let path = path.trim_end_matches('/');
    let unread_at = |suffix| body.is_none() && path.ends_with(suffix);
    match path.rsplit(['/', ':']).next()? {
        "completions" if path.ends_with("/chat/completions") => Some(Provider::OpenAi),
        "responses" if has("model") || has("input") || unread_at("/v1/responses") => {
            Some(Provider::OpenAiResponses)
        }
        "messages" if headers.contains_key("anthropic-version") => Some(Provider::Anthropic),
        "messages" if has("model") && has("messages") => Some(Provider::Anthropic),
        "rawPredict" if path.ends_with(VERTEX_COUNT) => None,
        "rawPredict" | "streamRawPredict" if has("anthropic_version") => Some(Provider::Anthropic),
        "generateContent" | "streamGenerateContent" => Some(Provider::Gemini),
        _ => None,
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

/// Token counts, where they were reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) input: Option<u64>,
    pub(crate) output: Option<u64>,
}

impl Usage {
    /// Adds up the named counts of a usage object.
    fn read(usage: &Value, input: &[&str], output: &[&str]) -> Self {
        let sum = |keys: &[&str]| {
            keys.iter().filter_map(|key| usage[key].as_u64()).reduce(u64::saturating_add)
        };
        Self { input: sum(input), output: sum(output) }
    }

    /// A stream's counts are running totals, so the later ones win.
    pub(crate) fn updated_by(self, later: Self) -> Self {
        Self { input: later.input.or(self.input), output: later.output.or(self.output) }
    }

    pub(crate) fn total(self) -> u64 {
        self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0))
    }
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

/// The id of the stored reply whose stream a GET of the Responses API takes up.
pub(crate) fn resumed_reply<'a>(path: &'a str, query: &str) -> Option<&'a str> {
    let (_, id) = path.rsplit_once("/responses/")?;
    query.split('&').any(|pair| pair.starts_with("starting_after=")).then_some(id)
}

/// Whether a POST to this path only has a model count or embed something.
pub(crate) fn is_side_call(path: &str) -> bool {
    let names = "embeddings moderations count_tokens input_tokens countTokens embedContent batchEmbedContents";
    path.rsplit(['/', ':']).next().is_some_and(|last| names.split(' ').any(|name| name == last))
        || path.ends_with(VERTEX_COUNT)
}

/// The usual rule of thumb: four bytes make a token.
pub(crate) fn tokens_in(bytes: u64) -> u64 {
    bytes.div_ceil(4)
}

pub(crate) fn estimate_tokens(value: &Value) -> u64 {
    let mut bytes = 0;
    json::visit_strings("", value, &mut |_, line| bytes += line.len() as u64 + 1);
    tokens_in(bytes)
}

fn without_version(path: &str) -> &str {
    path.strip_prefix("/v1").unwrap_or(path)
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
