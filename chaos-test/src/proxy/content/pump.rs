//! Carries out a fault on a forwarded body.
//!
//! The pump is a task of its own, so that it reaches the fault's place in the body whether or not
//! the client is still reading.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Response, request};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tokio::sync::mpsc;

use super::source::Source;
use super::{ReplyBody, tap};
use crate::inject::Strike;
use crate::log::{Failure, FailureKind, Origin, TouchId};
use crate::plan::{Fault, FaultKind};
use crate::protocol::facts::Asked;
use crate::proxy::listener::spawn;
use crate::proxy::recorder::Ticket;
use crate::proxy::socket::Wire;

/// Changes a request so that `fault` can act on its response.
pub(in crate::proxy) fn prepare_request(_head: &mut request::Parts, _fault: &Fault) {}

pub(in crate::proxy) fn pump(
    ticket: Ticket,
    wire: &Arc<Wire>,
    asked: &Asked,
    strike: Strike,
    response: Response<Incoming>,
    origin: Origin,
) -> Response<ReplyBody> {
    let length = response.body().size_hint().exact();
    let bytes = match strike.fault.kind {
        FaultKind::TruncatedBody { bytes } if length.is_none_or(|length| length > bytes) => bytes,
        FaultKind::TruncatedBody { bytes } => {
            ticket.not_applicable(strike.touch, too_short(length.unwrap_or_default(), bytes));
            return tap(ticket, wire, asked, response, origin);
        }
        _ => {
            ticket.not_applicable(strike.touch, "it is not wired in");
            return tap(ticket, wire, asked, response, origin);
        }
    };
    ticket.respond(response.status().as_u16(), origin, Some(strike.touch));
    let (pieces, received) = mpsc::channel(1);
    response.map(|incoming| {
        let recorder = Arc::clone(ticket.recorder());
        let pump =
            Pump { source: Source::new(incoming, &recorder), pieces, ticket, touch: strike.touch };
        let busy = recorder.busy();
        spawn(&recorder, async move {
            pump.truncate(bytes).await;
            drop(busy);
        });
        Pumped { received, wire: Arc::clone(wire), cut: false }.boxed_unsync()
    })
}

fn too_short(length: u64, bytes: u64) -> String {
    format!("the body has only {length} bytes, so {bytes} would be all of it")
}

enum Piece {
    Frame(Frame<Bytes>),
    Cut,
}

struct Pump {
    source: Source,
    pieces: mpsc::Sender<Piece>,
    ticket: Ticket,
    touch: TouchId,
}

impl Pump {
    async fn send(&mut self, piece: Piece) {
        if self.pieces.send(piece).await.is_err() {
            self.ticket.note_client_left();
        }
    }

    async fn truncate(mut self, bytes: u64) {
        let mut sent = 0;
        let failure = loop {
            match self.source.frame().await.transpose() {
                Ok(Some(frame)) => match frame.data_ref() {
                    Some(data) if sent + data.len() as u64 > bytes => {
                        self.ticket.fire(self.touch);
                        if self.pieces.is_closed() {
                            self.ticket.note_client_left();
                        }
                        self.ticket.end(Some(Failure::injected(self.touch, None)));
                        let start = data.slice(..(bytes - sent) as usize);
                        self.send(Piece::Frame(Frame::data(start))).await;
                        break None;
                    }
                    data => {
                        sent += data.map_or(0, Bytes::len) as u64;
                        self.send(Piece::Frame(frame)).await;
                    }
                },
                Ok(None) => {
                    self.ticket.not_applicable(self.touch, too_short(sent, bytes));
                    return self.ticket.end(None);
                }
                Err(cause) => {
                    self.ticket.not_applicable(self.touch, "the upstream broke off first");
                    break Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None));
                }
            }
        };
        self.ticket.end(failure);
        self.send(Piece::Cut).await;
    }
}

/// The client's end of a pump.
struct Pumped {
    received: mpsc::Receiver<Piece>,
    wire: Arc<Wire>,
    cut: bool,
}

impl Body for Pumped {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.cut {
            match ready!(self.received.poll_recv(context)) {
                Some(Piece::Frame(frame)) => return Poll::Ready(Some(Ok(frame))),
                Some(Piece::Cut) => self.cut = true,
                None => return Poll::Ready(None),
            }
            self.wire.close_after_flush();
        }
        Poll::Pending
    }
}
