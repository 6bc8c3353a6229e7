//! What a link is keeping from its client, and what that means for the log and the clock.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use tokio::time::Sleep;

use super::clock::RealTimer;
use super::link::{Attachment, Event, Side};
use super::{Recorder, RunClock};
use crate::log::{AppliedFaultId, AttemptId, Firing, Moment, Stop};
use crate::plan::{ConnectionFault, Direction, Plan};

/// Where requests cannot be seen, a client that leaves sooner than this was not waiting: it said
/// goodbye, or it closed its sending side.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// How long a server may think, in real time, before the virtual clock moves on without it.
const TIME_TO_ANSWER: Duration = Duration::from_millis(250);
/// How long it may pause within an answer.
const TIME_TO_GO_ON: Duration = Duration::from_millis(25);

/// A fault that has acted on a connection.
#[derive(Clone, Copy)]
pub(super) struct Bite {
    pub(super) applied: AppliedFaultId,
    fault: ConnectionFault,
}

impl Bite {
    pub(super) fn drops_data(self) -> bool {
        self.fault.drops_data()
    }

    /// How long a client may sit through it.
    fn limit(self, plan: &Plan) -> Option<Duration> {
        match self.fault {
            ConnectionFault::Timeout { timeout: Duration::ZERO }
            | ConnectionFault::Bandwidth { kilobytes_per_second: 0 } => plan.hang_cap(),
            _ => plan.expect.hang_limit(),
        }
    }
}

/// One direction of a link, in bytes.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) received: u64,
    /// Delivered, or about to be.
    pub(super) released: u64,
    pub(super) delivered: u64,
    /// The fault that is to blame for what is not delivered.
    pub(super) bite: Option<Bite>,
}

impl Flow {
    pub(super) fn withholding(&self) -> Option<Bite> {
        self.bite.filter(|_| self.received > self.released)
    }
}

#[derive(Default)]
pub(super) struct Gauge {
    pub(super) up: Flow,
    pub(super) down: Flow,
    pub(super) client_closed: bool,
    pub(super) fired: Vec<Bite>,
}

impl Gauge {
    pub(super) fn note(&mut self, event: Event, recorder: &Recorder) {
        match event {
            Event::Received(direction, count) => self.flow(direction).received += count as u64,
            Event::Releasing(direction, count) => {
                let flow = self.flow(direction);
                flow.released = flow.released.max(flow.delivered + count as u64);
            }
            Event::Delivered(direction, count) => self.flow(direction).delivered += count as u64,
            Event::Bit(Attachment { id, fault, direction, .. }) => {
                recorder.fire_on_connection(AppliedFaultId(id));
                let new = Bite { applied: AppliedFaultId(id), fault };
                self.fired.push(new);
                let bite = &mut self.flow(direction).bite;
                if !bite.is_some_and(Bite::drops_data) {
                    *bite = Some(new);
                }
            }
            Event::Closed(side) => self.client_closed |= side == Side::Client,
            Event::Passed(_) => {}
        }
    }

    fn flow(&mut self, direction: Direction) -> &mut Flow {
        match direction {
            Direction::Upstream => &mut self.up,
            Direction::Downstream => &mut self.down,
        }
    }

    /// The fault that keeps any bytes back. One that drops them comes first.
    pub(super) fn withholding(&self) -> Option<Bite> {
        [&self.up, &self.down]
            .into_iter()
            .filter_map(Flow::withholding)
            .max_by_key(|bite| bite.drops_data())
    }
}

/// How long a fault has kept one attempt waiting.
#[derive(Default)]
pub(super) struct Suspense {
    pub(super) since: Option<Moment>,
    pub(super) blamed: Option<AppliedFaultId>,
    /// Its requests cannot be seen, so only time tells that the client is waiting.
    pub(super) opaque: bool,
}

impl Suspense {
    /// Brings the log up to date, and says when to do so again if nothing changes.
    pub(super) fn review(
        &mut self,
        recorder: &Recorder,
        id: AttemptId,
        bite: Option<Bite>,
    ) -> Option<Duration> {
        let Some(bite) = bite else {
            self.since = None;
            self.blame(recorder, id, None);
            return None;
        };
        let since = self.since.get_or_insert_with(|| recorder.now()).at;
        let now = recorder.clock.elapsed();
        if self.opaque && !bite.drops_data() && now < since + SHORTEST_WAIT {
            return Some(since + SHORTEST_WAIT);
        }
        self.blame(recorder, id, Some(bite.applied));
        let overdue = since + bite.limit(&recorder.plan)? + recorder.hang_up_grace();
        if now >= overdue {
            recorder.edit(|state| recorder.stop(state, Stop::Hang(id)));
        }
        Some(overdue).filter(|overdue| now < *overdue)
    }

    fn blame(&mut self, recorder: &Recorder, id: AttemptId, applied: Option<AppliedFaultId>) {
        if std::mem::replace(&mut self.blamed, applied) != applied {
            recorder.edit(|state| {
                let applied = applied
                    .filter(|applied| state.log.applied_fault(*applied).firing == Firing::Fired);
                let attempt = state.log.attempt_mut(id);
                attempt.transit.withheld_by = applied;
                attempt.was_held |= applied.is_some();
            });
        }
    }
}

/// Wakes the task at a time on the run's clock.
#[derive(Default)]
pub(super) struct Alarm(Option<(Duration, Pin<Box<Sleep>>)>);

impl Alarm {
    pub(super) fn set(
        &mut self,
        context: &mut Context<'_>,
        clock: &RunClock,
        at: Option<Duration>,
    ) {
        if self.0.as_ref().map(|(set_for, _)| *set_for) != at {
            let sleep = |at: Duration| tokio::time::sleep(at.saturating_sub(clock.elapsed()));
            self.0 = at.map(|at| (at, Box::pin(sleep(at))));
        }
        if self.0.take_if(|(_, sleep)| sleep.as_mut().poll(context).is_ready()).is_some() {
            context.waker().wake_by_ref();
        }
    }
}

/// Holds the virtual clock while a server whose protocol is unknown may be about to speak.
#[derive(Default)]
pub(super) struct Expectancy {
    hold: Option<RealTimer>,
    server_closed: bool,
}

impl Expectancy {
    /// While a fault keeps part of a request back, only the clock can bring the rest.
    pub(super) fn note(
        &mut self,
        event: Event,
        clock: &RunClock,
        request_is_withheld: impl Fn() -> bool,
    ) {
        let time = match event {
            _ if !clock.is_virtual() => return,
            Event::Delivered(Direction::Upstream, _) | Event::Passed(Direction::Upstream) => {
                Some(TIME_TO_ANSWER)
            }
            Event::Received(Direction::Downstream, _) => Some(TIME_TO_GO_ON),
            Event::Closed(Side::Server) => None,
            _ => return,
        };
        self.server_closed |= time.is_none();
        self.hold = time
            .filter(|_| !self.server_closed && !request_is_withheld())
            .map(|time| clock.real_timer(time));
    }

    /// The server has just been reached, and may speak first.
    pub(super) fn briefly(&mut self, clock: &RunClock) {
        self.hold = clock.hold_at_most(TIME_TO_GO_ON);
    }
}
