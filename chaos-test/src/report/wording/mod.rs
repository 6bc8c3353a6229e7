//! The words for attempts, rules and the workload, and the findings as a report lists them.

mod attempt;
mod clock;

pub(super) use attempt::handlings;
pub(crate) use attempt::{failure_kind, result_label};
#[cfg(feature = "cli")]
pub(super) use clock::long_steps_note;
pub(super) use clock::virtual_clock_hints;

use super::{Finding, Report};
pub(crate) use crate::judge::request_label;
use crate::judge::{self, Progress, Violation, printable};
use crate::log::{Log, ServiceEnd, WorkloadEnd};
use crate::plan::label::listed;
use crate::plan::{Plan, ScheduleKind};

/// Merges the violations that differ only in which attempts they are about.
pub(super) fn findings(report: &Report) -> Vec<Finding> {
    let alike = |a: &Violation, b: &Violation| {
        (a.reason(), &a.kind) == (b.reason(), &b.kind) && !a.attempts.is_empty()
    };
    let finding = |group: &[Violation]| {
        let Violation { mut message, help, .. } = group[0].clone();
        if group.len() > 1 {
            message += &format!(", and {} more like it", group.len() - 1);
        }
        let mut attempts: Vec<_> =
            group.iter().flat_map(|violation| &violation.attempts).copied().collect();
        attempts.sort_unstable();
        attempts.dedup();
        let help = help.iter().map(|line| printable(line)).collect();
        // It may quote a target of the test's, and that a secret.
        let message = printable(&report.plan.redact.text(&message));
        Finding { reason: group[0].reason(), message, help, attempts }
    };
    report.judgement.violations.chunk_by(alike).map(finding).collect()
}

/// How the workload ended, in its own words where it left any.
pub(super) fn workload_label(report: &Report) -> Option<String> {
    let log = &report.log;
    let quote = |text: &str| judge::quote(text, &[&log.secrets[..], &log.command_secrets].concat());
    let service = log.service.end.as_ref();
    let own = match log.workload_end()? {
        WorkloadEnd::Exited { code, .. } if service == Some(&ServiceEnd::GaveUpStarting) => {
            format!("never ran, since the service exited with code {code} before it was ready")
        }
        _ if service == Some(&ServiceEnd::NeverReady) => {
            "was given up, since the service did not get ready".to_owned()
        }
        WorkloadEnd::Returned { .. } => "returned Ok".to_owned(),
        WorkloadEnd::Failed { error } => format!("returned Err: {}", quote(error)),
        WorkloadEnd::Panicked { message } => format!("panicked: {}", quote(message)),
        WorkloadEnd::Exited { code, .. } => format!("exited with code {code}"),
        WorkloadEnd::Signalled { signal } => format!("was killed by signal {signal}"),
        WorkloadEnd::TimedOut if log.jumps.is_stuck => "was stopped".to_owned(),
        WorkloadEnd::TimedOut => "was still running at the deadline".to_owned(),
        WorkloadEnd::Interrupted => "was interrupted".to_owned(),
        WorkloadEnd::Stopped => "was stopped".to_owned(),
    };
    Some(match service {
        // A failed baseline has no other finding to say it.
        Some(ServiceEnd::Crashed { how }) if log.run_error.is_some() => {
            format!("{own}; the service {how}")
        }
        _ => own,
    })
}

/// What was learnt to vary from run to run, if anything was.
pub(crate) fn varying_note(plan: &Plan) -> Option<String> {
    let names = plan.same_call.varying.names().join(", ");
    (!names.is_empty())
        .then(|| printable(&format!("these vary with no fault, and were left out: {names}")))
}

/// That the client may have made calls which nothing saw, if a reply gave it the means.
pub(crate) fn bypass_note(plan: &Plan, log: &Log) -> Option<String> {
    let upstream = |index: &usize| match &*plan.dependencies[*index].name {
        "" => "the upstream".to_owned(),
        name => format!("the upstream of `{name}`"),
    };
    (!log.named_upstreams.is_empty()).then(|| {
        printable(&format!(
            "a reply names {} by its own address, so a client that follows that link leaves the \
             proxy, and no fault or check sees it; if the link is built from Host, set \
             keep_host on the dependency",
            listed(log.named_upstreams.iter().map(upstream))
        ))
    })
}

/// `fired`, `fired on 2, 4`, `not fired`.
pub(super) fn progress_label(progress: &Progress) -> String {
    match (progress.fired.len(), progress.rehearsed.as_slice()) {
        (0, []) => "not fired".to_owned(),
        (0, rehearsed) => format!("dry run: would fire on {}", listed(rehearsed)),
        (1, _) if progress.completed => "fired".to_owned(),
        (count, _) if progress.completed => format!("fired {count} times"),
        _ => format!("fired only on {}", listed(&progress.fired)),
    }
}

/// For a random schedule: its seed, and the plain schedule that repeats this run.
pub(super) fn replay_hint(report: &Report, rule: usize) -> Option<String> {
    let schedule = &report.log.rules[rule].rule.schedule;
    let ScheduleKind::Probability { .. } = schedule.kind else { return None };
    let seed = schedule.seed_in(report.plan.seed, rule);
    let picked: Vec<_> =
        report.log.applied_by_rule(rule).map(|applied| applied.occurrence).collect();
    Some(match picked.is_empty() {
        true => format!("seed {seed} picked no match"),
        false => format!("seed {seed} picked these; to pin them, use schedule = {picked:?}"),
    })
}
