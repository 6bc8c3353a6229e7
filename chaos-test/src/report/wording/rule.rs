use std::collections::BTreeSet;

use super::{counted, fault_label, listed, request_label};
use crate::judge::Progress;
use crate::log::{AppliedFaultId, Firing};
use crate::plan::{FaultKind, ScheduleKind};
use crate::report::Report;

/// `fired`, `fired on 2, 4`, `not fired`.
pub(in crate::report) fn progress_label(progress: &Progress) -> String {
    match (progress.fired.len(), progress.rehearsed.as_slice()) {
        (0, []) => "not fired".to_owned(),
        (0, rehearsed) => format!("dry run: would fire on {}", listed(rehearsed)),
        (1, _) if progress.completed => "fired".to_owned(),
        (count, _) if progress.completed => format!("fired {count} times"),
        _ => format!("fired only on {}", listed(&progress.fired)),
    }
}

/// For a random schedule: its seed, and the plain schedule that repeats this run.
pub(in crate::report) fn replay_hint(report: &Report, rule: usize) -> Option<String> {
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

pub(super) fn not_triggered(report: &Report, rule: usize) -> (String, Vec<String>) {
    let record = &report.log.rules[rule];
    let (fault, target) = (&record.rule.fault, &record.rule.target);
    let name = fault.name();
    if let Some(miss) = report.judgement.progress[rule].miss {
        let (cause, help) = cause_of_miss(report, miss);
        return (format!("{name} never fired: {cause}"), vec![help.to_owned()]);
    }
    if record.matches > 0 {
        let seen = counted(record.matches, "match", "matches");
        let help = match fault.kind {
            FaultKind::Cascade { .. } => {
                "check that the schedule is reached, and that the first stage can apply"
            }
            _ => "pick an earlier occurrence, or make the workload send more",
        };
        return (
            format!("{name} never fired: the schedule selected none of {seen}"),
            vec![help.to_owned()],
        );
    }
    let arrived: BTreeSet<_> =
        report.log.attempts.iter().map(|attempt| request_label(&report.plan, attempt)).collect();
    let mut help = if arrived.is_empty() {
        vec!["nothing reached the proxy: point the client at chaos.url(), or a command at $CHAOS_TEST_URL".to_owned()]
    } else {
        vec![format!("the target is  {target}"), format!("what arrived:  {}", listed(&arrived))]
    };
    help.extend(match fault.kind {
        FaultKind::StaleConnection => Some(
            "only a request on a reused connection matches: send two through one client".to_owned(),
        ),
        FaultKind::McpToolError => Some("only an MCP tools/call matches".to_owned()),
        FaultKind::McpSessionExpired => {
            Some("only a request with an MCP session id and a JSON-RPC id matches".to_owned())
        }
        _ => None,
    });
    (format!("{name} never fired: nothing matched its target"), help)
}

pub(super) fn incomplete(report: &Report, rule: usize) -> (String, Vec<String>) {
    let (record, progress) = (&report.log.rules[rule], &report.judgement.progress[rule]);
    let (fault, name) = (&record.rule.fault, record.rule.fault.name());
    let shorten = "shorten it, or make the workload send more; one that is meant to stop early expects gives_up";
    let (cause, help) =
        match (progress.unspent_stage, record.rule.schedule.last_occurrence(), progress.miss) {
            (Some(stage), ..) if matches!(fault.kind, FaultKind::Cascade { .. }) => (
                format!("stage {stage}, {}, was not spent", fault_label(&fault.stages()[stage])),
                shorten,
            ),
            (Some(_), ..) => {
                (format!("{} of its {} were sent", progress.fired.len(), fault.burst()), shorten)
            }
            (None, Some(last), _) if record.matches < last => (
                format!("its schedule runs to match {last}, and there were {}", record.matches),
                shorten,
            ),
            (None, _, miss) => {
                miss.map_or((String::new(), shorten), |miss| cause_of_miss(report, miss))
            }
        };
    (format!("{name} fired only in part: {cause}"), vec![help.to_owned()])
}

fn cause_of_miss(report: &Report, miss: AppliedFaultId) -> (String, &'static str) {
    let applied = report.log.applied_fault(miss);
    let occurrence = applied.occurrence;
    match applied.firing {
        Firing::Hidden { by } => (
            format!(
                "on match {occurrence} it was hidden by rule {}, {}",
                by + 1,
                report.log.rules[by].rule.fault.name()
            ),
            "of the faults that select one request only the first fires: give them different schedules",
        ),
        Firing::Deferred => (
            format!("its stage could not act on match {occurrence}"),
            "target requests whose responses the stage can act on",
        ),
        _ => (
            format!("match {occurrence} was over before the fault could act"),
            "check that the upstream answers, and that the client waits for it",
        ),
    }
}
