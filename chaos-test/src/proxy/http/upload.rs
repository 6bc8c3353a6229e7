//! A request's body: gathered while it is small, and hashed as it streams once it is not.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http::request;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::oneshot;

use super::reply::RequestGuard;
use super::state::SharedState;
use crate::inject::Decision;
use crate::log::{Arrival, AttemptId, LoggedRequest};
use crate::plan::{Dialect, JsonBody, Subject};
use crate::protocol::facts::RequestInfo;
use crate::proxy::Recorder;
use crate::proxy::clock::RealTimer;
use crate::proxy::executor::ReplyBody;
use crate::proxy::reading::RequestReading;
use crate::proxy::recorder::{AttemptGuard, NewAttempt};
use crate::proxy::tasks::spawn;
use crate::proxy::transcript::MessageCopy;
use crate::tolerances::{LINGER, SIZED_UPLOAD_PAUSE, TIME_TO_ANSWER, UPLOAD_PAUSE};

/// A large body that must be seen whole is gathered up to this size.
const LARGEST_GATHERED: u64 = 256 * 1024 * 1024;

pub(super) struct Upload {
    incoming: Incoming,
    size: SizeHint,
    /// Read from the client, and not yet sent on.
    gathered: VecDeque<Frame<Bytes>>,
    /// Boxed, since an upload is moved many times on its way.
    reading: Box<RequestReading>,
    copy: Option<MessageCopy>,
    recorder: Arc<Recorder>,
    logged: Logged,
    connection: SharedState,
    /// hyper would send a body that it is told is over with no framing, though it came chunked.
    is_unopened: bool,
    paused: bool,
    /// The rest may depend on the reply, or on the virtual clock.
    duplex: bool,
    /// A fault is to answer it before the rest of it is read.
    is_cut_short: bool,
    /// Gives the upstream time to answer the last message that was sent on.
    hold: Option<RealTimer>,
}

/// A request that is in the log.
pub(super) struct Admitted {
    pub(super) head: request::Parts,
    pub(super) attempt: AttemptGuard,
    pub(super) decision: Decision,
    pub(super) info: RequestInfo,
}

enum Logged {
    NotYet(Arrival),
    /// Logged from its start, and to be amended at its end.
    Provisional(AttemptId),
    Final,
}

impl Upload {
    pub(super) fn new(
        recorder: &Arc<Recorder>,
        connection: &SharedState,
        arrival: Arrival,
        reading: Box<RequestReading>,
        incoming: Incoming,
        copy: Option<MessageCopy>,
    ) -> Self {
        let mut upload = Self {
            size: incoming.size_hint(),
            is_unopened: !incoming.is_end_stream(),
            incoming,
            gathered: VecDeque::new(),
            reading,
            copy,
            recorder: Arc::clone(recorder),
            logged: Logged::NotYet(arrival),
            connection: connection.clone(),
            paused: false,
            duplex: false,
            is_cut_short: false,
            hold: None,
        };
        if upload.incoming.is_end_stream() {
            upload.reading.end();
        }
        upload
    }

    /// Reads enough of the body to tell which call this is, and logs it. None if the client left
    /// or the run is over.
    pub(super) async fn admit(&mut self, guard: &RequestGuard) -> Option<Admitted> {
        if let Some(bytes) = self.early_answer() {
            self.gather_while(guard, |upload| !upload.goes_past(bytes)).await?;
            // Another request may have taken the fault in the meantime.
            self.is_cut_short = self.goes_past(bytes) && self.early_answer().is_some();
        }
        if !self.is_cut_short {
            self.gather_while(guard, |upload| !upload.reading.has_enough()).await?;
            if self.is_sought_by_its_end() && self.gather_rest().await.is_err() && !guard.is_lost()
            {
                return None;
            }
            // The end of a unary gRPC call is a frame of its own.
            self.gather_one_at_hand();
        }
        let Logged::NotYet(arrival) = std::mem::replace(&mut self.logged, Logged::Final) else {
            return None;
        };
        let (facts, info) = self.reading.facts(&self.recorder.plan);
        let new = NewAttempt { arrival, facts, json: info.json.as_ref() };
        let (attempt, decision) = match guard.is_lost() {
            true => (self.recorder.admit_without_rules(new).ok()?, Decision::default()),
            false => self.recorder.admit(new).ok()?,
        };
        guard.admitted(attempt.id);
        if let Some((transcript, copy)) = self.recorder.transcript.as_ref().zip(self.copy.clone()) {
            transcript.admit_request(attempt.id, copy);
        }
        let is_grpc = info.dialect == Dialect::Grpc;
        self.duplex = !self.reading.has_ended()
            && (self.paused || is_grpc || self.connection.lock().is_faulted());
        // A call whose server speaks first is known by its path, since a failure gets no further.
        let head = if self.reading.has_ended() || is_grpc && self.paused {
            self.reading.take_head()
        } else {
            self.logged = Logged::Provisional(attempt.id);
            self.reading.copy_head()
        };
        Some(Admitted { head, attempt, decision, info })
    }

    /// None if the client left.
    async fn gather_while(
        &mut self,
        guard: &RequestGuard,
        go_on: impl Fn(&Self) -> bool,
    ) -> Option<()> {
        while go_on(self)
            && let Some(frame) = self.next_unless_paused().await
        {
            match frame {
                Ok(frame) => self.gathered.push_back(frame),
                Err(_) if guard.is_lost() => break,
                Err(_) => return None,
            }
        }
        Some(())
    }

    /// After how many bytes a fault would answer it. The first read would send `100 Continue`.
    fn early_answer(&self) -> Option<u64> {
        let Logged::NotYet(arrival) = &self.logged else { return None };
        let is_possible = !self.reading.has_ended()
            && (self.reading.awaits_continue() || self.recorder.lock().may_cut_uploads());
        let head = is_possible.then(|| self.reading.facts(&self.recorder.plan).0)?;
        self.recorder.lock().early_answer(&head, arrival.began.at)
    }

    /// Whether that many bytes have come, and are not all.
    pub(super) fn goes_past(&self, bytes: u64) -> bool {
        let length = self.reading.length();
        length > bytes || length == bytes && !self.reading.has_ended()
    }

    pub(super) fn is_answered_early(&self) -> bool {
        self.is_cut_short && !self.reading.has_ended()
    }

    /// Takes in the rest once `reply` is on its way. Any sooner would send `100 Continue`, and a
    /// close with unread bytes would turn into a reset, which loses the reply.
    pub(super) fn drain_after(mut self: Box<Self>, reply: ReplyBody) -> ReplyBody {
        let (sending, sent) = oneshot::channel::<()>();
        self.gathered.clear();
        spawn(&Arc::clone(&self.recorder), async move {
            _ = sent.await;
            while let Some(Ok(_)) = self.next_within(LINGER).await {}
        });
        let until_dropped = move |frame| {
            let _sending = &sending;
            frame
        };
        reply.map_frame(until_dropped).boxed_unsync()
    }

    /// Whether a rule may aim at a large body's fingerprint, which is known only at its end.
    fn is_sought_by_its_end(&self) -> bool {
        let sought = self.reading.overflow().map(|_| self.recorder.lock().targeted_fingerprints());
        let Some(sought) = sought.filter(|sought| !sought.is_empty()) else { return false };
        // A rule may also have the fingerprint of its start, from the event of its arrival.
        let facts = &self.reading.facts(&self.recorder.plan).0;
        let start = LoggedRequest { facts, dependency: "", json: JsonBody::Unread };
        !sought.iter().any(|hex| start.fingerprint_starts_with(hex))
    }

    /// Reads on in a large body, so that it is dealt with as a small one is. It may be cancelled.
    pub(super) async fn gather_rest(&mut self) -> Result<(), hyper::Error> {
        while !(self.paused || self.is_cut_short)
            && self.reading.overflow().is_some_and(|size| size < LARGEST_GATHERED)
            && let Some(frame) = self.next_unless_paused().await
        {
            self.gathered.push_back(frame?);
        }
        self.duplex |= self.paused;
        Ok(())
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
    pub(super) async fn discard(mut self, info: &RequestInfo) -> Result<(), hyper::Error> {
        self.gathered.clear();
        let waits_for_a_reply = info.dialect == Dialect::Grpc && info.http2;
        while !(self.paused || waits_for_a_reply)
            && self.next_unless_paused().await.transpose()?.is_some()
        {}
        Ok(())
    }

    /// Whether the rest of the body may not come until the reply has, or the clock has moved.
    pub(super) fn is_duplex(&self) -> bool {
        self.duplex
    }

    async fn next_unless_paused(&mut self) -> Option<Result<Frame<Bytes>, hyper::Error>> {
        let pause = if self.size.exact().is_some() { SIZED_UPLOAD_PAUSE } else { UPLOAD_PAUSE };
        self.next_within(pause).await
    }

    async fn next_within(&mut self, pause: Duration) -> Option<Result<Frame<Bytes>, hyper::Error>> {
        let mut timer = None;
        poll_fn(|cx| match self.poll_incoming(cx) {
            // The client has not paused: a fault has.
            Poll::Pending if self.connection.lock().withholds_requests(Some(cx.waker())) => {
                timer = None;
                Poll::Pending
            }
            Poll::Pending => {
                let timer = timer.get_or_insert_with(|| self.recorder.clock.real_timer(pause));
                ready!(timer.as_mut().poll(cx));
                self.paused = true;
                Poll::Ready(None)
            }
            frame => frame,
        })
        .await
    }

    fn poll_incoming(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if self.reading.has_ended() {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx)).transpose()?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            self.reading.push(data);
            if let Some(copy) = &self.copy {
                copy.append(data);
            }
        }
        if frame.is_none() || self.incoming.is_end_stream() {
            self.reading.end();
            if let Logged::Provisional(id) = self.logged {
                let (facts, info) = self.reading.facts(&self.recorder.plan);
                self.recorder.lock().amend(id, facts, info.json.as_ref());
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
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        self.is_unopened = false;
        if let Some(frame) = self.gathered.pop_front() {
            return Poll::Ready(Some(Ok(frame)));
        }
        // A fault has kept the rest from the upstream. It is read only to be logged.
        if !self.reading.has_ended() && self.connection.lock().lost_to.is_some() {
            return Poll::Pending;
        }
        let frame = ready!(self.poll_incoming(cx));
        if self.duplex && self.recorder.clock.is_virtual() {
            let is_all_here = !self.connection.lock().withholds_requests(None);
            let clock = &self.recorder.clock;
            self.hold = is_all_here.then(|| clock.real_timer(clock.patience(TIME_TO_ANSWER)));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        !self.is_unopened && self.gathered.is_empty() && self.reading.has_ended()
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
        if let Logged::NotYet(arrival) = self.logged {
            // A client that sends a request and closes at once may leave before it is looked at.
            while self.gather_one_at_hand() {}
            let (facts, info) = self.reading.facts(&self.recorder.plan);
            let cut_by = self.connection.lock().lost_to.map(|fault| fault.id);
            let new = NewAttempt { arrival, facts, json: info.json.as_ref() };
            self.recorder.lock().admit_aborted(new, cut_by);
        }
        // The upstream may yet answer the last message.
        if let Some(hold) = self.hold.take() {
            spawn(&self.recorder, hold);
        }
    }
}
