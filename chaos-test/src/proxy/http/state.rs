//! The requests on one connection, and how far their bytes have got.

use std::collections::{BTreeMap, VecDeque};
use std::io::IoSlice;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::sync::Notify;

use super::frames::{FrameKind, Protocol};
use super::refusal::Refusal;
use super::request_state::RequestState;
use crate::lock::lock;
use crate::log::{AppliedFaultId, Arrival, AttemptEvent, Moment};
use crate::plan::Direction::Upstream;
use crate::proxy::Recorder;
use crate::proxy::counters::{ActiveFault, ByteCounters};
use crate::proxy::executor::HangUp;
use crate::proxy::link::LinkEvent;
use crate::proxy::stall::overdue_at;

#[derive(Clone)]
pub(super) struct SharedState(Arc<Mutex<ConnectionState>>);

pub(super) struct ConnectionState {
    pub(super) recorder: Arc<Recorder>,
    dependency: usize,
    /// Tells hyper's task to let go of the connection.
    pub(super) hung_up: Arc<Notify>,
    protocol: Protocol,
    /// By stream, or on HTTP/1 by position.
    pub(super) requests: BTreeMap<u64, RequestState>,
    opened: u64,
    announced: VecDeque<Announced>,
    /// The bytes that hyper has written.
    pub(super) written: u64,
    bytes: ByteCounters,
    /// Set once a fault keeps requests from the upstream. They are still read, to be logged.
    pub(super) lost_to: Option<ActiveFault>,
    /// The client or the workload has gone, or waited too long, while a fault kept request bytes back.
    deserted: bool,
    /// Since when a fault has kept back a request that is not logged yet.
    unread_since: Option<Moment>,
    /// The start of such a wait, once it has lasted too long.
    overdue_since: Option<Moment>,
    hang_up: Option<HangUp>,
    /// Closing at once would lose what hyper has buffered, the head included.
    pub(super) close_after_flush: bool,
    /// The newest stream that may have taken effect and is not finished.
    last_stream_at_work: u32,
    /// Woken when the link takes or passes on request bytes.
    uploads: Vec<Waker>,
    /// The task that asked for the status.
    driver: Option<Waker>,
}

/// A request that the client has begun to send, and hyper has not yet seen.
struct Announced {
    stream: Option<u32>,
    began: Moment,
    cancelled: bool,
}

#[derive(Default)]
pub(super) struct ConnectionStatus {
    /// When to ask again if nothing changes.
    pub(super) update_at: Option<Duration>,
    pub(super) is_lost: bool,
    pub(super) client_is_gone: bool,
    /// The log still lacks something that the client has sent.
    pub(super) is_reading: bool,
    pub(super) has_attempts: bool,
}

impl SharedState {
    pub(super) fn new(recorder: &Arc<Recorder>, dependency: usize) -> Self {
        Self(Arc::new(Mutex::new(ConnectionState {
            recorder: Arc::clone(recorder),
            dependency,
            hung_up: Arc::default(),
            protocol: Protocol::Unknown(0),
            requests: BTreeMap::new(),
            opened: 0,
            announced: VecDeque::new(),
            written: 0,
            bytes: ByteCounters::default(),
            lost_to: None,
            deserted: false,
            unread_since: None,
            overdue_since: None,
            hang_up: None,
            close_after_flush: false,
            last_stream_at_work: 0,
            uploads: Vec::new(),
            driver: None,
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, ConnectionState> {
        lock(&self.0)
    }
}

impl ConnectionState {
    pub(super) fn is_faulted(&self) -> bool {
        self.bytes.is_faulted
    }

    /// Whether a fault keeps request bytes back. `waker` is woken when that may have changed.
    pub(super) fn withholds_requests(&mut self, waker: Option<&Waker>) -> bool {
        let is_new = |waker: &&Waker| !self.uploads.iter().any(|known| known.will_wake(waker));
        self.uploads.extend(waker.filter(is_new).cloned());
        self.bytes.up.withholding().is_some()
    }

    /// Whether a fault keeps back bytes of a request, and not of a tunnel.
    pub(super) fn has_a_stalled_request(&self) -> bool {
        self.bytes.up.withholding().is_some()
            && !self.requests.values().any(RequestState::is_tunnel)
    }

    /// Whether a fault has lost HTTP/2 requests that hyper has yet to hand over.
    pub(super) fn has_unseen_lost_streams(&self) -> bool {
        self.lost_to.is_some() && self.announced.iter().any(|it| it.stream.is_some())
    }

    /// Ends the connection. The other requests on it fail too, by the fault that is named.
    pub(super) fn hang_up(&mut self, how: HangUp, by: Option<AppliedFaultId>) {
        self.hang_up.get_or_insert(how);
        self.hung_up.notify_one();
        let Some(by) = by else { return };
        for (stream, request) in &self.requests {
            if request.is_at_work() {
                self.last_stream_at_work = *stream as u32;
                request.cut(&self.recorder, &self.bytes, by, false);
            }
        }
    }

    pub(super) fn hang_up_asked(&self) -> Option<HangUp> {
        self.hang_up
    }

    /// The last stream for a GOAWAY, if one was asked for.
    pub(super) fn go_away_after(&self) -> Option<u32> {
        let is_asked = self.hang_up == Some(HangUp::GoAway);
        (is_asked && self.protocol.is_between_frames()).then_some(self.last_stream_at_work)
    }

    /// Takes in what the client sends, before any fault has delayed it.
    pub(super) fn client_sent(&mut self, bytes: &[u8]) {
        let Self { recorder, protocol, requests, announced, .. } = self;
        let announce = |stream| Announced { stream, began: recorder.clock.now(), cancelled: false };
        protocol.scan_inbound(bytes, |kind, stream| {
            if kind == FrameKind::Headers {
                announced.push_back(announce(Some(stream)));
            } else if let Some(request) = requests.get_mut(&stream.into()) {
                request.cancelled = true;
            } else if let Some(unseen) = announced.iter_mut().find(|it| it.stream == Some(stream)) {
                unseen.cancelled = true;
            }
        });
        // With no fault, hyper sees an HTTP/1 request as soon as it is read.
        let may_be_delayed = self.bytes.is_faulted && matches!(protocol, Protocol::Http1);
        if may_be_delayed && !bytes.is_empty() && requests.is_empty() && announced.is_empty() {
            announced.push_back(announce(None));
        }
    }

    /// Starts to follow a request. Gives its key, when the client began it, and whether it shares the
    /// connection with another.
    pub(super) fn open_request(&mut self) -> (u64, Moment, bool) {
        self.opened += 1;
        let unannounced =
            || Announced { stream: None, began: self.recorder.clock.now(), cancelled: false };
        let Announced { stream, began, cancelled } =
            self.announced.pop_front().unwrap_or_else(unannounced);
        let (key, has_company) = (stream.map_or(self.opened, u64::from), !self.requests.is_empty());
        let request = self.requests.entry(key).or_default();
        // A client that has cancelled it already gave up while a fault kept it back.
        (request.cancelled, request.lost_to) =
            (cancelled, self.bytes.up.fault.filter(|_| cancelled));
        (key, began, has_company && stream.is_some())
    }

    /// hyper is about to write these bytes.
    pub(super) fn writing(&mut self, slices: &[IoSlice<'_>]) {
        self.written += slices.iter().map(|slice| slice.len() as u64).sum::<u64>();
        let Protocol::Http2 { outbound, .. } = &mut self.protocol else {
            for request in self.requests.values_mut() {
                request.wrote_up_to(self.written);
            }
            return;
        };
        for slice in slices {
            outbound.scan(slice, |frame| {
                if let Some(request) = self.requests.get_mut(&frame.stream.into()) {
                    request.wrote_frame(frame);
                }
                // hyper answers a stream that it never handed over only to refuse it.
                let is_it = |it: &Announced| it.stream == Some(frame.stream) && !it.cancelled;
                let unseen = self.announced.iter().position(is_it);
                if let Some(Announced { began, .. }) =
                    unseen.and_then(|at| self.announced.remove(at))
                {
                    let arrival = Arrival { began, ..Arrival::default() };
                    Refusal::on_http2().log(&self.recorder, self.dependency, arrival);
                }
            });
        }
    }

    /// hyper has written all that it had.
    pub(super) fn flushed(&mut self) {
        if !matches!(self.protocol, Protocol::Http2 { .. }) {
            for request in self.requests.values_mut().filter(|request| request.handed_over) {
                request.reply_end.get_or_insert(self.written);
            }
        }
        self.update();
        if self.close_after_flush {
            self.hung_up.notify_one();
        }
    }

    pub(super) fn note(&mut self, event: LinkEvent) {
        self.bytes.note(event, &self.recorder);
        match event {
            LinkEvent::Received(Upstream, _) | LinkEvent::Releasing(Upstream, _) => {
                self.uploads.drain(..).for_each(Waker::wake);
            }
            LinkEvent::Attached => {
                for request in self.requests.values() {
                    request.report(&self.recorder, AttemptEvent::ConnectionFaulted);
                }
            }
            LinkEvent::Fired(fired) if fired.direction == Upstream && fired.fault.drops_data() => {
                self.lose_all_to(AppliedFaultId(fired.id));
            }
            _ => {}
        }
        if self.bytes.up.withholding().is_none() {
            self.unread_since = None;
        }
        if matches!(event, LinkEvent::Releasing(..) | LinkEvent::Closed(_)) {
            self.update();
        }
    }

    /// No request, now or later, gets past this fault.
    pub(super) fn lose_all_to(&mut self, by: AppliedFaultId) {
        self.lost_to = self.bytes.fired.iter().copied().find(|fault| fault.id == by);
        for request in self.requests.values_mut() {
            request.lost_to = self.lost_to;
        }
    }

    /// Fails every request that has been read, by the fault that has cut the connection.
    pub(super) fn cut_all(&mut self, by: AppliedFaultId, client_left: bool) {
        for request in self.requests.values() {
            request.cut(&self.recorder, &self.bytes, by, client_left);
        }
        self.requests.retain(|_, request| request.attempt.is_none());
    }

    /// When the client will have waited too long on a request that a fault keeps from being read.
    pub(super) fn unread_deadline(&mut self) -> Option<Duration> {
        let is_awaited = self.announced.iter().any(|it| !it.cancelled)
            || self.requests.values().any(|it| it.attempt.is_none() && !it.cancelled);
        let Some(by) = self.bytes.up.withholding().filter(|_| is_awaited && !self.deserted) else {
            self.unread_since = None;
            return None;
        };
        let since = *self.unread_since.get_or_insert_with(|| self.recorder.clock.now());
        overdue_at(&self.recorder, by, since)
    }

    /// Brings the log up to date. The task is woken when a request has changed.
    pub(super) fn status(&mut self, cx: &Context<'_>, workload_is_over: bool) -> ConnectionStatus {
        self.driver = Some(cx.waker().clone());
        let withheld = self.bytes.up.withholding();
        let is_tunnel = self.requests.values().any(RequestState::is_tunnel);
        if (self.bytes.client_closed && !is_tunnel || workload_is_over) && withheld.is_some() {
            (self.deserted, self.lost_to) = (true, self.lost_to.or(withheld));
        }
        let mut deadline = self.unread_deadline();
        if deadline.take_if(|it| *it <= self.recorder.clock.elapsed()).is_some() {
            // It is read now, so that it is logged as the request on which the run stops.
            self.overdue_since = self.unread_since;
            (self.deserted, self.lost_to) = (true, self.lost_to.or(withheld));
        }
        let update_at = self.update().into_iter().chain(deadline).min();
        let unlogged = self.requests.values().filter(|request| request.attempt.is_none()).count();
        ConnectionStatus {
            update_at,
            is_lost: self.lost_to.is_some(),
            client_is_gone: self.deserted || self.bytes.client_closed,
            is_reading: withheld.is_some() || unlogged > 0 || !self.announced.is_empty(),
            has_attempts: self.requests.len() > unlogged,
        }
    }

    /// Under a fault, a change to a request may start or end its wait.
    pub(super) fn request_changed(&mut self) {
        if self.bytes.is_faulted {
            self.update();
            if let Some(driver) = self.driver.take() {
                driver.wake();
            }
        }
    }

    /// Brings the log up to date, and says when to do so again if nothing changes.
    fn update(&mut self) -> Option<Duration> {
        let (mut soonest, client_is_gone) = (None, self.deserted || self.bytes.client_closed);
        self.requests.retain(|_, request| {
            if let Some(since) = self.overdue_since.filter(|_| !request.cancelled) {
                request.stall.backdate(since);
            }
            let next = request.update(&self.recorder, &self.bytes);
            soonest = next.into_iter().chain(soonest).min();
            !request.try_end(&self.recorder, &self.bytes, client_is_gone)
        });
        soonest
    }
}

/// A reply that is still unsent when the connection ends has the outcome that its back end gave it.
impl Drop for ConnectionState {
    fn drop(&mut self) {
        for request in self.requests.values() {
            request.report(&self.recorder, AttemptEvent::Delivered);
        }
    }
}
