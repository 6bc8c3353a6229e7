//! Counts, decides and logs under one lock, so that sequence and occurrence numbers agree.

mod admission;
mod connections;
mod lifecycle;
mod ticket;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, watch};

pub(crate) use lifecycle::Busy;
pub(crate) use ticket::{Ticket, Wait};

use super::RunClock;
use super::network::Network;
use crate::inject::{Injector, Runaway};
use crate::log::{
    AppliedFaultId, AttemptId, Ending, Event, Failure, FailureKind, Firing, Log, LogEntry, Moment,
};
use crate::plan::{Dialect, Error, Plan};

/// A body of stated length that has been silent for this long is not one that its client chose to
/// stop reading.
const STALL: std::time::Duration = std::time::Duration::from_millis(100);

/// How the owner of a run hears of it.
pub(crate) struct Hooks {
    /// Called, with the lock held, with the index of each new entry.
    pub(crate) on_entry: Option<Box<EntryHook>>,
    /// Called when the run must end before the workload has.
    pub(crate) on_stop: Box<dyn Fn() + Send + Sync>,
}

type EntryHook = dyn Fn(&Plan, &Log, usize) + Send + Sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Running,
    /// The workload is over. What it had already sent is still logged, but gets no fault.
    Draining,
    /// Traffic changes the log no more.
    Frozen,
}

pub(crate) struct Recorder {
    pub(crate) plan: Arc<Plan>,
    pub(crate) clock: RunClock,
    /// Each future that `Chaos::call` is running keeps a clone.
    pub(super) running_futures: Arc<()>,
    pub(super) network: Network,
    hooks: Hooks,
    ticks: AtomicU64,
    state: Mutex<State>,
    phase: watch::Sender<Phase>,
    /// Work whose outcome the log still lacks.
    busy: AtomicUsize,
    /// An attempt has ended, or some busy work is done.
    changed: Notify,
}

pub(crate) struct State {
    pub(crate) log: Log,
    pub(crate) injector: Injector,
    runaway: Runaway,
    phase: Phase,
    kept_body_bytes: usize,
    /// A mistake in the test's own use of `Chaos`, which is an error and never a verdict.
    misuse: Option<Error>,
    /// The log, once the run has taken it.
    finished: Option<Arc<Log>>,
}

impl Recorder {
    pub(crate) fn new(plan: Arc<Plan>, clock: RunClock, hooks: Hooks) -> Arc<Self> {
        let (mut log, mut injector) = (Log::default(), Injector::default());
        for rule in &plan.rules {
            injector.switch_on(&plan, &mut log, rule.clone());
        }
        let state = State {
            log,
            injector,
            runaway: Runaway::default(),
            phase: Phase::Running,
            kept_body_bytes: 0,
            misuse: None,
            finished: None,
        };
        Arc::new(Self {
            plan,
            clock,
            running_futures: Arc::default(),
            network: Network::default(),
            hooks,
            ticks: AtomicU64::new(1),
            state: Mutex::new(state),
            phase: watch::Sender::new(Phase::Running),
            busy: AtomicUsize::new(0),
            changed: Notify::new(),
        })
    }

    pub(crate) fn now(&self) -> Moment {
        Moment { tick: self.ticks.fetch_add(1, Ordering::SeqCst), at: self.clock.elapsed() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `change` unless the log is frozen.
    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        let mut state = self.lock();
        (state.phase != Phase::Frozen).then(|| change(&mut state))
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Log) -> T) -> T {
        let state = self.lock();
        look(state.finished.as_deref().unwrap_or(&state.log))
    }

    fn append(&self, state: &mut State, event: Event) {
        state.log.entries.push(LogEntry { at: self.clock.elapsed(), event });
        if let Some(on_entry) = &self.hooks.on_entry {
            on_entry(&self.plan, &state.log, state.log.entries.len() - 1);
        }
    }

    /// Logs that a fault has taken effect.
    pub(crate) fn fire(&self, state: &mut State, applied: AppliedFaultId) {
        let firing = &mut state.log.applied_faults[applied.0].firing;
        if *firing == Firing::Pending {
            *firing = Firing::Fired;
            self.append(state, Event::Injected(applied));
        }
    }

    /// Ends an attempt, unless it has ended already.
    pub(crate) fn end(
        &self,
        state: &mut State,
        id: AttemptId,
        client_left: bool,
        failure: Option<Failure>,
    ) {
        let attempt = state.log.attempt_mut(id);
        if attempt.ending.is_some() {
            return;
        }
        let flawed =
            |flaw: &str| Failure::of_upstream(FailureKind::UpstreamBroke(flaw.to_owned()), None);
        let failure = failure.or(attempt.flaw.map(flawed));
        let transit = &mut attempt.transit;
        if transit.under_way && attempt.status.is_some() && !client_left {
            transit.outcome.get_or_insert(failure);
            return;
        }
        // Taking is writing, which would give a blank `Transit` room of its own.
        let outcome = if transit.outcome.is_some() { transit.outcome.take() } else { None };
        let failure = match transit.withheld_by.filter(|_| client_left) {
            Some(by) => {
                attempt.status = attempt.status.filter(|_| !transit.head_withheld);
                let unanswered = failure.filter(|failure| failure.kind == FailureKind::Unanswered);
                let kind =
                    unanswered.map_or(FailureKind::ClientDisconnected, |failure| failure.kind);
                Some(Failure { kind, by: Some(by), hint: None })
            }
            None => outcome.unwrap_or(failure),
        };
        attempt.ending = Some(Ending { moment: self.now(), client_left, failure });
        state.runaway.ended(id, attempt);
        self.append(state, Event::Ended(id));
        self.changed.notify_waiters();
    }

    /// Ends an attempt that nobody is waiting for any more.
    pub(crate) fn depart(&self, state: &mut State, id: AttemptId, kind: FailureKind) {
        let log = &mut state.log;
        for applied in log.attempt(id).applied_faults.clone() {
            state.injector.give_back_if_unfired(log, applied);
        }
        // A fault that has not acted yet is not why the client left; one that had, may be.
        let fired = |applied: &AppliedFaultId| log.applied_fault(*applied).firing == Firing::Fired;
        let attempt = log.attempt(id);
        let waits = match attempt.request.dialect {
            Dialect::Tcp => false,
            Dialect::Grpc => !attempt.is_being_served(),
            _ => attempt.status.is_none(),
        };
        let earlier = attempt.applied_faults.iter().copied().rfind(fired).filter(|_| waits);
        let holding = attempt.transit.withheld_by.or(attempt.holding.filter(fired)).or(earlier);
        let attempt = log.attempt_mut(id);
        attempt.holding = holding;
        let stalled = attempt
            .upstream_silent_since
            .is_some_and(|since| self.clock.elapsed() >= since + STALL);
        let stall = stalled.then(|| {
            Failure::of_upstream(FailureKind::UpstreamBroke("upstream stalled".to_owned()), None)
        });
        let failure = attempt.departure(kind).or(stall);
        // A plain request that teardown cuts has neither failed nor succeeded.
        let cut = failure
            .as_ref()
            .is_some_and(|failure| failure.kind == FailureKind::Unanswered && failure.by.is_none());
        if !cut || attempt.transit.outcome.is_some() {
            self.end(state, id, true, failure);
        }
    }
}
