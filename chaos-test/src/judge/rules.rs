//! Judges whether each rule fired as planned.

use std::collections::BTreeSet;

use super::{Case, Violation, violation};
use crate::log::{AppliedFaultId, Firing, Log, RuleRecord};
use crate::plan::label::{counted, fault_label, listed};
use crate::plan::{Fault, FaultKind, Reason, Requirement, ScheduleKind};

/// What became of one rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    /// The occurrences at which it fired.
    pub(crate) fired: Vec<u64>,
    /// Those at which it would have, in a dry run.
    pub(crate) rehearsed: Vec<u64>,
    /// The first time that it selected a request and did not fire.
    pub(crate) miss: Option<AppliedFaultId>,
    pub(crate) not_applicable: Option<AppliedFaultId>,
    /// The first stage of a storm or cascade that has not fired in full.
    pub(crate) unspent_stage: Option<usize>,
    pub(crate) completed: bool,
}

pub(super) fn progress(log: &Log) -> Vec<Progress> {
    let mut all = vec![Progress::default(); log.rules.len()];
    let mut unspent: Vec<Vec<u64>> = log
        .rules
        .iter()
        .map(|record| record.rule.fault.stages().iter().map(Fault::burst).collect())
        .collect();
    for (index, applied) in log.applied_faults.iter().enumerate() {
        let progress = &mut all[applied.rule];
        match applied.firing {
            Firing::Fired => {
                progress.fired.push(applied.occurrence);
                let left = &mut unspent[applied.rule][applied.stage];
                *left = left.saturating_sub(1);
            }
            Firing::DryRun => progress.rehearsed.push(applied.occurrence),
            Firing::NotApplicable(_) => {
                _ = progress.not_applicable.get_or_insert(AppliedFaultId(index))
            }
            Firing::Pending | Firing::Hidden { .. } | Firing::Deferred => {
                progress.miss.get_or_insert(AppliedFaultId(index));
            }
        }
    }
    for ((progress, record), unspent) in all.iter_mut().zip(&log.rules).zip(unspent) {
        let last = record.rule.schedule.last_occurrence();
        let every_selection_fired = if record.rule.fault.is_sequence() {
            progress.unspent_stage = unspent.iter().position(|left| *left > 0);
            progress.unspent_stage.is_none()
        } else {
            last.is_none() || progress.miss.is_none()
        };
        progress.completed = !progress.fired.is_empty()
            && progress.not_applicable.is_none()
            && every_selection_fired
            && last.is_none_or(|last| record.matches >= last);
    }
    all
}

pub(super) fn unfired(case: &Case<'_>, progress: &[Progress]) -> Vec<Violation> {
    let log = case.log;
    let describe = |(rule, (record, progress)): (usize, (&RuleRecord, &Progress))| {
        let (selection, found) = match progress.not_applicable {
            Some(id) => (Some(id), not_applicable(log, id)),
            None if progress.fired.is_empty() => {
                (progress.miss, not_triggered(case, record, progress))
            }
            None => return None,
        };
        let attempt = selection.and_then(|id| log.applied_fault(id).attempt);
        Some(found.kind(rule).at(attempt, "selected here"))
    };
    log.rules.iter().zip(progress).enumerate().filter_map(describe).collect()
}

fn not_applicable(log: &Log, id: AppliedFaultId) -> Violation {
    let cause =
        if let Firing::NotApplicable(cause) = &log.applied_fault(id).firing { cause } else { "" };
    let message = format!("{} could not apply: {cause}", log.fault(id).name());
    let help = "aim the rule, by its target and schedule, at a request that this fault can act on";
    violation(Reason::FaultNotApplicable, message, help)
}

fn not_triggered(case: &Case<'_>, record: &RuleRecord, progress: &Progress) -> Violation {
    let fault = &record.rule.fault;
    let never_fired = |cause: &str, help: &str| {
        violation(Reason::FaultNotTriggered, format!("{} never fired: {cause}", fault.name()), help)
    };
    if let Some((cause, help)) = progress.miss.map(|miss| cause_of_miss(case.log, miss)) {
        return never_fired(&cause, help);
    }
    if record.matches > 0 {
        let seen = counted(record.matches, "match", "matches");
        let help = match fault.kind {
            FaultKind::Cascade { .. } => {
                "check that the schedule is reached, and that the first stage can apply"
            }
            _ => "pick an earlier occurrence, or make the workload send more",
        };
        return never_fired(&format!("the schedule selected none of {seen}"), help);
    }
    let help =
        format!("nothing reached the proxy: {}", case.plan.how_to_reach(&record.rule.target));
    let mut found = never_fired("nothing matched its target", &help);
    let arrived: BTreeSet<_> = case.log.each_attempt().map(|(id, _)| case.request(id)).collect();
    if !arrived.is_empty() {
        let target = format!("the target is  {}", record.rule.target);
        found.help = vec![target, format!("what arrived:  {}", listed(&arrived))];
    }
    let only = match fault.behaviour().needs {
        Some(Requirement::ReusedConnection) => {
            "only a request on a reused connection matches: send two through one client"
        }
        Some(Requirement::Stdio) => "only a call over stdio matches",
        Some(Requirement::McpToolCall) => "only an MCP tools/call matches",
        Some(Requirement::McpSession) => {
            "only a request with an MCP session id and a JSON-RPC id matches"
        }
        _ => return found,
    };
    found.help.push(only.to_owned());
    found
}

pub(super) fn incomplete(case: &Case<'_>, progress: &[Progress]) -> Vec<Violation> {
    let partly_fired = case.log.rules.iter().zip(progress).filter(|(_, progress)| {
        !progress.completed && !progress.fired.is_empty() && progress.not_applicable.is_none()
    });
    partly_fired.map(|(record, progress)| fired_in_part(case.log, record, progress)).collect()
}

fn fired_in_part(log: &Log, record: &RuleRecord, progress: &Progress) -> Violation {
    let (fault, schedule, matches) = (&record.rule.fault, &record.rule.schedule, record.matches);
    let unreached = schedule.last_occurrence().filter(|last| matches < *last);
    let shorten = "shorten it, or make the workload send more; one that is meant to stop early expects gives_up";
    let (cause, help) = match (progress.unspent_stage, unreached) {
        (Some(stage), _) if matches!(fault.kind, FaultKind::Cascade { .. }) => {
            let label = fault_label(&fault.stages()[stage]);
            (format!("stage {stage}, {label}, was not spent"), shorten)
        }
        (Some(_), _) => {
            (format!("{} of its {} were sent", progress.fired.len(), fault.burst()), shorten)
        }
        (None, Some(last)) => {
            (format!("its schedule runs to match {last}, and there were {matches}"), shorten)
        }
        (None, None) => progress.miss.map_or((String::new(), shorten), |id| cause_of_miss(log, id)),
    };
    let reason = match schedule.kind {
        ScheduleKind::Probability { .. } if unreached.is_some() => Reason::TriggerWindowIncomplete,
        _ => Reason::FaultScheduleIncomplete,
    };
    violation(reason, format!("{} fired only in part: {cause}", fault.name()), help)
}

fn cause_of_miss(log: &Log, miss: AppliedFaultId) -> (String, &'static str) {
    let applied = log.applied_fault(miss);
    let occurrence = applied.occurrence;
    match applied.firing {
        Firing::Hidden { by } => (
            format!(
                "on match {occurrence} it was hidden by rule {}, {}",
                by + 1,
                log.rules[by].rule.fault.name()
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
