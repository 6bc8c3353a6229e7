//! Measures how late a busy machine wakes a sleeper, for the checks that compare a client's waits.

use std::sync::Arc;
use std::time::Instant;

use super::Recorder;
use super::tasks::spawn;
use crate::plan::{Check, Timing, millis};

pub(super) fn watch(recorder: &Arc<Recorder>) {
    let compares_waits = |check: &Check| matches!(check, Check::Backoff() | Check::Jitter());
    let plan = &recorder.plan;
    if plan.timing() == Timing::Paused || !plan.expect.checks.iter().any(compares_waits) {
        return;
    }
    let own = Arc::clone(recorder);
    spawn(recorder, async move {
        loop {
            let started = Instant::now();
            tokio::time::sleep(millis(1)).await;
            // The timer rounds up by as much again.
            own.lock().note_lag(started.elapsed().saturating_sub(millis(2)));
        }
    });
}
