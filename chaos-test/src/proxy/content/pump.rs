//! Carries out a fault on a forwarded body.
//!
//! The pump is a task of its own, so that it reaches the fault's place in the body whether or not
//! the client is still reading.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::ACCEPT_ENCODING;
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tokio::sync::mpsc;

use super::cut::Cut;
use super::notes::Notes;
use super::source::Source;
use super::tap::{finish, upstream_broke};
use super::{ReplyBody, tap};
use crate::inject::Strike;
use crate::log::{AppliedFaultId, Failure, Origin};
use crate::plan::{Dialect, Fault, FaultKind};
use crate::protocol::facts::RequestInfo;
use crate::protocol::sse::KEEP_ALIVE;
use crate::protocol::transform::{BodyEnd, ResponseHead, Step, Transformer};
use crate::proxy::listener::spawn;
use crate::proxy::recorder::{Busy, Ticket, Wait};
use crate::proxy::socket::Wire;

/// Changes a request so that `fault` can act on its response.
pub(in crate::proxy) fn prepare_request(headers: &mut HeaderMap, fault: &Fault) {
    if matches!(fault.kind, FaultKind::Stream(_) | FaultKind::Edit(_)) {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
}

pub(in crate::proxy) fn pump(
    ticket: Ticket,
    wire: &Arc<Wire>,
    asked: &RequestInfo,
    Strike { applied, fault, .. }: Strike,
    mut response: Response<Incoming>,
    origin: Origin,
) -> Response<ReplyBody> {
    let reply = ResponseHead {
        dialect: asked.dialect_for(&fault),
        rpc_id: &asked.rpc_request()["id"],
        status: response.status(),
        headers: response.headers(),
        length: response.body().size_hint().exact(),
    };
    let transformer = match Transformer::new(&fault, reply) {
        Ok(transformer) => transformer,
        Err(cause) => {
            ticket.not_applicable(applied, cause);
            return tap(ticket, wire, asked, response, origin);
        }
    };
    transformer.remove_stale_headers(response.headers_mut());
    ticket.respond(response.status().as_u16(), origin, Some(applied));
    let (pieces, received) = mpsc::channel(1);
    let notes = Notes::new(asked, &response, &ticket);
    response.map(|incoming| {
        let recorder = Arc::clone(ticket.recorder());
        let undecided = Some(recorder.busy());
        let is_grpc = asked.dialect == Dialect::Grpc;
        let pump = Pump { pieces, ticket, applied, notes, is_grpc, undecided, trailers: None };
        spawn(&recorder, pump.run(Source::new(incoming, &recorder), transformer));
        Pumped { received, cut: Cut::new(wire, asked), broken: false }.boxed_unsync()
    })
}

enum Piece {
    Frame(Frame<Bytes>),
    Cut,
}

struct Pump {
    pieces: mpsc::Sender<Piece>,
    ticket: Ticket,
    applied: AppliedFaultId,
    notes: Notes,
    is_grpc: bool,
    /// Teardown waits for the fault's fate.
    undecided: Option<Busy>,
    trailers: Option<HeaderMap>,
}

/// The client has gone. Dropping the ticket logs what that means.
struct ClientLeft;

impl Pump {
    async fn run(mut self, source: Source, transformer: Transformer) {
        if let Ok(ending) = self.carry(source, transformer).await {
            _ = self.stop(ending).await;
        }
    }

    async fn carry(
        &mut self,
        mut source: Source,
        mut transformer: Transformer,
    ) -> Result<BodyEnd, ClientLeft> {
        loop {
            match transformer.next_step() {
                Some(Step::Send(bytes)) => {
                    // While it is being sent something, the client is free to leave.
                    if self.undecided.is_none() {
                        self.ticket.blame_leaving_on(None);
                    }
                    self.notes.take(&bytes, &self.ticket);
                    self.send(Piece::Frame(Frame::data(bytes))).await;
                }
                Some(Step::Wait(time)) => self.hold(Wait::For(time)).await?,
                Some(Step::Pause(time)) => {
                    while_awaited(&self.pieces, tokio::time::sleep(time)).await?
                }
                Some(Step::Fired) => {
                    self.ticket.fire(self.applied);
                    self.undecided = None;
                }
                Some(Step::Failed) => {
                    if self.pieces.is_closed() {
                        self.ticket.note_client_left();
                    }
                    self.ticket.fire(self.applied);
                    self.ticket.end(Some(Failure::injected(self.applied, None)));
                    self.undecided = None;
                }
                Some(Step::NotApplicable(cause)) => self.give_up(&cause),
                Some(Step::Stop(ending)) => return Ok(ending),
                None => match self.next_frame(&mut source).await?.transpose() {
                    Ok(Some(frame)) => match frame.into_data() {
                        Ok(data) => transformer.feed(data),
                        Err(frame) => self.trailers = frame.into_trailers().ok(),
                    },
                    Ok(None) => transformer.end(),
                    Err(cause) => {
                        self.give_up("the upstream broke off first");
                        self.ticket.end(upstream_broke(cause));
                        return Ok(BodyEnd::Cut);
                    }
                },
            }
        }
    }

    async fn stop(&mut self, ending: BodyEnd) -> Result<(), ClientLeft> {
        match ending {
            BodyEnd::Finished => {
                self.notes.end(&self.ticket);
                finish(&mut self.ticket, self.is_grpc, self.trailers.as_ref());
                if let Some(trailers) = self.trailers.take() {
                    self.send(Piece::Frame(Frame::trailers(trailers))).await;
                }
            }
            BodyEnd::Corrupt => {
                self.ticket.end(upstream_broke("its body does not decompress".to_owned()));
                self.send(Piece::Cut).await;
            }
            BodyEnd::EndEarly => {}
            BodyEnd::Cut => self.send(Piece::Cut).await,
            BodyEnd::Hang => self.hold(Wait::Forever).await?,
            BodyEnd::Drip(interval) => loop {
                self.hold(Wait::StepOfForever(interval)).await?;
                // A client that has stopped reading must not stop the count of how long it waits.
                _ = self.pieces.try_send(Piece::Frame(Frame::data(Bytes::from_static(KEEP_ALIVE))));
            },
        }
        Ok(())
    }

    fn give_up(&mut self, cause: &str) {
        if self.undecided.is_some() {
            self.ticket.not_applicable(self.applied, cause);
            self.undecided = None;
        }
    }

    async fn next_frame(
        &self,
        source: &mut Source,
    ) -> Result<Option<Result<Frame<Bytes>, String>>, ClientLeft> {
        match self.undecided {
            Some(_) => Ok(source.frame().await),
            None => while_awaited(&self.pieces, source.frame()).await,
        }
    }

    async fn hold(&mut self, wait: Wait) -> Result<(), ClientLeft> {
        self.ticket.blame_leaving_on(Some(self.applied));
        while_awaited(&self.pieces, self.ticket.hold(self.applied, wait)).await
    }

    async fn send(&mut self, piece: Piece) {
        if self.pieces.send(piece).await.is_err() {
            self.ticket.note_client_left();
        }
    }
}

async fn while_awaited<T>(
    pieces: &mpsc::Sender<Piece>,
    work: impl Future<Output = T>,
) -> Result<T, ClientLeft> {
    tokio::select! { biased; () = pieces.closed() => Err(ClientLeft), done = work => Ok(done) }
}

/// The client's end of a pump.
struct Pumped {
    received: mpsc::Receiver<Piece>,
    cut: Cut,
    broken: bool,
}

impl Body for Pumped {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.broken {
            match ready!(self.received.poll_recv(context)) {
                Some(Piece::Frame(frame)) => return Poll::Ready(Some(Ok(frame))),
                Some(Piece::Cut) => self.broken = true,
                None => return Poll::Ready(None),
            }
        }
        self.cut.poll(context)
    }
}
