//! A request's body: gathered while it is small, and hashed as it streams once it is not.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::Recorder;
use super::content::RequestReading;
use super::recorder::Ticket;
use crate::inject::Decision;
use crate::log::{Arrival, AttemptId};
use crate::protocol::facts::Asked;

/// A body that pauses for this long may be waiting for the response, so it is sent on as it is.
const PAUSE_OF_A_STREAM: Duration = Duration::from_millis(500);
/// With a stated length, a pause is more likely a busy machine.
const PAUSE_OF_A_SIZED_BODY: Duration = Duration::from_secs(3);

pub(super) struct Upload {
    incoming: Incoming,
    size: SizeHint,
    /// Read from the client, and not yet sent on.
    gathered: VecDeque<Frame<Bytes>>,
    reading: RequestReading,
    recorder: Arc<Recorder>,
    entry: Entry,
    paused: bool,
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
        arrival: Arrival,
        reading: RequestReading,
        incoming: Incoming,
    ) -> Self {
        let mut upload = Self {
            size: incoming.size_hint(),
            incoming,
            gathered: VecDeque::new(),
            reading,
            recorder: Arc::clone(recorder),
            entry: Entry::Awaited(arrival),
            paused: false,
        };
        if upload.incoming.is_end_stream() {
            upload.reading.end();
        }
        upload
    }

    /// Reads enough of the body to tell which call this is, and logs it. None if the client left
    /// or the run is over.
    pub(super) async fn admit(&mut self) -> Option<(Ticket, Decision, Asked)> {
        while !self.reading.has_enough()
            && let Some(frame) = self.next_unless_paused().await
        {
            self.gathered.push_back(frame.ok()?);
        }
        let Entry::Awaited(arrival) = std::mem::replace(&mut self.entry, Entry::Final) else {
            return None;
        };
        let (facts, asked) = self.reading.facts(&self.recorder.plan);
        let (ticket, decision) = self.recorder.admit(arrival, facts, asked.json.as_ref())?;
        if !self.reading.has_ended() {
            self.entry = Entry::Provisional(ticket.id());
        }
        Some((ticket, decision, asked))
    }

    /// Reads the rest of a body that is going nowhere. Its hash identifies the call, a close with
    /// unread bytes would turn into a reset, and a hang-up would go unseen behind them.
    pub(super) async fn discard(mut self) {
        self.gathered.clear();
        while !self.paused && self.next_unless_paused().await.is_some_and(|frame| frame.is_ok()) {}
    }

    /// Whether the client stopped sending before the end.
    pub(super) fn has_paused(&self) -> bool {
        self.paused
    }

    async fn next_unless_paused(&mut self) -> Option<Result<Frame<Bytes>, hyper::Error>> {
        let pause =
            if self.size.exact().is_some() { PAUSE_OF_A_SIZED_BODY } else { PAUSE_OF_A_STREAM };
        let mut timer = None;
        poll_fn(|context| match self.poll_incoming(context) {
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
        match self.gathered.pop_front() {
            Some(frame) => Poll::Ready(Some(Ok(frame))),
            None => self.poll_incoming(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.gathered.is_empty() && self.reading.has_ended()
    }

    /// Only asked before the first frame.
    fn size_hint(&self) -> SizeHint {
        self.size.clone()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Entry::Awaited(arrival) = self.entry
            && !std::thread::panicking()
        {
            self.recorder.admit_aborted(arrival, self.reading.facts(&self.recorder.plan).0);
        }
    }
}
