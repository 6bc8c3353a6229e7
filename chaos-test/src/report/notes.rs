//! What a reader should know that is no finding.

use super::Report;
use super::wording::{self, virtual_clock_hints};
use crate::judge::{drift_notes, unserved_notes};
use crate::plan::Dialect;

/// Whether another caller's request could have been taken for a retry, or the reverse.
pub(super) fn identical_calls(report: &Report) -> Option<&'static str> {
    let (pairing, log) = (&report.judgement.pairing, &report.log);
    let is_repeated = |call: &Vec<_>| {
        let attempts = || call.iter().map(|id| log.attempt(*id));
        attempts().any(|it| it.failed_by_fault() && it.request.dialect != Dialect::Tcp)
            && attempts().filter(|it| it.succeeded() && it.request.content.range.is_none()).count()
                > 1
    };
    let expect = &report.plan.expect;
    match (expect.needs_baseline() || expect.explored, pairing.doubtful) {
        (true, false) => None,
        (true, true) => Some(
            "several callers may make one call, so which attempt retried which is in doubt; a same_call header settles it",
        ),
        (false, true) => Some(
            "identical calls overlapped, so which attempt retried which is in doubt; matches_baseline or a same_call header settles it",
        ),
        (false, false) => pairing.calls.iter().any(is_repeated).then_some(
            "a call was made more than once, so what looks like a retry may be another caller's or a poll; matches_baseline or a same_call header settles it",
        ),
    }
}

/// Where the run did not keep to a script or a recording. An exploration has its own notes for that.
pub(super) fn unserved(report: &Report) -> Vec<String> {
    let (plan, log) = (&report.plan, &report.log);
    let is_alone = !plan.expect.explored && report.exploration().is_none();
    match is_alone && report.log.run_error.is_none() {
        true => [unserved_notes(plan, log, |_| true), drift_notes(plan, log)].concat(),
        false => Vec::new(),
    }
}

/// Those of one run, for its message and its `diagnostics`.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let mut notes = virtual_clock_hints(report);
    notes.extend(wording::varying_note(&report.plan).filter(|_| report.exploration().is_none()));
    // An exploration says it once, for all its runs.
    let is_alone = !report.plan.expect.explored;
    notes.extend(wording::bypass_note(&report.plan, &report.log).filter(|_| is_alone));
    notes.extend(unserved(report));
    notes.extend(identical_calls(report).map(str::to_owned));
    let is_tcp = |id| report.log.attempt(id).request.dialect == Dialect::Tcp;
    let reconnected =
        report.judgement.pairing.chains.iter().any(|chain| chain.closed && is_tcp(chain.first()));
    if reconnected {
        notes.push("on a TCP dependency this proves a reconnection and no more; the workload's assertions prove the rest".to_owned());
    }
    notes
}
