use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Phase, Recorder, State};
use crate::log::{AttemptId, Event, FailureKind, Firing, Log, Milestone, Stop, WorkloadEnd};
use crate::plan::{Error, Reason};

/// How long teardown waits, in real time, for work that is still under way.
const LONGEST_DRAIN: Duration = Duration::from_millis(1500);
/// Turns of the event loop that it takes to accept a connection and read its request.
const QUIET_TURNS: usize = 3;

/// Keeps teardown waiting, for a short while, until it is dropped.
pub(crate) struct Busy(Arc<Recorder>);

impl Drop for Busy {
    fn drop(&mut self) {
        if self.0.busy.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.changed.notify_waiters();
        }
    }
}

impl Recorder {
    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        self.busy.fetch_add(1, Ordering::SeqCst);
        Busy(Arc::clone(self))
    }

    pub(crate) fn milestone(&self, milestone: Milestone) {
        let mut state = self.lock();
        if matches!(milestone, Milestone::WorkloadStarted { .. }) {
            state.log.workload_started = self.now();
        }
        self.append(&mut state, Event::Milestone(Box::new(milestone)));
    }

    /// Ends the run because it cannot be carried out. The first such error stands.
    pub(crate) fn fail(&self, reason: Reason, message: String) {
        let mut state = self.lock();
        if state.log.run_error.is_none() {
            state.log.run_error = Some((reason, message));
            self.append(&mut state, Event::RunError);
        }
        self.halt(&mut state);
    }

    /// Ends the run because the test itself is wrong.
    pub(crate) fn refuse(&self, error: Error) {
        let mut state = self.lock();
        state.misuse.get_or_insert(error);
        self.halt(&mut state);
    }

    pub(crate) fn stop(&self, state: &mut State, stop: Stop) {
        if state.phase == Phase::Running {
            state.log.stop = Some(stop);
            self.halt(state);
        }
    }

    fn halt(&self, state: &mut State) {
        self.freeze_state(state);
        (self.hooks.on_stop)();
    }

    /// The first end to be told stands.
    ///
    /// Whatever the workload has not received by now, it never will, so open attempts end here
    /// and not when their hang-ups happen to be seen.
    pub(crate) fn workload_ended(&self, end: WorkloadEnd) {
        let mut state = self.lock();
        if state.log.workload.is_some() || state.finished.is_some() {
            return;
        }
        if state.phase == Phase::Running {
            self.settle(&mut state, |log, id| !awaits_its_fault(log, id));
            self.enter(&mut state, Phase::Draining);
        }
        state.log.workload = Some((self.now(), end));
        self.append(&mut state, Event::WorkloadCompleted);
    }

    /// Takes in what the workload sent just before its end, then freezes the log.
    pub(crate) async fn drain(&self) {
        let _hold = self.clock.hold();
        let mut deadline = None;
        let mut quiet_turns = 0;
        while quiet_turns < QUIET_TURNS && *self.phase.borrow() != Phase::Frozen {
            let changed = pin!(self.changed.notified());
            let ticks = self.ticks.load(Ordering::SeqCst);
            let deadline = deadline.get_or_insert_with(std::time::Instant::now);
            let Some(left) = LONGEST_DRAIN.checked_sub(deadline.elapsed()) else { break };
            if self.busy.load(Ordering::SeqCst) > 0 {
                tokio::select! { () = changed => {} () = self.clock.real_timer(left) => {} }
            }
            tokio::task::yield_now().await;
            let quiet =
                ticks == self.ticks.load(Ordering::SeqCst) && self.busy.load(Ordering::SeqCst) == 0;
            quiet_turns = if quiet { quiet_turns + 1 } else { 0 };
        }
        self.freeze();
    }

    pub(crate) fn freeze(&self) {
        self.freeze_state(&mut self.lock());
    }

    fn freeze_state(&self, state: &mut State) {
        match state.phase {
            Phase::Running => self.settle(state, |_, _| true),
            Phase::Draining => self.settle(state, |log, id| log.attempt(id).status.is_some()),
            Phase::Frozen => return,
        }
        self.enter(state, Phase::Frozen);
    }

    fn settle(&self, state: &mut State, is_due: impl Fn(&Log, AttemptId) -> bool) {
        for id in (0..state.log.attempts.len()).map(AttemptId) {
            if state.log.attempt(id).ending.is_none() && is_due(&state.log, id) {
                self.depart(state, id, FailureKind::Unanswered);
            }
        }
    }

    fn enter(&self, state: &mut State, phase: Phase) {
        state.phase = phase;
        self.phase.send_replace(phase);
    }

    /// Completes when the workload has ended, or must.
    pub(crate) async fn workload_is_over(&self) {
        _ = self.phase.subscribe().wait_for(|phase| *phase > Phase::Running).await;
    }

    /// Hands over the finished log.
    pub(crate) fn finish(&self, unmet_mocks: Vec<String>) -> Result<Arc<Log>, Error> {
        let mut state = self.lock();
        self.freeze_state(&mut state);
        let log = Arc::new(Log {
            unmet_mocks,
            duration: self.clock.elapsed(),
            ..std::mem::take(&mut state.log)
        });
        state.finished = Some(Arc::clone(&log));
        state.misuse.take().map_or(Ok(log), Err)
    }
}

/// Whether a fault has yet to reach its place in a reply that has begun. That is decided from the
/// content, never from whether the client was still reading.
pub(super) fn awaits_its_fault(log: &Log, id: AttemptId) -> bool {
    let attempt = log.attempt(id);
    attempt.status.is_some()
        && attempt
            .holding
            .is_some_and(|applied| log.applied_fault(applied).firing == Firing::Pending)
}
