//! The server's side of an upgraded connection. It counts a WebSocket's messages, and closes it in
//! the server's place if a fault says so.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::log::{AppliedFaultId, AttemptEvent, Failure};
use crate::plan::WebSocketClose;
use crate::protocol::websocket::{MessageCounter, close_frame};
use crate::proxy::link::Endpoint;
use crate::proxy::recorder::{AttemptGuard, Busy};

pub(super) struct ServerSide<'a, S> {
    attempt: &'a mut AttemptGuard,
    /// None if nobody asks.
    counter: Option<MessageCounter>,
    fault: Option<(AppliedFaultId, WebSocketClose)>,
    /// Teardown waits to learn whether the fault fires.
    undecided: Option<Busy>,
    state: State<S>,
}

enum State<S> {
    Open(S),
    /// The server has been dropped, and the client has yet to get these bytes.
    Closed(VecDeque<u8>),
}

impl<'a, S> ServerSide<'a, S> {
    pub(super) fn new(
        server: S,
        attempt: &'a mut AttemptGuard,
        fault: Option<(AppliedFaultId, WebSocketClose)>,
    ) -> Self {
        // An exploration picks its faults by how many messages there are with none.
        let counts = fault.is_some() || attempt.recorder.plan.expect.explored;
        let counter = counts.then(MessageCounter::default);
        let undecided = fault.map(|_| attempt.recorder.busy());
        Self { attempt, counter, fault, undecided, state: State::Open(server) }
    }

    fn close_if_due(&mut self) {
        let messages = self.counter.as_ref().map_or(0, |counter| counter.messages);
        if let Some((by, close)) = self.fault.take_if(|(_, it)| messages >= it.after_messages) {
            self.attempt.fire(by);
            self.attempt.finish(Some(Failure::injected(by, None)));
            self.undecided = None;
            self.state = State::Closed(close_frame(close.code).into());
        }
    }
}

impl<S> Drop for ServerSide<'_, S> {
    fn drop(&mut self) {
        if let Some((by, _)) = self.fault {
            let cause = "the server sent fewer messages than were to be let through";
            self.attempt.not_applicable(by, cause);
        }
    }
}

impl<S: Endpoint> Endpoint for ServerSide<'_, S> {}

impl<S: Endpoint> AsyncRead for ServerSide<'_, S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, start) = (self.get_mut(), buffer.filled().len());
        this.close_if_due();
        match &mut this.state {
            State::Open(server) => ready!(Pin::new(server).poll_read(cx, buffer))?,
            State::Closed(frame) => {
                buffer
                    .put_slice(&Vec::from_iter(frame.drain(..frame.len().min(buffer.remaining()))));
                return Poll::Ready(Ok(()));
            }
        }
        if let Some(counter) = &mut this.counter {
            let limit = this.fault.map_or(u64::MAX, |(_, close)| close.after_messages);
            let kept = counter.scan(&buffer.filled()[start..], limit);
            buffer.set_filled(start + kept);
            this.attempt.report(AttemptEvent::Messages(counter.messages));
        }
        // Now, since the client may act on its last message before we are read again.
        this.close_if_due();
        Poll::Ready(Ok(()))
    }
}

/// What the client sends after the close goes nowhere.
impl<S: Endpoint> AsyncWrite for ServerSide<'_, S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        this.close_if_due();
        match &mut this.state {
            State::Open(server) => Pin::new(server).poll_write(cx, bytes),
            State::Closed(_) => Poll::Ready(Ok(bytes.len())),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.get_mut().state {
            State::Open(server) => Pin::new(server).poll_flush(cx),
            State::Closed(_) => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.get_mut().state {
            State::Open(server) => Pin::new(server).poll_shutdown(cx),
            State::Closed(_) => Poll::Ready(Ok(())),
        }
    }
}
