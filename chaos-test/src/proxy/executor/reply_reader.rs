//! Logs what a reply's body tells as it passes, since the client may leave at any point.

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use serde_json::Value;

use crate::log::{AttemptEvent, Log, Reach, ReplyFacts, Token, ToolHints};
use crate::plan::Dialect;
use crate::protocol::facts::RequestInfo;
use crate::protocol::observer::{Flaw, Observations, ResponseObserver};
use crate::protocol::sse;
use crate::protocol::transform::media_type;
use crate::proxy::backend::BackendBody;
use crate::proxy::clock::ClockGuard;
use crate::proxy::recorder::AttemptGuard;
use crate::tolerances::OWED_SHARE_OF_TIMEOUT;

pub(super) struct ReplyReader {
    /// With what was last logged. None if such a reply has nothing to tell.
    observer: Option<Box<(ResponseObserver, Observations)>>,
    prompt_tokens: u64,
    /// The request is one whose answer has an end, which a subscription's has not.
    awaits_an_end: bool,
    /// The body's first bytes have yet to show whether it is JSON.
    may_be_json: bool,
    /// A JSON-RPC error in it would be the upstream's own, and about all of the request.
    pub(super) may_refuse: bool,
}

impl ReplyReader {
    pub(super) fn new<B>(
        info: &RequestInfo,
        response: &Response<B>,
        attempt: &AttemptGuard,
    ) -> Self {
        // An exploration picks its faults by what the replies are with no fault.
        let (media_type, is_explored) =
            (media_type(response.headers()), attempt.recorder.plan.expect.explored);
        if media_type == sse::MEDIA_TYPE {
            attempt.report(AttemptEvent::Streamed);
        } else if is_explored && media_type.ends_with("json") {
            attempt.report(AttemptEvent::JsonBody);
        }
        // Many a server sends JSON as plain text, or with no type.
        let may_be_json = is_explored && matches!(&*media_type, "" | "text/plain" | "text/html");
        let observer =
            ResponseObserver::new(info.dialect, response.status().as_u16(), response.headers());
        let observer = observer.map(|observer| Box::new((observer, Observations::default())));
        let awaits_a_result = |log: &Log| log.attempt(attempt.id).request.awaits_rpc_result();
        let awaits_an_end = attempt.recorder.clock.is_virtual()
            && (matches!(info.dialect, Dialect::Model(_))
                || attempt.recorder.read(awaits_a_result));
        Self {
            observer,
            awaits_an_end,
            prompt_tokens: info.prompt_tokens,
            may_be_json,
            may_refuse: info.json.as_ref().is_some_and(Value::is_object),
        }
    }

    /// Holds the virtual clock if the upstream owes the rest of an answer, however slow it is. The
    /// limit lets a client's timeout still end an upstream that has stalled for good.
    pub(super) fn hold_while_owed(&self, attempt: &AttemptGuard) -> Option<ClockGuard> {
        let is_owed = self.observer.as_deref().is_some_and(|(it, _)| it.is_owed_more());
        let recorder = &attempt.recorder;
        (is_owed && self.awaits_an_end)
            .then(|| recorder.clock.hold_at_most(recorder.plan.timeout / OWED_SHARE_OF_TIMEOUT))
    }

    /// Reads the body's next chunk, or else its end.
    pub(super) fn read(&mut self, chunk: Option<&Bytes>, attempt: &AttemptGuard) {
        if let Some(first) = chunk.and_then(|chunk| chunk.trim_ascii_start().first())
            && std::mem::take(&mut self.may_be_json)
            && b"{[".contains(first)
        {
            attempt.report(AttemptEvent::JsonBody);
        }
        let Some((observer, logged)) = self.observer.as_deref_mut() else { return };
        match chunk {
            Some(chunk) => observer.feed(chunk),
            None => observer.end(),
        }
        if observer.observations != *logged {
            *logged = observer.observations.clone();
            if self.may_refuse && logged.flaw == Some(Flaw::RpcError) {
                attempt.report(AttemptEvent::Reached(Reach::Refused));
            }
            attempt.report(AttemptEvent::ReplyRead(ReplyFacts {
                tokens: logged.tokens.reported(),
                estimated_tokens: logged.tokens.estimated(self.prompt_tokens),
                last_event_id: logged.last_event_id.as_ref().map(|id| Token::of(id.as_bytes())),
                hint: logged.hint,
                flaw: logged.flaw.map(Flaw::words),
                interim: logged.interim,
                said: logged.said.map(Token::of),
                tool_calls: logged.tool_calls,
                is_cut_off: logged.is_cut_off,
                tool_hints: ToolHints {
                    read_only: logged.read_only_tools.clone(),
                    idempotent: logged.idempotent_tools.clone(),
                },
            }));
        }
    }

    /// Lets the back end finish a reply that the client will never see.
    pub(super) async fn read_all(mut self, mut body: BackendBody, attempt: &AttemptGuard) {
        loop {
            let _hold = self.hold_while_owed(attempt);
            let Some(Ok(frame)) = body.frame().await else { break };
            if let Some(chunk) = frame.data_ref() {
                self.read(Some(chunk), attempt);
            }
        }
        self.read(None, attempt);
    }
}
