//! What can be learned from a response's body as it passes. Nothing here holds it back.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

use super::coding::Decoder;
use super::mcp;
use super::model::{self, ModelApi, Usage};
use super::progress::Meaning;
use super::sse::{self, Event, Frame, Splitter};
use super::transform::media_type;
use crate::plan::Dialect;

/// A longer body that is no event stream is not read.
const LARGEST_READ: usize = 4 * 1024 * 1024;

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
pub(crate) struct Spending {
    usage: Usage,
    /// The text that the model has written since it last reported its usage.
    unreported_bytes: u64,
}

impl Spending {
    pub(crate) fn reported(self) -> Option<u64> {
        (self.usage.input.is_some() && self.unreported_bytes == 0).then(|| self.usage.total())
    }

    /// What was reported, and a guess at the rest.
    pub(crate) fn estimated(self, prompt_tokens: u64) -> u64 {
        let reported = Usage { input: self.usage.input.or(Some(prompt_tokens)), ..self.usage };
        reported.total().saturating_add(model::tokens_in(self.unreported_bytes))
    }

    fn add(&mut self, api: &dyn ModelApi, json: &Value) {
        let usage = api.usage(json);
        self.usage = self.usage.then(usage);
        if usage.output.is_some() {
            self.unreported_bytes = 0;
        } else if !json["type"].as_str().is_some_and(|kind| kind.ends_with(".done")) {
            // A `.done` event of the Responses API only repeats what has come.
            self.unreported_bytes += written_bytes(json, false);
        }
    }
}

fn written_bytes(json: &Value, is_output: bool) -> u64 {
    const OUTPUT: [&str; 7] =
        ["content", "text", "delta", "arguments", "partial_json", "refusal", "thinking"];
    match json {
        Value::String(text) if is_output => text.len() as u64,
        Value::Array(items) => items.iter().map(|item| written_bytes(item, is_output)).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| written_bytes(field, OUTPUT.contains(&&**key))).sum()
        }
        _ => 0,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Learned {
    pub(crate) spending: Spending,
    pub(crate) last_event_id: Option<String>,
    pub(crate) hint: Option<Duration>,
    /// How a reply with a good status turned out to be a failure.
    pub(crate) flaw: Option<&'static str>,
}

pub(crate) struct Tap {
    dialect: Dialect,
    completed: bool,
    api: Option<&'static dyn ModelApi>,
    is_error: bool,
    decoder: Decoder,
    reading: Reading,
    learned: Learned,
}

enum Reading {
    Events(Splitter),
    Whole(Vec<u8>),
    Nothing,
}

impl Tap {
    /// `None` if such a response has nothing to tell.
    pub(crate) fn new(dialect: Dialect, status: u16, headers: &HeaderMap) -> Option<Self> {
        let api =
            if let Dialect::Model(provider) = dialect { Some(model::api(provider)) } else { None };
        let (media_type, is_error) = (media_type(headers), status >= 400);
        let reading = match &*media_type {
            sse::MEDIA_TYPE => Reading::Events(Splitter::default()),
            _ if api.is_some()
                || (is_error || dialect == Dialect::Mcp) && media_type.ends_with("json") =>
            {
                Reading::Whole(Vec::new())
            }
            _ => return None,
        };
        Some(Self {
            dialect,
            completed: false,
            api,
            is_error,
            decoder: Decoder::of(headers)?,
            reading,
            learned: Learned::default(),
        })
    }

    pub(crate) fn feed(&mut self, chunk: &Bytes) {
        if !matches!(self.reading, Reading::Nothing) {
            self.decoder.feed(chunk.clone());
        }
        loop {
            let piece = match self.decoder.next_piece() {
                Ok(None) => return,
                piece => piece.ok().flatten(),
            };
            match (&mut self.reading, piece) {
                (Reading::Events(splitter), Some(piece)) => {
                    for frame in splitter.push(&piece) {
                        if let Frame::Event(event) = frame {
                            self.event(event);
                        }
                    }
                }
                (Reading::Whole(body), Some(piece)) if body.len() + piece.len() <= LARGEST_READ => {
                    body.extend_from_slice(&piece);
                }
                _ => return self.reading = Reading::Nothing,
            }
        }
    }

    fn event(&mut self, event: Event) {
        if let Some(api) = self.api {
            let json = event.json();
            self.learned.spending.add(api, &json);
            match Meaning::of(self.dialect, &event, &json) {
                Meaning::Fails => self.learned.flaw = Some("the upstream's own error event"),
                meaning => {
                    self.completed |=
                        meaning.completes() || meaning == Meaning::Terminator || event.oversized
                }
            }
        } else if self.dialect == Dialect::Mcp {
            self.note_rpc_error(&event.json());
        }
        if event.id.is_some() {
            self.learned.last_event_id = event.id;
        }
    }

    fn note_rpc_error(&mut self, message: &Value) {
        if mcp::is_response(message) && !message["error"].is_null() {
            self.learned.flaw = Some("the upstream's own JSON-RPC error");
        }
    }

    /// Takes the body as over, whether or not it was whole.
    pub(crate) fn end(&mut self) {
        if matches!(self.reading, Reading::Events(_)) && self.api.is_some() && !self.completed {
            self.learned.flaw.get_or_insert("the upstream's stream ended unfinished");
        }
        let Reading::Whole(body) = std::mem::replace(&mut self.reading, Reading::Nothing) else {
            return;
        };
        match self.api {
            _ if self.is_error => self.learned.hint = body_hint(&body),
            Some(api) => {
                self.learned.spending.add(api, &serde_json::from_slice(&body).unwrap_or_default())
            }
            None => self.note_rpc_error(&serde_json::from_slice(&body).unwrap_or_default()),
        }
    }

    pub(crate) fn learned(&self) -> &Learned {
        &self.learned
    }
}

#[cfg(test)]
mod tests {
    use http::header::CONTENT_TYPE;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::plan::{Provider, millis};
    use crate::protocol::testing::{chunk_sizes, chunked, draft, seeded};

    fn spending(provider: Provider, media_type: &str, chunks: &[&[u8]]) -> Spending {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, media_type.parse().unwrap())]);
        let mut tap = Tap::new(Dialect::Model(provider), 200, &headers).unwrap();
        chunks.iter().for_each(|chunk| tap.feed(&Bytes::copy_from_slice(chunk)));
        tap.end();
        tap.learned().spending
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn usage_is_read_in_any_chunking(provider in select(&Provider::ALL[..]), sizes in chunk_sizes()) {
            let reply = model::api(provider).reply(&draft("a b", &["pay"]));
            let stream = model::api(provider).stream(&reply);
            for (media_type, body) in [("application/json", reply.to_string()), (sse::MEDIA_TYPE, stream)] {
                let chunks = chunked(body.as_bytes(), &sizes);
                prop_assert_eq!(spending(provider, media_type, &chunks).reported(), Some(16));
            }
        }
    }

    #[test]
    fn a_stream_that_breaks_off_is_estimated_from_what_came() {
        for (provider, prompt) in Provider::ALL.into_iter().zip([100, 100, 11, 100]) {
            let api = model::api(provider);
            let stream = api.stream(&api.reply(&draft("one two six STOP", &[])));
            let start = &stream.as_bytes()[..stream.find("STOP").unwrap()];
            let spending = spending(provider, sse::MEDIA_TYPE, &[start]);
            assert_eq!((spending.reported(), spending.estimated(100)), (None, prompt + 3));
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
