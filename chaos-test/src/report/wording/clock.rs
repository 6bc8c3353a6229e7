//! Notes on the limits of the virtual clock.

use crate::log::{AttemptRecord, Stop, WorkloadEnd};
use crate::plan::{Brief, Clock, millis};
use crate::report::Report;

/// Says which limit of the virtual clock may be behind a failure.
pub(in crate::report) fn virtual_clock_hints(report: &Report) -> Vec<String> {
    let (log, judgement) = (&report.log, &report.judgement);
    if report.plan.clock != Clock::Virtual || judgement.violations.is_empty() {
        return Vec::new();
    }
    let suspected = judgement.violations.iter().filter_map(|violation| violation.clock_hint);
    let mut hints: Vec<_> = suspected.map(str::to_owned).collect();
    hints.dedup();
    let unexplained_failure = matches!(
        log.workload_end(),
        Some(WorkloadEnd::Failed { .. } | WorkloadEnd::Panicked { .. })
    ) && judgement.pairing.open_chains().next().is_none();
    let ends = log.attempts.iter().filter_map(|attempt| attempt.ended());
    let last_traffic = ends.max().unwrap_or(log.workload_started).at;
    let jump = log.workload.as_ref().map(|(ended, _)| ended.at.saturating_sub(last_traffic));
    let jump = jump.unwrap_or_default();
    if unexplained_failure && !jump.is_zero() {
        hints.push(format!(
            "the clock jumped {} with no request open. I/O that bypasses the proxy does not hold the virtual \
             clock, so its timeout fires at once: send it through a dependency, or wrap it in \
             chaos.hold_clock",
            Brief(jump)
        ));
    }
    let was_left_unfaulted = |it: &AttemptRecord| {
        it.was_abandoned()
            && it.streamed
            && it.applied_faults.is_empty()
            && it.ended().is_some_and(|end| end.at > it.began().at)
    };
    if unexplained_failure && log.attempts.iter().any(was_left_unfaulted) {
        hints.push(
            "the clock jumped while the upstream's stream was silent, so a timeout may have fired early: \
             raise timeout if that was a slow model or MCP tool, and else use the real clock".to_owned(),
        );
    }
    if matches!(log.stop, Some(Stop::Hang(_))) {
        hints.push(
            "only tokio's timers follow the virtual clock: for a timeout on another timer, use the real clock and hangs_up_within".to_owned(),
        );
    }
    if log.slowest_upstream >= millis(500) {
        hints.push(
            "the upstream's own delays take no time on the virtual clock: put them in Fault::http_latency".to_owned(),
        );
    }
    hints
}
