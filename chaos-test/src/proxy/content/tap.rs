//! A reply that no fault touches: it passes as it comes, and its end is logged.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::source::Source;
use super::{ReplyBody, hint};
use crate::log::{Failure, FailureKind, Origin};
use crate::protocol::facts::Asked;
use crate::proxy::recorder::Ticket;
use crate::proxy::socket::Wire;

struct Tap {
    source: Source,
    ticket: Ticket,
    wire: Arc<Wire>,
    broken: bool,
}

pub(in crate::proxy) fn tap(
    mut ticket: Ticket,
    wire: &Arc<Wire>,
    _asked: &Asked,
    response: Response<Incoming>,
    origin: Origin,
) -> Response<ReplyBody> {
    let status = response.status().as_u16();
    ticket.respond(status, origin, None);
    if status >= 400 {
        let hint = hint(response.headers(), None, SystemTime::now());
        ticket.end(Some(Failure::of_upstream(FailureKind::UpstreamError, hint)));
    } else if response.body().is_end_stream() {
        ticket.end(None);
    }
    response.map(|incoming| {
        let source = Source::new(incoming, ticket.recorder());
        Tap { source, ticket, wire: Arc::clone(wire), broken: false }.boxed_unsync()
    })
}

/// Lets the upstream finish a reply that the client will never see.
pub(in crate::proxy) async fn swallow(
    ticket: &Ticket,
    _asked: &Asked,
    response: Response<Incoming>,
) {
    let mut source = Source::new(response.into_body(), ticket.recorder());
    while source.frame().await.is_some_and(|frame| frame.is_ok()) {}
}

impl Body for Tap {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.broken {
            return Poll::Pending;
        }
        match ready!(Pin::new(&mut self.source).poll_frame(context)).transpose() {
            Ok(frame) => {
                if frame.as_ref().is_none_or(Frame::is_trailers) || self.source.is_end_stream() {
                    self.ticket.end(None);
                }
                Poll::Ready(frame.map(Ok))
            }
            Err(cause) => {
                self.ticket
                    .end(Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None)));
                self.wire.close_after_flush();
                self.broken = true;
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
