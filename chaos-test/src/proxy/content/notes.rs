use bytes::Bytes;
use http::Response;

use super::exact_hint;
use crate::log::Token;
use crate::protocol::facts::RequestInfo;
use crate::protocol::observer::{Observations, ResponseObserver};
use crate::protocol::sse;
use crate::protocol::transform::media_type;
use crate::proxy::recorder::Ticket;

/// Logs what a reply's body tells, as it passes: the client may leave at any point.
pub(super) struct Notes {
    tap: Option<Box<ResponseObserver>>,
    logged: Observations,
    prompt_tokens: u64,
}

impl Notes {
    pub(super) fn new<B>(asked: &RequestInfo, response: &Response<B>, ticket: &Ticket) -> Self {
        if media_type(response.headers()) == sse::MEDIA_TYPE {
            ticket.update(|attempt| attempt.streamed = true);
        }
        let tap =
            ResponseObserver::new(asked.dialect, response.status().as_u16(), response.headers());
        Self {
            tap: tap.map(Box::new),
            logged: Observations::default(),
            prompt_tokens: asked.prompt_tokens,
        }
    }

    pub(super) fn take(&mut self, chunk: &Bytes, ticket: &Ticket) {
        self.learn(ticket, |tap| tap.feed(chunk));
    }

    pub(super) fn end(&mut self, ticket: &Ticket) {
        self.learn(ticket, ResponseObserver::end);
    }

    fn learn(&mut self, ticket: &Ticket, read: impl FnOnce(&mut ResponseObserver)) {
        let Some(tap) = &mut self.tap else { return };
        read(tap);
        if tap.observations == self.logged {
            return;
        }
        self.logged = tap.observations.clone();
        let Observations { tokens, last_event_id, hint, flaw } = &self.logged;
        ticket.update(|attempt| {
            attempt.tokens = tokens.reported();
            attempt.flaw = *flaw;
            attempt.request.content.estimated_tokens = tokens.estimated(self.prompt_tokens);
            attempt.last_event_id = last_event_id.as_ref().map(|id| Token::of(id.as_bytes()));
            if let Some(failure) = attempt.ending.as_mut().and_then(|end| end.failure.as_mut()) {
                failure.hint = failure.hint.or(hint.map(exact_hint));
            }
        });
    }
}
