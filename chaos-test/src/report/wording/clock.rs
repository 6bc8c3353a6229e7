use crate::judge::Problem;
use crate::log::WorkloadEnd;
use crate::plan::{Brief, Clock, millis};
use crate::report::Report;

/// Says which limit of the virtual clock may be behind a failure.
pub(in crate::report) fn virtual_clock_hints(report: &Report) -> Vec<String> {
    let (log, judgement) = (&report.log, &report.judgement);
    if report.plan.clock != Clock::Virtual || judgement.offences.is_empty() {
        return Vec::new();
    }
    let mut hints = Vec::new();
    let found =
        |is: fn(&Problem) -> bool| judgement.offences.iter().any(|offence| is(&offence.problem));
    if found(|problem| {
        matches!(problem, Problem::Runaway { .. } | Problem::RequestBudget | Problem::TimedOut)
    }) {
        hints.push(
            "std::time::Instant and SystemTime stay real on the virtual clock, so a time budget built on them \
             hardly runs down: use tokio::time::Instant, or limit the attempts"
                .to_owned(),
        );
    }
    let took_no_time = |problem: &Problem| match problem {
        Problem::HintIgnored { waited, .. } | Problem::WithinCooldown { waited, .. } => {
            waited.is_zero()
        }
        Problem::NoBackoff { wait, .. } | Problem::NoJitter { wait, .. } => wait.is_zero(),
        _ => false,
    };
    if found(took_no_time) {
        hints.push(
            "if the client does wait: std::thread::sleep takes no time on the virtual clock, so use tokio::time::sleep"
                .to_owned(),
        );
    }
    let unexplained_failure = matches!(
        log.workload_end(),
        Some(WorkloadEnd::Failed { .. } | WorkloadEnd::Panicked { .. })
    ) && judgement.pairing.open_chains().next().is_none();
    let last_traffic = log
        .attempts
        .iter()
        .filter_map(|attempt| attempt.ended())
        .max()
        .unwrap_or(log.workload_started);
    let jump = log
        .workload
        .as_ref()
        .map_or_else(Default::default, |(ended, _)| ended.at.saturating_sub(last_traffic.at));
    if unexplained_failure && !jump.is_zero() {
        hints.push(format!(
            "the clock jumped {} with no request open. I/O that bypasses the proxy does not hold the virtual \
             clock, so its timeout fires at once: send it through a dependency, or use the real clock",
            Brief(jump)
        ));
    }
    if log.slowest_upstream >= millis(500) {
        hints.push(
            "the upstream's own delays take no time on the virtual clock: put them in Fault::http_latency".to_owned(),
        );
    }
    hints
}
