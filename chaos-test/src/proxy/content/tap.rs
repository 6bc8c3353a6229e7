//! A reply that no fault touches: it passes as it comes, and its end is logged.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::cut::Cut;
use super::notes::Notes;
use super::source::Source;
use super::{ReplyBody, hint};
use crate::log::{Failure, FailureKind, Origin, Reach};
use crate::plan::Dialect;
use crate::protocol::facts::RequestInfo;
use crate::protocol::grpc;
use crate::proxy::recorder::Ticket;
use crate::proxy::socket::Wire;

struct Tap {
    source: Source,
    ticket: Ticket,
    notes: Notes,
    is_grpc: bool,
    cut: Cut,
    broken: bool,
    waiting: bool,
}

pub(in crate::proxy) fn tap(
    mut ticket: Ticket,
    wire: &Arc<Wire>,
    asked: &RequestInfo,
    response: Response<Incoming>,
    origin: Origin,
) -> Response<ReplyBody> {
    let status = response.status().as_u16();
    let is_grpc = asked.dialect == Dialect::Grpc;
    ticket.respond(status, origin, None);
    if status >= 400 {
        ticket.end(Some(upstream_error(response.headers())));
    } else if response.body().is_end_stream()
        || is_grpc && grpc::status(response.headers()).is_some()
    {
        finish(&mut ticket, is_grpc, Some(response.headers()));
    }
    let (notes, cut) = (Notes::new(asked, &response, &ticket), Cut::new(wire, asked));
    response.map(|incoming| {
        let source = Source::new(incoming, ticket.recorder());
        Tap { source, ticket, notes, is_grpc, cut, broken: false, waiting: false }.boxed_unsync()
    })
}

fn upstream_error(fields: &HeaderMap) -> Failure {
    Failure::of_upstream(FailureKind::UpstreamError, hint(fields, None, SystemTime::now()))
}

pub(super) fn upstream_broke(cause: String) -> Option<Failure> {
    Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None))
}

/// Ends an attempt whose reply came whole. A gRPC call is judged by its `last_fields`.
pub(super) fn finish(ticket: &mut Ticket, is_grpc: bool, last_fields: Option<&HeaderMap>) {
    if !is_grpc {
        return ticket.end(None);
    }
    let Some((fields, code)) = last_fields.and_then(|fields| Some((fields, grpc::status(fields)?)))
    else {
        return ticket.end(upstream_broke("the call ended without a grpc-status".to_owned()));
    };
    ticket.update(|attempt| {
        attempt.grpc_status = Some(code);
        if code != 0 {
            attempt.reach = Reach::Refused;
        }
    });
    ticket.end((code != 0).then(|| upstream_error(fields)));
}

/// Lets the upstream finish a reply that the client will never see.
pub(in crate::proxy) async fn swallow(
    ticket: &Ticket,
    asked: &RequestInfo,
    response: Response<Incoming>,
) {
    let mut notes = Notes::new(asked, &response, ticket);
    let mut source = Source::new(response.into_body(), ticket.recorder());
    while let Some(Ok(frame)) = source.frame().await {
        frame.data_ref().inspect(|data| notes.take(data, ticket));
    }
    notes.end(ticket);
}

impl Body for Tap {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { source, ticket, notes, is_grpc, cut, broken, waiting } = self.get_mut();
        if *broken {
            return cut.poll(context);
        }
        let polled = Pin::new(&mut *source).poll_frame(context);
        let waits = polled.is_pending() && source.size_hint().exact().is_some();
        if std::mem::replace(waiting, waits) != waits {
            let since = waits.then(|| ticket.recorder().clock.elapsed());
            ticket.update(|attempt| attempt.upstream_silent_since = since);
        }
        match ready!(polled).transpose() {
            Ok(frame) => {
                frame.as_ref().and_then(Frame::data_ref).inspect(|data| notes.take(data, ticket));
                if frame.as_ref().is_none_or(Frame::is_trailers) || source.is_end_stream() {
                    notes.end(ticket);
                    finish(ticket, *is_grpc, frame.as_ref().and_then(Frame::trailers_ref));
                }
                Poll::Ready(frame.map(Ok))
            }
            Err(cause) => {
                ticket.end(upstream_broke(cause));
                *broken = true;
                cut.poll(context)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        !self.broken && self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
