//! Tells a connection's state what becomes of one request, up to the end of its reply's body.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};

use super::request_state::RequestState;
use super::state::SharedState;
use crate::log::{AttemptEvent, AttemptId, Moment};
use crate::proxy::executor::ReplyBody;
use crate::proxy::peers::{Peer, Peers};
use crate::proxy::transcript::MessageCopy;

/// The line end after a chunk, and the empty chunk that ends a body.
const CHUNKED_FRAMING: u64 = 7;

/// Dropping it says that hyper has all of the reply that there will be.
pub(super) struct RequestGuard {
    state: SharedState,
    key: u64,
    http2: bool,
    /// A stream that shares its connection is one more caller.
    _peer: Option<Peer>,
}

impl RequestGuard {
    /// Also gives the moment at which the client began the request.
    pub(super) fn new(state: &SharedState, peers: &Peers, http2: bool) -> (Self, Moment) {
        let (key, began, has_company) = state.lock().open_request();
        (Self { state: state.clone(), key, http2, _peer: has_company.then(|| peers.join()) }, began)
    }

    /// `change` also gets the connection's offset. None if the request is no longer followed.
    fn change<T>(&self, change: impl FnOnce(&mut RequestState, u64) -> T) -> Option<T> {
        let state = &mut *self.state.lock();
        let outcome = change(state.requests.get_mut(&self.key)?, state.written);
        state.request_changed();
        Some(outcome)
    }

    /// Whether a fault has kept the request from the upstream.
    pub(super) fn is_lost(&self) -> bool {
        let state = self.state.lock();
        state.lost_to.or_else(|| state.requests.get(&self.key)?.lost_to).is_some()
    }

    pub(super) fn admitted(&self, id: AttemptId) {
        let state = &mut *self.state.lock();
        if state.is_faulted() {
            state.recorder.lock().report(id, AttemptEvent::ConnectionFaulted);
        }
        if let Some(request) = state.requests.get_mut(&self.key) {
            (request.attempt, request.lost_to) = (Some(id), state.lost_to.or(request.lost_to));
        }
        state.request_changed();
    }

    /// To be called as hyper is given the head.
    pub(super) fn replied(&self, status: StatusCode, body: &impl Body) {
        self.change(|request, written| {
            request.status = Some(status);
            if !self.http2 {
                request.reply_start = Some(written);
                request.framing = body.size_hint().exact().map_or(CHUNKED_FRAMING, |_| 0);
            }
        });
    }

    /// Follows a reply to its end.
    pub(super) fn follow(
        self,
        response: Response<ReplyBody>,
        copy: Option<MessageCopy>,
    ) -> Response<Reply> {
        self.replied(response.status(), response.body());
        response.map(|body| Reply { body, guard: Some(self), copy, yielded: 0, error: None })
    }

    fn note_first_data(&self) {
        let state = self.state.lock();
        if let Some(request) = state.requests.get(&self.key) {
            request.report(&state.recorder, AttemptEvent::TwoWay(true));
        }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.change(|request, _| request.handed_over = true);
    }
}

/// The body that hyper sends. The default is empty, for a head whose request goes on without it.
#[derive(Default)]
pub(super) struct Reply {
    body: ReplyBody,
    guard: Option<RequestGuard>,
    copy: Option<MessageCopy>,
    yielded: u64,
    /// It would make hyper drop what is still queued, so it waits until all of that is written.
    error: Option<io::Error>,
}

impl Body for Reply {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, guard: Some(guard), copy, yielded, error } = self.get_mut() else {
            return Poll::Ready(None);
        };
        if error.is_none() {
            match ready!(Pin::new(body).poll_frame(cx)).transpose() {
                Ok(frame) => {
                    let data = frame.as_ref().and_then(Frame::data_ref);
                    if let Some((copy, data)) = copy.as_ref().zip(data) {
                        copy.append(data);
                    }
                    let size = data.map_or(0, Bytes::len);
                    if guard.http2 && *yielded == 0 && size > 0 {
                        guard.note_first_data();
                    }
                    *yielded += size as u64;
                    return Poll::Ready(frame.map(Ok));
                }
                Err(broken) => *error = Some(broken),
            }
        }
        if !guard.http2 {
            guard.state.lock().close_after_flush = true;
            return Poll::Pending;
        }
        let is_queued = guard.change(|request, _| {
            request.body = Some(cx.waker().clone());
            request.reply_start.is_none() || request.payload < *yielded
        });
        if is_queued == Some(true) { Poll::Pending } else { Poll::Ready(error.take().map(Err)) }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
