//! When a run lets the virtual clock of its programs jump.

use std::sync::Arc;
use std::time::Duration;

use super::setup_error::{SetupError, proxy_failed};
use crate::log::Moment;
use crate::plan::{Error, Plan, Timing, Transport};
use crate::proxy::Recorder;
use crate::tolerances::{EXACT_PART_OF_A_HANG, LONGEST_FIRST_WAIT};
use crate::tracer::{self, TracedRun, Tracer};

pub(super) fn require_a_tracer(plan: &Plan) -> Result<(), Error> {
    let Some(why) = (plan.timing() == Timing::Traced).then(tracer::obstacle).flatten() else {
        return Ok(());
    };
    let problem = format!("a program cannot have the virtual clock: {why}; use the real one");
    Err(Error::invalid("clock", problem))
}

/// None unless the run's clock is one for programs.
pub(super) fn start_tracer(recorder: &Arc<Recorder>) -> Result<Option<Tracer>, SetupError> {
    let expects_callers = recorder.plan.dependencies.iter().any(|it| it.is_real);
    let run = Run { recorder: Arc::clone(recorder), felt_until: None };
    let time = recorder.clock.shifted_time().cloned();
    time.map(|time| Tracer::start(time, recorder.network.clone(), expects_callers, run))
        .transpose()
        .map_err(proxy_failed)
}

struct Run {
    recorder: Arc<Recorder>,
    /// With the traffic that it was worked out for, since that takes a look at every attempt.
    felt_until: Option<(u64, Option<Duration>)>,
}

impl TracedRun for Run {
    fn traffic(&self) -> u64 {
        self.recorder.clock.ticks()
    }

    fn limit(&mut self) -> Duration {
        let (recorder, traffic) = (&self.recorder, self.traffic());
        let has_started = recorder.read(|log| log.workload_started != Moment::default());
        let has_ended = recorder.lock().held_back_end().is_some();
        if !recorder.is_running() {
            return Duration::ZERO;
        }
        if recorder.plan.runs_a_command && has_started && !has_ended {
            return Duration::MAX;
        }
        // A service is being driven in real time: by a function, or by the harness as it probes for
        // readiness or waits for the last calls. So only the waits that a fault causes are skipped.
        self.felt_until.take_if(|(known_for, _)| *known_for != traffic);
        let work_out = || (traffic, recorder.read(|log| log.fault_is_felt_until(&recorder.plan)));
        match self.felt_until.get_or_insert_with(work_out).1 {
            Some(until) if has_ended => until,
            Some(until) => until + LONGEST_FIRST_WAIT,
            None => Duration::ZERO,
        }
    }

    fn timeout(&self) -> Duration {
        self.recorder.plan.timeout
    }

    /// Only a hang is expected to last for an hour, and no length of it can pass for a correct wait.
    fn exact_for(&self) -> Duration {
        match self.recorder.read(|log| log.held_attempts().next().is_some()) {
            true => self.recorder.plan.expect.hang_limit().unwrap_or(EXACT_PART_OF_A_HANG),
            false => Duration::MAX,
        }
    }

    fn note_obstacle(&self, obstacle: Option<String>) {
        self.recorder.lock().jumps().obstacle = obstacle;
    }

    fn note_a_long_step(&self) {
        self.recorder.lock().jumps().took_long_steps = true;
    }

    fn is_out_of_timers(&self) {
        let mut dependencies = self.recorder.plan.dependencies.iter();
        // A real server may yet speak, on an open connection or on its stdout.
        let may_be_woken = dependencies.any(|it| it.is_real && it.transport == Transport::Stdio)
            || self.recorder.read(|log| log.attempts.iter().any(|it| it.ended().is_none()));
        if !may_be_woken {
            self.recorder.lock().workload_is_stuck();
        }
    }
}
