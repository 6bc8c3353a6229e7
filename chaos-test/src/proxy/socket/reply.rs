//! An exchange's hold on its passage, which ends with the body of its reply.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};

use super::Wire;
use super::passage::Passage;
use crate::log::{AttemptId, Moment};
use crate::proxy::content::ReplyBody;
use crate::proxy::listener::{Peer, Port};

/// The line end after a chunk, and the empty chunk that ends a body.
const CHUNKED_FRAMING: u64 = 7;

pub(in crate::proxy) struct Pass {
    wire: Arc<Wire>,
    key: u64,
    pub(in crate::proxy) began: Moment,
    /// A stream that shares its connection is one more caller.
    _peer: Option<Peer>,
}

impl Pass {
    pub(in crate::proxy) fn new(wire: &Arc<Wire>, port: &Arc<Port>) -> Self {
        let (key, began, has_company) = wire.open_passage();
        Self { wire: Arc::clone(wire), key, began, _peer: has_company.then(|| port.count_peer()) }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Passage, u64) -> T) -> Option<T> {
        let state = &mut *self.wire.state();
        let outcome = change(state.passages.get_mut(&self.key)?, state.written);
        if self.wire.is_linked() {
            state.review(&self.wire.recorder);
            state.supervisor.take().into_iter().for_each(std::task::Waker::wake);
        }
        Some(outcome)
    }

    /// Whether a fault has kept the request from the upstream.
    pub(in crate::proxy) fn is_lost(&self) -> bool {
        self.wire.is_linked() && {
            let state = self.wire.state();
            state.lost_to.or_else(|| state.passages.get(&self.key)?.lost_to).is_some()
        }
    }

    pub(in crate::proxy) fn admitted(&self, id: AttemptId) {
        if self.wire.is_linked() {
            self.wire.recorder.await_delivery(id);
        }
        let lost_to = self.wire.state().lost_to;
        self.with(|passage, _| {
            (passage.attempt, passage.lost_to) = (Some(id), lost_to.or(passage.lost_to))
        });
    }

    /// To be called as hyper is given the head.
    pub(in crate::proxy) fn replied(&self, status: StatusCode, body: &impl Body, http2: bool) {
        self.with(|passage, written| {
            passage.replied = true;
            passage.head_suffices = status.as_u16() >= 400;
            passage.suspense.opaque = status == StatusCode::SWITCHING_PROTOCOLS;
            if !http2 {
                passage.reply_start = Some(written);
                passage.framing =
                    if body.size_hint().exact().is_some() { 0 } else { CHUNKED_FRAMING };
            }
        });
    }

    fn note_first_data(&self) {
        if let Some(Some(id)) = self.with(|passage, _| passage.attempt) {
            self.wire.recorder.edit(|state| state.log.attempt_mut(id).transit.two_way = true);
        }
    }

    /// Follows a reply to its end.
    pub(in crate::proxy) fn escort(
        self,
        response: Response<ReplyBody>,
        http2: bool,
    ) -> Response<Reply> {
        self.replied(response.status(), response.body(), http2);
        let stream = http2.then_some(Stream { yielded: 0, error: None });
        response.map(|body| Reply { body, pass: Some(self), stream })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.with(|passage, _| passage.handed_over = true);
    }
}

pub(in crate::proxy) struct Reply {
    body: ReplyBody,
    pass: Option<Pass>,
    stream: Option<Stream>,
}

/// A reply on HTTP/2.
struct Stream {
    yielded: u64,
    /// A reset drops whatever is still queued, so it waits until all of that is written.
    error: Option<io::Error>,
}

impl Reply {
    /// For a head whose passage goes on without it.
    pub(in crate::proxy) fn none() -> Self {
        Self { body: ReplyBody::default(), pass: None, stream: None }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, pass, stream } = self.get_mut();
        let (Some(pass), Some(stream)) = (pass, stream) else {
            return Pin::new(body).poll_frame(context);
        };
        if stream.error.is_none() {
            match ready!(Pin::new(body).poll_frame(context)).transpose() {
                Ok(frame) => {
                    let size = frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
                    if stream.yielded == 0 && size > 0 {
                        pass.note_first_data();
                    }
                    stream.yielded += size as u64;
                    return Poll::Ready(frame.map(Ok));
                }
                Err(error) => stream.error = Some(error),
            }
        }
        let queued = pass.with(|passage, _| {
            passage.payload.1 = Some(context.waker().clone());
            passage.reply_start.is_none() || passage.payload.0 < stream.yielded
        });
        if queued == Some(true) { Poll::Pending } else { Poll::Ready(stream.error.take().map(Err)) }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
