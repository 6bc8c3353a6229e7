//! A request's body: gathered while it is small, and hashed as it streams once it is not.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http::request;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::runtime::Handle;

use super::Recorder;
use super::clock::RealTimer;
use super::content::RequestReading;
use super::listener::spawn;
use super::recorder::Ticket;
use super::socket::{Pass, Wire};
use crate::inject::Decision;
use crate::log::{Arrival, AttemptId};
use crate::plan::Dialect;
use crate::protocol::facts::RequestInfo;

/// A body that pauses for this long may be waiting for the response, so it is sent on as it is.
const PAUSE_OF_A_STREAM: Duration = Duration::from_millis(500);
/// With a stated length, a pause is more likely a busy machine.
const PAUSE_OF_A_SIZED_BODY: Duration = Duration::from_secs(3);

/// How long the upstream has to answer one message of a stream before the virtual clock moves on.
const TIME_TO_ANSWER: Duration = Duration::from_millis(250);

pub(super) struct Upload {
    incoming: Incoming,
    size: SizeHint,
    /// Read from the client, and not yet sent on.
    gathered: VecDeque<Frame<Bytes>>,
    /// Boxed, since an upload is moved many times on its way.
    reading: Box<RequestReading>,
    recorder: Arc<Recorder>,
    entry: Entry,
    wire: Arc<Wire>,
    paused: bool,
    /// The rest may depend on the reply, or on the virtual clock.
    duplex: bool,
    hold: Option<RealTimer>,
}

/// A request that is in the log.
pub(super) struct Admitted {
    pub(super) head: request::Parts,
    pub(super) ticket: Ticket,
    pub(super) decision: Decision,
    pub(super) asked: RequestInfo,
}

enum Entry {
    Awaited(Arrival),
    /// Logged from its start, and to be amended at its end.
    Provisional(AttemptId),
    Final,
}

impl Upload {
    pub(super) fn new(
        recorder: &Arc<Recorder>,
        wire: &Arc<Wire>,
        arrival: Arrival,
        reading: Box<RequestReading>,
        incoming: Incoming,
    ) -> Self {
        let mut upload = Self {
            size: incoming.size_hint(),
            incoming,
            gathered: VecDeque::new(),
            reading,
            recorder: Arc::clone(recorder),
            entry: Entry::Awaited(arrival),
            wire: Arc::clone(wire),
            paused: false,
            duplex: false,
            hold: None,
        };
        if upload.incoming.is_end_stream() {
            upload.reading.end();
        }
        upload
    }

    /// Reads enough of the body to tell which call this is, and logs it. None if the client left
    /// or the run is over.
    pub(super) async fn admit(&mut self, pass: &Pass) -> Option<Admitted> {
        while !self.reading.has_enough()
            && let Some(frame) = self.next_unless_paused().await
        {
            match frame {
                Ok(frame) => self.gathered.push_back(frame),
                Err(_) if pass.is_lost() => break,
                Err(_) => return None,
            }
        }
        // The end of a unary gRPC call is a frame of its own.
        self.gather_one_at_hand();
        let Entry::Awaited(arrival) = std::mem::replace(&mut self.entry, Entry::Final) else {
            return None;
        };
        let (facts, asked) = self.reading.facts(&self.recorder.plan);
        let (ticket, decision) = match pass.is_lost() {
            true => (
                self.recorder.admit_unruled(arrival, facts, asked.json.as_ref())?,
                Decision::default(),
            ),
            false => self.recorder.admit(arrival, facts, asked.json.as_ref())?,
        };
        pass.admitted(ticket.id());
        let is_grpc = asked.dialect == Dialect::Grpc;
        self.duplex =
            !self.reading.has_ended() && (self.paused || is_grpc || self.wire.is_linked());
        // A call whose server speaks first is known by its path, since a failure gets no further.
        let head = if self.reading.has_ended() || is_grpc && self.paused {
            self.reading.take_head()
        } else {
            self.entry = Entry::Provisional(ticket.id());
            self.reading.copy_head()
        };
        Some(Admitted { head, ticket, decision, asked })
    }

    /// Returns whether there was a frame.
    fn gather_one_at_hand(&mut self) -> bool {
        let frame = self.poll_incoming(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Some(Ok(frame))) = frame else { return false };
        self.gathered.push_back(frame);
        true
    }

    /// Reads the rest of a body that is going nowhere. Its hash identifies the call, a close with
    /// unread bytes would turn into a reset, and a hang-up would go unseen behind them.
    pub(super) async fn discard(mut self, asked: &RequestInfo) {
        self.gathered.clear();
        let waits_for_a_reply = asked.dialect == Dialect::Grpc && asked.http2;
        while !(self.paused || waits_for_a_reply)
            && self.next_unless_paused().await.is_some_and(|frame| frame.is_ok())
        {}
    }

    /// Whether the rest of the body may not come until the reply has, or the clock has moved.
    pub(super) fn is_duplex(&self) -> bool {
        self.duplex
    }

    async fn next_unless_paused(&mut self) -> Option<Result<Frame<Bytes>, hyper::Error>> {
        let pause =
            if self.size.exact().is_some() { PAUSE_OF_A_SIZED_BODY } else { PAUSE_OF_A_STREAM };
        let mut timer = None;
        poll_fn(|context| match self.poll_incoming(context) {
            // The client has not paused: a fault has.
            Poll::Pending if self.wire.withholds_requests(Some(context)) => {
                timer = None;
                Poll::Pending
            }
            Poll::Pending => {
                let timer = timer.get_or_insert_with(|| self.recorder.clock.real_timer(pause));
                ready!(Pin::new(timer).poll(context));
                self.paused = true;
                Poll::Ready(None)
            }
            frame => frame,
        })
        .await
    }

    fn poll_incoming(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if self.reading.has_ended() {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(context)).transpose()?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            self.reading.push(data);
        }
        if frame.is_none() || self.incoming.is_end_stream() {
            self.reading.end();
            if let Entry::Provisional(id) = self.entry {
                let (facts, asked) = self.reading.facts(&self.recorder.plan);
                self.recorder.amend(id, facts, asked.json.as_ref());
            }
        }
        Poll::Ready(frame.map(Ok))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if let Some(frame) = self.gathered.pop_front() {
            return Poll::Ready(Some(Ok(frame)));
        }
        // What comes now was only overheard.
        if !self.reading.has_ended() && self.wire.is_lost() {
            return Poll::Pending;
        }
        let frame = ready!(self.poll_incoming(context));
        if self.duplex && self.recorder.clock.is_virtual() {
            let is_all_here = !self.wire.withholds_requests(None);
            self.hold = is_all_here.then(|| self.recorder.clock.real_timer(TIME_TO_ANSWER));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.gathered.is_empty() && self.reading.has_ended()
    }

    /// Only asked before the first frame.
    fn size_hint(&self) -> SizeHint {
        self.size
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        if let Entry::Awaited(arrival) = self.entry {
            // A client that sends a request and closes at once may leave before it is looked at.
            while self.gather_one_at_hand() {}
            let (facts, asked) = self.reading.facts(&self.recorder.plan);
            self.recorder.admit_aborted(arrival, facts, asked.json.as_ref());
        }
        if let Some(hold) = self.hold.take().filter(|_| Handle::try_current().is_ok()) {
            spawn(&self.recorder, hold);
        }
    }
}
