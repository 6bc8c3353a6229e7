//! Did the experiment happen as planned?

use super::{Case, Offence, Problem};
use crate::log::{AppliedFaultId, Firing, Log};
use crate::plan::{Fault, ScheduleKind};

/// What became of one rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    /// The occurrences at which it fired.
    pub(crate) fired: Vec<u64>,
    /// Those at which it would have, in a dry run.
    pub(crate) rehearsed: Vec<u64>,
    /// The first selection that came to nothing.
    pub(crate) miss: Option<AppliedFaultId>,
    pub(crate) not_applicable: Option<AppliedFaultId>,
    /// The first stage of a storm or cascade that is not spent.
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

pub(super) fn unfired(case: &Case<'_>, progress: &[Progress]) -> Vec<Offence> {
    let attempt_of = |applied: Option<AppliedFaultId>| {
        applied.and_then(|applied| case.log.applied_fault(applied).attempt)
    };
    let offence = |(rule, progress): (usize, &Progress)| match progress.not_applicable {
        Some(applied) => Some(Problem::NotApplicable(applied).at(attempt_of(Some(applied)))),
        None => progress
            .fired
            .is_empty()
            .then(|| Problem::NotTriggered { rule }.at(attempt_of(progress.miss))),
    };
    judged(case, progress).filter_map(offence).collect()
}

pub(super) fn incomplete(case: &Case<'_>, progress: &[Progress]) -> Vec<Offence> {
    let partly_fired = judged(case, progress).filter(|(_, progress)| {
        !progress.completed && !progress.fired.is_empty() && progress.not_applicable.is_none()
    });
    let offence = |(rule, _)| {
        let record: &crate::log::RuleRecord = &case.log.rules[rule];
        match &record.rule.schedule.kind {
            ScheduleKind::Probability { window: Some(window), .. }
                if record.matches < *window.end() =>
            {
                Problem::WindowIncomplete { rule }.into()
            }
            _ => Problem::ScheduleIncomplete { rule }.into(),
        }
    };
    partly_fired.map(offence).collect()
}

/// A dry run is judged as if it had no rules.
fn judged<'a>(
    case: &Case<'_>,
    progress: &'a [Progress],
) -> impl Iterator<Item = (usize, &'a Progress)> {
    progress.iter().enumerate().take(if case.plan.dry_run { 0 } else { usize::MAX })
}
