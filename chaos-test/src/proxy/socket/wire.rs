//! The requests on one connection, and what a link has made of them.

use std::collections::{BTreeMap, VecDeque};
use std::io::IoSlice;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::sync::Notify;

use super::passage::Passage;
use crate::log::{AppliedFaultId, Moment};
use crate::plan::Direction;
use crate::proxy::frames::{Frame, Kind, PREFACE, Scanner};
use crate::proxy::gauge::{Bite, Gauge};
use crate::proxy::link::Event;
use crate::proxy::{Recorder, lock};

/// How the proxy ends a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::proxy) enum HangUp {
    Close,
    Reset,
    GoAway,
}

/// Locked before the log.
pub(in crate::proxy) struct Wire {
    pub(super) recorder: Arc<Recorder>,
    linked: AtomicBool,
    hung_up: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    protocol: Protocol,
    /// By stream, or on HTTP/1 by position.
    pub(super) passages: BTreeMap<u64, Passage>,
    requests: u64,
    /// The requests that the client has begun to send and hyper has not yet seen.
    announced: VecDeque<Announced>,
    pub(super) written: u64,
    gauge: Gauge,
    /// Set once a fault keeps requests from the upstream. They are still read, to be logged.
    pub(super) lost_to: Option<Bite>,
    deserted: bool,
    hang_up: Option<HangUp>,
    close_after_flush: bool,
    /// The newest stream that may have taken effect and is not finished.
    last_stream_at_work: u32,
    /// Woken when the link takes or passes on request bytes.
    uploads: Vec<Waker>,
    pub(super) supervisor: Option<Waker>,
}

enum Protocol {
    /// That much of HTTP/2's preface has come.
    Unknown(usize),
    Http1,
    Http2 {
        inbound: Scanner,
        outbound: Scanner,
        newest_stream: u32,
    },
}

impl Default for Protocol {
    fn default() -> Self {
        Self::Unknown(0)
    }
}

struct Announced {
    stream: Option<u32>,
    began: Moment,
    cancelled: bool,
}

/// How a linked connection stands.
pub(in crate::proxy) struct Standing {
    pub(in crate::proxy) review_at: Option<Duration>,
    pub(in crate::proxy) is_lost: bool,
    pub(in crate::proxy) client_is_gone: bool,
    /// The log still lacks something that the client has sent.
    pub(in crate::proxy) is_reading: bool,
    pub(in crate::proxy) has_attempts: bool,
}

impl Wire {
    pub(in crate::proxy) fn new(recorder: &Arc<Recorder>) -> Arc<Self> {
        let (linked, hung_up, state) = Default::default();
        Arc::new(Self { recorder: Arc::clone(recorder), linked, hung_up, state })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(in crate::proxy) fn is_linked(&self) -> bool {
        self.linked.load(Ordering::Relaxed)
    }

    pub(in crate::proxy) fn is_lost(&self) -> bool {
        self.is_linked() && self.state().lost_to.is_some()
    }

    /// Whether a fault keeps request bytes back. The task is woken when that may have changed.
    pub(in crate::proxy) fn withholds_requests(&self, context: Option<&Context<'_>>) -> bool {
        self.is_linked() && {
            let mut state = self.state();
            let waker = context.map(Context::waker);
            let is_new = |waker: &&Waker| !state.uploads.iter().any(|known| known.will_wake(waker));
            let waker = waker.filter(is_new).cloned();
            state.uploads.extend(waker);
            state.gauge.up.withholding().is_some()
        }
    }

    /// Ends the connection. The other requests on it fail too, by the fault that is named.
    pub(in crate::proxy) fn hang_up(&self, how: HangUp, by: Option<AppliedFaultId>) {
        let state = &mut *self.state();
        state.hang_up.get_or_insert(how);
        let released = if self.is_linked() { state.gauge.down.released } else { state.written };
        for (stream, passage) in &state.passages {
            let (Some(id), Some(by)) = (passage.attempt, by) else { continue };
            if !passage.is_over(released) && passage.reply_end.is_none() {
                state.last_stream_at_work = *stream as u32;
                self.recorder.sever(id, by, false);
            }
        }
        self.hung_up.notify_one();
    }

    /// Closing at once would lose what hyper has buffered, the head included.
    pub(in crate::proxy) fn close_after_flush(&self) {
        self.state().close_after_flush = true;
    }

    pub(in crate::proxy) async fn was_hung_up(&self) {
        self.hung_up.notified().await;
    }

    pub(in crate::proxy) fn hang_up_asked(&self) -> Option<HangUp> {
        self.state().hang_up
    }

    /// The last stream for a GOAWAY, if one was asked for and no frame is half written.
    pub(in crate::proxy) fn go_away_after(&self) -> Option<u32> {
        let state = self.state();
        let ready = matches!(&state.protocol, Protocol::Http2 { outbound, .. } if outbound.is_between_frames());
        (ready && state.hang_up == Some(HangUp::GoAway)).then_some(state.last_stream_at_work)
    }

    /// Takes in what the client sends, before any fault has delayed it.
    pub(in crate::proxy) fn hear(&self, mut bytes: &[u8]) {
        let State { protocol, passages, announced, .. } = &mut *self.state();
        if let Protocol::Unknown(matched) = *protocol {
            let (start, rest) = bytes.split_at(bytes.len().min(PREFACE.len() - matched));
            *protocol = match PREFACE[matched..].strip_prefix(start) {
                None => Protocol::Http1,
                Some([_, ..]) => Protocol::Unknown(matched + start.len()),
                Some([]) => {
                    bytes = rest;
                    let (inbound, outbound) = Default::default();
                    Protocol::Http2 { inbound, outbound, newest_stream: 0 }
                }
            };
        }
        let announce = |stream| Announced { stream, began: self.recorder.now(), cancelled: false };
        match protocol {
            Protocol::Http2 { inbound, newest_stream, .. } => inbound.scan(bytes, |frame| {
                let Frame { kind, stream, .. } = frame;
                if kind == Kind::Headers && stream > *newest_stream {
                    *newest_stream = stream;
                    announced.push_back(announce(Some(stream)));
                } else if kind == Kind::Reset {
                    let unseen =
                        announced.iter_mut().find(|request| request.stream == Some(stream));
                    let seen =
                        passages.get_mut(&stream.into()).map(|passage| &mut passage.cancelled);
                    seen.or(unseen.map(|request| &mut request.cancelled))
                        .into_iter()
                        .for_each(|flag| *flag = true);
                }
            }),
            Protocol::Http1
                if self.is_linked()
                    && !bytes.is_empty()
                    && passages.is_empty()
                    && announced.is_empty() =>
            {
                announced.push_back(announce(None));
            }
            _ => {}
        }
    }

    /// Starts a passage. Gives its key, when the client began it, and whether it has company.
    pub(super) fn open_passage(&self) -> (u64, Moment, bool) {
        let state = &mut *self.state();
        state.requests += 1;
        let Announced { stream, began, cancelled } =
            (state.announced.pop_front()).unwrap_or_else(|| Announced {
                stream: None,
                began: self.recorder.now(),
                cancelled: false,
            });
        let key = stream.map_or(state.requests, u64::from);
        let has_company = stream.is_some() && !state.passages.is_empty();
        let passage = state.passages.entry(key).or_default();
        passage.cancelled = cancelled;
        // The client gave up while a fault still kept the request back.
        passage.lost_to = state.gauge.up.bite.filter(|_| cancelled);
        (key, began, has_company)
    }

    pub(super) fn wrote(&self, slices: &[IoSlice<'_>], mut count: usize) {
        let State { protocol, passages, written, .. } = &mut *self.state();
        *written += count as u64;
        let Protocol::Http2 { outbound, .. } = protocol else {
            for passage in passages
                .values_mut()
                .filter(|passage| passage.replied && passage.reply_end.is_none())
            {
                passage.content_end = written.saturating_sub(passage.framing);
            }
            return;
        };
        for slice in slices {
            let part = &slice[..count.min(slice.len())];
            count -= part.len();
            outbound.scan(part, |frame| {
                passages
                    .get_mut(&frame.stream.into())
                    .into_iter()
                    .for_each(|passage| passage.wrote_frame(frame));
            });
        }
    }

    /// hyper has written all that it had.
    pub(in crate::proxy) fn flushed(&self) {
        let State { protocol, passages, written, close_after_flush, .. } = &mut *self.state();
        if !matches!(protocol, Protocol::Http2 { .. }) {
            for passage in passages.values_mut().filter(|passage| passage.handed_over) {
                passage.reply_end.get_or_insert(*written);
            }
        }
        if !self.is_linked() {
            passages.retain(|_, passage| {
                !(passage.is_over(*written) || passage.cancelled && passage.handed_over)
            });
        }
        if *close_after_flush {
            self.hung_up.notify_one();
        }
    }

    /// From now on the bytes go through a link.
    pub(in crate::proxy) fn divert(&self) {
        let state = &mut *self.state();
        self.linked.store(true, Ordering::Relaxed);
        let down = &mut state.gauge.down;
        (down.received, down.released, down.delivered) =
            (state.written, state.written, state.written);
        let waiting = state.passages.values().filter(|passage| !passage.is_over(state.written));
        waiting
            .filter_map(|passage| passage.attempt)
            .for_each(|id| self.recorder.await_delivery(id));
    }

    pub(in crate::proxy) fn note(&self, event: Event) {
        let state = &mut *self.state();
        state.gauge.note(event, &self.recorder);
        match event {
            Event::Received(Direction::Upstream, _) | Event::Releasing(Direction::Upstream, _) => {
                state.uploads.drain(..).for_each(Waker::wake);
            }
            Event::Bit(attachment)
                if attachment.direction == Direction::Upstream && attachment.fault.drops_data() =>
            {
                state.lose_all_to(AppliedFaultId(attachment.id));
            }
            _ => {}
        }
        if matches!(event, Event::Releasing(..) | Event::Closed(_)) {
            state.review(&self.recorder);
        }
    }

    pub(in crate::proxy) fn lose_all_to(&self, applied: AppliedFaultId) {
        self.state().lose_all_to(applied);
    }

    /// Fails every request that has been read, by the fault that has cut the connection.
    pub(in crate::proxy) fn sever_all(&self, by: AppliedFaultId, client_left: bool) {
        self.state().passages.retain(|_, passage| {
            passage.attempt.inspect(|id| self.recorder.sever(*id, by, client_left)).is_none()
        });
    }

    /// Brings the log up to date with the link.
    pub(in crate::proxy) fn review(
        &self,
        context: &Context<'_>,
        workload_is_over: bool,
    ) -> Standing {
        let state = &mut *self.state();
        state.supervisor = Some(context.waker().clone());
        let withheld = state.gauge.up.withholding();
        let is_tunnel = state.passages.values().any(|passage| passage.suspense.opaque);
        if (state.gauge.client_closed && !is_tunnel || workload_is_over) && withheld.is_some() {
            (state.deserted, state.lost_to) = (true, state.lost_to.or(withheld));
        }
        let review_at = state.review(&self.recorder);
        let unlogged = state.passages.values().filter(|passage| passage.attempt.is_none()).count();
        Standing {
            review_at,
            is_lost: state.lost_to.is_some(),
            client_is_gone: state.deserted || state.gauge.client_closed,
            is_reading: withheld.is_some() || unlogged > 0 || !state.announced.is_empty(),
            has_attempts: state.passages.len() > unlogged,
        }
    }
}

impl State {
    fn lose_all_to(&mut self, applied: AppliedFaultId) {
        self.lost_to = self.gauge.fired.iter().copied().find(|bite| bite.applied == applied);
        self.passages.values_mut().for_each(|passage| passage.lost_to = self.lost_to);
    }

    pub(super) fn review(&mut self, recorder: &Recorder) -> Option<Duration> {
        let mut soonest = None;
        let client_is_gone = self.deserted || self.gauge.client_closed;
        self.passages.retain(|_, passage| {
            soonest = passage.review(recorder, &self.gauge).into_iter().chain(soonest).min();
            if passage.is_over(self.gauge.down.released) {
                return false;
            }
            // A tunnel stays, since bytes may still pass the other way.
            let left = passage.attempt.filter(|_| client_is_gone || passage.cancelled);
            left.inspect(|id| recorder.abandon(*id)).is_none() || passage.suspense.opaque
        });
        soonest
    }
}
