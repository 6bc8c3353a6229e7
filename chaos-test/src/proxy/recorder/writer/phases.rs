//! The run's own steps in the log: its milestones, why it stops, how its workload ends, and the freeze.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use tracing::debug;

use super::{LogWriter, Phase};
use crate::log::{
    AttemptEvent, AttemptId, Event, Jumps, Log, Milestone, Moment, ServiceEnd, Stop, WorkloadEnd,
};
use crate::plan::{Error, Reason, ScriptUse};

impl LogWriter {
    pub(crate) fn milestone(&mut self, milestone: Milestone) {
        // A workload that was killed starts a second time.
        let is_first = self.log.workload_started == Moment::default();
        if is_first && matches!(milestone, Milestone::WorkloadStarted { .. }) {
            self.log.workload_started = self.clock.now();
        }
        self.append(Event::Milestone(Box::new(milestone)));
    }

    /// Ends the run because it cannot be carried out. The first such error stands.
    pub(crate) fn fail(&mut self, reason: Reason, message: String) {
        if self.log.run_error.is_none() {
            self.log.run_error = Some((reason, message));
            self.append(Event::RunError);
        }
        self.halt();
    }

    /// Ends the run because the test itself is wrong.
    pub(crate) fn refuse(&mut self, error: Error) {
        self.misuse.get_or_insert(error);
        self.halt();
    }

    /// Ends the run because the client has sat through a fault for longer than it may.
    pub(in crate::proxy) fn stop_hang(&mut self, id: AttemptId) {
        if self.is_awaited(id) {
            self.stop(Stop::Hang(id));
        }
    }

    pub(super) fn stop(&mut self, stop: Stop) {
        if self.phase == Phase::Running {
            debug!(?stop, "run stopped");
            self.log.stop = Some(stop);
            self.halt();
        }
    }

    fn halt(&mut self) {
        self.freeze();
        (self.hooks.on_stop)();
    }

    /// The first end to be told stands.
    ///
    /// Whatever the workload has not received by now, it never will, so open attempts end here
    /// and not when their hang-ups happen to be seen.
    ///
    /// With a service, an end of the workload's own takes effect only at `release_end`.
    pub(crate) fn workload_ended(&mut self, end: WorkloadEnd) {
        let is_imposed =
            matches!(end, WorkloadEnd::TimedOut | WorkloadEnd::Interrupted | WorkloadEnd::Stopped);
        if self.plan.service.is_some() && self.phase == Phase::Running && !is_imposed {
            self.held_back.get_or_insert((self.clock.elapsed(), end));
        } else {
            self.log_end(end);
        }
    }

    /// Ends the run as its deadline would.
    pub(crate) fn workload_is_stuck(&mut self) {
        if self.phase == Phase::Running {
            self.log.jumps.is_stuck = true;
            self.log_end(WorkloadEnd::TimedOut);
            self.halt();
        }
    }

    pub(crate) fn jumps(&mut self) -> &mut Jumps {
        &mut self.log.jumps
    }

    pub(crate) fn held_back_end(&self) -> Option<&WorkloadEnd> {
        self.held_back.as_ref().map(|(_, end)| end)
    }

    pub(crate) fn release_end(&mut self) {
        if let Some((at, end)) = self.held_back.take().filter(|_| self.log.workload.is_none()) {
            self.log.service.overtime = self.clock.elapsed() - at;
            self.log_end(end);
        }
    }

    /// Teardown may break a service, so only an end during the run counts. A crash ends the run.
    pub(crate) fn service_ended(&mut self, end: ServiceEnd) {
        if self.phase == Phase::Running {
            self.log.service.end = Some(end);
            if self.log.service_crashed() {
                self.halt();
            }
        }
    }

    /// Ends the run, with `end` in place of the workload's own.
    pub(crate) fn service_never_served(&mut self, why: ServiceEnd, end: WorkloadEnd) {
        if self.phase == Phase::Running {
            self.log.service.end = Some(why);
            self.log_end(end);
            self.halt();
        }
    }

    fn log_end(&mut self, end: WorkloadEnd) {
        if self.log.workload.is_none() && self.finished.is_none() {
            self.enter(Phase::Draining, &AttemptEvent::WorkloadEnded);
            self.log.workload = Some((self.clock.now(), end));
            self.append(Event::WorkloadCompleted);
        }
    }

    pub(crate) fn freeze(&mut self) {
        self.enter(Phase::Frozen, &AttemptEvent::RunEnded);
    }

    /// Tells every attempt of a later phase, and enters it.
    fn enter(&mut self, phase: Phase, event: &AttemptEvent) {
        if phase > self.phase {
            debug!(?phase, "phase changed");
            for id in (0..self.log.attempts.len()).map(AttemptId) {
                self.report(id, event.clone());
            }
            self.phase = phase;
            self.phase_changed.send_replace(phase);
        }
    }

    /// Hands over the finished log.
    pub(crate) fn finish(
        &mut self,
        unmet_mocks: Vec<String>,
        scripts: Vec<(usize, ScriptUse)>,
    ) -> Result<Arc<Log>, Error> {
        self.freeze();
        self.log.secrets.extend(self.plan.redact.texts().map(str::to_owned));
        let duration = self.clock.elapsed();
        self.log.real_time.end = UNIX_EPOCH.elapsed().unwrap_or_default();
        self.log.jumps.skipped = self.clock.skipped();
        let log = Arc::new(Log { unmet_mocks, scripts, duration, ..std::mem::take(&mut self.log) });
        self.finished = Some(Arc::clone(&log));
        self.misuse.take().map_or(Ok(log), Err)
    }
}
