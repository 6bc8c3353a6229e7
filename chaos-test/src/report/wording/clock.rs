//! Notes on the limits of the virtual clock.

use crate::log::{AttemptRecord, Stop, WorkloadEnd};
use crate::plan::{Brief, Timing, millis};
use crate::report::Report;

/// Says which limit of the virtual clock may be behind a failure.
pub(in crate::report) fn virtual_clock_hints(report: &Report) -> Vec<String> {
    match report.plan.timing() {
        _ if report.judgement.violations.is_empty() => Vec::new(),
        Timing::Real => Vec::new(),
        Timing::Paused => tokio_hints(report),
        Timing::Traced => program_hints(report),
    }
}

fn program_hints(report: &Report) -> Vec<String> {
    let (jumps, mut hints) = (&report.log.jumps, Vec::new());
    if let (Some(why), Some(WorkloadEnd::TimedOut)) = (&jumps.obstacle, report.log.workload_end()) {
        hints.push(format!("the clock could not jump, so waits took real time: {why}"));
    }
    hints.extend(long_steps_note(report));
    let has_failed = matches!(report.log.workload_end(), Some(WorkloadEnd::Exited { .. }))
        && report.log.output(&report.plan).is_none();
    let is_unexplained = has_failed && report.judgement.pairing.open_chains().next().is_none();
    let is_real = report.plan.dependencies.iter().any(|it| it.is_real);
    if jumps.skipped >= millis(1000) && (is_unexplained || has_failed && is_real) {
        let more = if is_real { ", or have had a signature or a token refused" } else { "" };
        hints.push(format!(
            "the clock skipped {}, while everything outside the workload kept real time. It may have given up \
             on something that was slow or silent{more}: try the real clock",
            Brief(jumps.skipped)
        ));
    }
    hints
}

/// It is said of a run that passes too, unless that has only sat through a hang.
pub(in crate::report) fn long_steps_note(report: &Report) -> Option<String> {
    let may_matter = !report.judgement.violations.is_empty()
        || report.log.attempts.iter().any(|it| !it.was_held && it.failed_by_fault());
    (report.log.jumps.took_long_steps && may_matter).then(|| {
        "the program kept waking, so the clock took longer steps. A wait or a timeout that counts ticks, and \
         never reads the clock, was stretched many times over: check such a one on the real clock".to_owned()
    })
}

fn silent_stream_hint(report: &Report) -> Option<String> {
    let was_left_unfaulted = |it: &AttemptRecord| {
        it.was_abandoned()
            && it.streamed
            && it.applied_faults.is_empty()
            && it.ended().is_some_and(|end| end.at > it.began().at)
    };
    report.log.attempts.iter().any(was_left_unfaulted).then(|| {
        "the clock jumped while the upstream's stream was silent, so a timeout may have fired early: \
         raise timeout if that was a slow model or MCP tool, and else use the real clock".to_owned()
    })
}

fn tokio_hints(report: &Report) -> Vec<String> {
    let (log, judgement) = (&report.log, &report.judgement);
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
    hints.extend(silent_stream_hint(report).filter(|_| unexplained_failure));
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
