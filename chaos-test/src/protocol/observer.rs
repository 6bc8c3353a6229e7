//! Reads token counts, retry hints and errors from a response's body as it passes, unchanged.

use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

use super::classify::classify;
use super::coding::Decoder;
use super::event_role::EventRole;
use super::model::{self, OUTPUT_KEYS, Usage};
use super::sse::{self, Event, Frame, Splitter};
use super::transform::media_type;
use super::{json, mcp};
use crate::plan::{Dialect, Interim, Provider};

/// A longer body that is no event stream is not read.
const LARGEST_READ: usize = 4 * 1024 * 1024;

/// How a reply with a good status turned out to be a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    RpcError,
    ErrorEvent,
    Unfinished,
}

impl Flaw {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::RpcError => "the upstream's own JSON-RPC error",
            Self::ErrorEvent => "the upstream's own error event",
            Self::Unfinished => "the upstream's stream ended unfinished",
        }
    }
}

/// The wait that a JSON error body asks for.
pub(crate) fn body_hint(body: &[u8]) -> Option<Duration> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let in_object = |object: &Value| {
        let millis = object["retry_after_ms"].as_f64().map(|millis| millis / 1000.0);
        Duration::try_from_secs_f64(millis.or(object["retry_after"].as_f64())?).ok()
    };
    model::retry_delay(&body).or_else(|| [&body, &body["error"]].into_iter().find_map(in_object))
}

/// The tokens that one model request used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TokenCount {
    usage: Usage,
    /// The text that the model has written since it last reported its usage.
    unreported_bytes: u64,
}

impl TokenCount {
    pub(crate) fn reported(self) -> Option<u64> {
        (self.usage.input.is_some() && self.unreported_bytes == 0).then(|| self.usage.total())
    }

    /// What was reported, and a guess at the rest.
    pub(crate) fn estimated(self, prompt_tokens: u64) -> u64 {
        let reported = Usage { input: self.usage.input.or(Some(prompt_tokens)), ..self.usage };
        reported.total().saturating_add(model::tokens_in(self.unreported_bytes))
    }

    fn add(&mut self, provider: Provider, json: &Value) {
        let usage = model::api(provider).usage(json);
        self.usage = self.usage.updated_by(usage);
        if usage.output.is_some() {
            self.unreported_bytes = 0;
        } else if !json["type"].as_str().is_some_and(|kind| kind.ends_with(".done")) {
            // A `.done` event of the Responses API only repeats what has come.
            json::visit_strings("", json, &mut |key, text| {
                self.unreported_bytes +=
                    if OUTPUT_KEYS.contains(&key) { text.len() as u64 } else { 0 };
            });
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Observations {
    pub(crate) tokens: TokenCount,
    pub(crate) last_event_id: Option<String>,
    pub(crate) hint: Option<Duration>,
    pub(crate) flaw: Option<Flaw>,
    pub(crate) interim: Option<Interim>,
    /// A hash of all that a model has written.
    pub(crate) said: Option<u64>,
    pub(crate) tool_calls: usize,
    /// A model stopped at the token limit.
    pub(crate) is_cut_off: bool,
    /// The tools that an MCP listing marks so.
    pub(crate) read_only_tools: Vec<String>,
    pub(crate) idempotent_tools: Vec<String>,
}

pub(crate) struct ResponseObserver {
    dialect: Dialect,
    completed: bool,
    /// The last message was an MCP server's own request.
    has_asked: bool,
    is_error: bool,
    decoder: Decoder,
    reader: BodyReader,
    said: DefaultHasher,
    pub(crate) observations: Observations,
}

enum BodyReader {
    Events(Splitter),
    Whole(Vec<u8>),
    Done,
}

impl ResponseObserver {
    /// `None` if there is nothing to read from such a response.
    pub(crate) fn new(dialect: Dialect, status: u16, headers: &HeaderMap) -> Option<Self> {
        let (media_type, is_error) = (media_type(headers), status >= 400);
        let is_read_whole = matches!(dialect, Dialect::Model(_))
            || (is_error || dialect == Dialect::Mcp) && media_type.ends_with("json");
        let reader = match &*media_type {
            sse::MEDIA_TYPE => BodyReader::Events(Splitter::default()),
            _ if is_read_whole => BodyReader::Whole(Vec::new()),
            _ => return None,
        };
        let is_mcp_stream = dialect == Dialect::Mcp && matches!(reader, BodyReader::Events(_));
        let interim = is_mcp_stream.then_some(Interim::NoResponse);
        let observations = Observations { interim, ..Observations::default() };
        let decoder = Decoder::of(headers)?;
        let said = DefaultHasher::new();
        let (completed, has_asked) = (false, false);
        Some(Self { dialect, completed, has_asked, is_error, decoder, reader, said, observations })
    }

    /// Whether a model's or an MCP server's answer is unfinished, and it is the server's turn.
    pub(crate) fn is_owed_more(&self) -> bool {
        matches!(self.dialect, Dialect::Model(_) | Dialect::Mcp)
            && !matches!(self.reader, BodyReader::Done)
            && !(self.completed || self.has_asked || self.observations.flaw.is_some())
    }

    pub(crate) fn feed(&mut self, chunk: &Bytes) {
        if !matches!(self.reader, BodyReader::Done) {
            self.decoder.feed(chunk.clone());
        }
        loop {
            let piece = match self.decoder.next_piece() {
                Ok(None) => return,
                piece => piece.ok().flatten(),
            };
            match (&mut self.reader, piece) {
                (BodyReader::Events(splitter), Some(piece)) => {
                    for frame in splitter.push(&piece) {
                        if let Frame::Event(event) = frame {
                            self.event(event);
                        }
                    }
                }
                (BodyReader::Whole(body), Some(piece))
                    if body.len() + piece.len() <= LARGEST_READ =>
                {
                    body.extend_from_slice(&piece);
                }
                _ => {
                    self.reader = BodyReader::Done;
                    return;
                }
            }
        }
    }

    fn event(&mut self, event: Event) {
        if matches!(self.dialect, Dialect::Model(_) | Dialect::Mcp) {
            let json = event.json();
            self.message(&json);
            if mcp::is_message(&json) {
                self.has_asked = json["method"].is_string() && mcp::is_id(&json["id"]);
            }
            // A stream of the Responses API is taken up again by its reply's id.
            if let Some(id) = json["response"]["id"].as_str() {
                self.observations.last_event_id.get_or_insert_with(|| id.to_owned());
            }
            match classify(self.dialect, &event, &json) {
                EventRole::Fails => self.observations.flaw = Some(Flaw::ErrorEvent),
                role => self.completed |= role.is_final() || event.oversized,
            }
            self.observations.interim.take_if(|it| self.completed && *it == Interim::NoResponse);
        }
        if event.id.is_some() {
            self.observations.last_event_id = event.id;
        }
    }

    /// Reads a model's or an MCP server's JSON, from one event or from a whole body.
    fn message(&mut self, json: &Value) {
        if let Dialect::Model(provider) = self.dialect {
            self.observations.tokens.add(provider, json);
            self.observations.tool_calls += model::api(provider).count_calls(json);
            self.observations.is_cut_off |= model::api(provider).is_cut_off(json);
            model::visit_output(json, &mut |text| self.said.write(text.as_bytes()));
            self.observations.said = Some(self.said.finish());
        } else if mcp::requires_input(json) {
            self.observations.interim = Some(Interim::InputRequired);
        } else if let Some(tools) = json["result"]["tools"].as_array() {
            let marked = |hint| {
                let marked = tools.iter().filter(move |tool| tool["annotations"][hint] == true);
                marked.map(|tool| json::text(&tool["name"]).to_owned())
            };
            self.observations.read_only_tools.extend(marked("readOnlyHint"));
            self.observations.idempotent_tools.extend(marked("idempotentHint"));
        } else if mcp::is_response(json) && !json["error"].is_null() {
            self.observations.flaw = Some(Flaw::RpcError);
        }
    }

    /// Takes the body as over, whether or not it was whole.
    pub(crate) fn end(&mut self) {
        match std::mem::replace(&mut self.reader, BodyReader::Done) {
            BodyReader::Events(_)
                if matches!(self.dialect, Dialect::Model(_)) && !self.completed =>
            {
                self.observations.flaw.get_or_insert(Flaw::Unfinished);
            }
            BodyReader::Whole(body) if self.is_error => self.observations.hint = body_hint(&body),
            BodyReader::Whole(body) => {
                self.message(&serde_json::from_slice(&body).unwrap_or_default())
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use http::header::CONTENT_TYPE;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::plan::millis;
    use crate::protocol::testing::{chunk_sizes, chunked, completion, seeded};

    fn tokens(provider: Provider, media_type: &str, chunks: &[&[u8]]) -> TokenCount {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, media_type.parse().unwrap())]);
        let mut observer = ResponseObserver::new(Dialect::Model(provider), 200, &headers).unwrap();
        for chunk in chunks {
            observer.feed(&Bytes::copy_from_slice(chunk));
        }
        observer.end();
        observer.observations.tokens
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn usage_is_read_in_any_chunking(provider in select(&Provider::ALL[..]), sizes in chunk_sizes()) {
            let reply = model::api(provider).reply(&completion("a b", &["pay"]));
            let stream = model::api(provider).stream(&reply);
            for (media_type, body) in [("application/json", reply.to_string()), (sse::MEDIA_TYPE, stream)] {
                let chunks = chunked(body.as_bytes(), &sizes);
                prop_assert_eq!(tokens(provider, media_type, &chunks).reported(), Some(16));
            }
        }
    }

    #[test]
    fn a_stream_that_breaks_off_is_estimated_from_what_came() {
        for (provider, prompt) in Provider::ALL.into_iter().zip([100, 100, 11, 100]) {
            let api = model::api(provider);
            let stream = api.stream(&api.reply(&completion("one two six STOP", &[])));
            let start = &stream.as_bytes()[..stream.find("STOP").unwrap()];
            let tokens = tokens(provider, sse::MEDIA_TYPE, &[start]);
            assert_eq!((tokens.reported(), tokens.estimated(100)), (None, prompt + 3));
        }
    }

    #[test]
    fn a_hint_is_a_number_that_can_be_a_wait() {
        for (body, expected) in [
            (r#"{"retry_after":1.5}"#, Some(millis(1500))),
            (r#"{"error":{"retry_after_ms":250}}"#, Some(millis(250))),
            (r#"{"retry_after":-1}"#, None),
            (r#"{"retry_after":1e300}"#, None),
            ("retry_after", None),
        ] {
            assert_eq!(body_hint(body.as_bytes()), expected, "{body}");
        }
    }
}
