use std::collections::HashSet;

use super::{Case, Offence, Problem};
use crate::log::{Conclusion, FailureKind, Firing, WorkloadEnd};
use crate::plan::{FaultKind, Outcome, Reason};

/// How the run ended well, if nothing is found against it.
pub(super) fn ending(case: &Case<'_>) -> Reason {
    let outcome = case.plan.expect.outcome;
    let unrecovered = case.recoveries.iter().any(|row| row.closed_by.is_none());
    match case.conclusion {
        Conclusion::ReportedFailure { .. }
            if matches!(outcome, Outcome::GivesUp | Outcome::EndsSafely)
                && had_cause_to_give_up(case) =>
        {
            Reason::GaveUp
        }
        Conclusion::Success { .. } if unrecovered && outcome == Outcome::CarriesOn => {
            Reason::CarriedOn
        }
        _ if !case.recoveries.is_empty() => Reason::RecoveryObserved,
        _ if case.log.faults_fired() > 0 => Reason::FaultTolerated,
        _ => Reason::BaselineSucceeded,
    }
}

fn had_cause_to_give_up(case: &Case<'_>) -> bool {
    let log = case.log;
    let mut fired = log.applied_faults.iter().filter(|applied| applied.firing == Firing::Fired);
    case.pairing.open_chains().any(|chain| log.attempt(chain.last()).failed_by_fault())
        || fired.any(|applied| log.fault_of(applied).changes_content())
}

pub(super) fn was_asked_for(outcome: Outcome, ending: Reason) -> bool {
    match outcome {
        Outcome::Survives | Outcome::EndsSafely => true,
        Outcome::Recovers => ending == Reason::RecoveryObserved,
        Outcome::Tolerates => matches!(ending, Reason::FaultTolerated | Reason::BaselineSucceeded),
        Outcome::GivesUp => ending == Reason::GaveUp,
        Outcome::CarriesOn => ending == Reason::CarriedOn,
        Outcome::FailsWith(_) => false,
    }
}

pub(super) fn workload_offence(case: &Case<'_>, ending: Reason) -> Option<Offence> {
    if ending == Reason::GaveUp || matches!(case.conclusion, Conclusion::Success { .. }) {
        return None;
    }
    let problem = match case.log.workload_end() {
        Some(WorkloadEnd::Failed { .. }) => Problem::WorkloadFailed,
        Some(WorkloadEnd::Exited { code, .. }) => Problem::ExitCode(*code),
        Some(WorkloadEnd::Panicked { .. } | WorkloadEnd::Signalled { .. }) => Problem::Crashed,
        Some(WorkloadEnd::TimedOut) => {
            let held = case.log.each_attempt().filter(|(_, attempt)| {
                attempt.failure().is_some_and(|failure| failure.kind == FailureKind::Unanswered)
            });
            return Some(Problem::TimedOut.at(held.map(|(id, _)| id)));
        }
        _ => Problem::RunError(Reason::InternalError),
    };
    Some(problem.at(case.pairing.open_chains().map(|chain| chain.last())))
}

/// The failures that a workload which claims success never made up for.
pub(super) fn unrecovered(case: &Case<'_>) -> Vec<Offence> {
    let mut found = Vec::new();
    let mut in_open_chains = HashSet::new();
    let still_open: HashSet<_> = case
        .recoveries
        .iter()
        .filter(|row| row.closed_by.is_none())
        .map(|row| row.failure)
        .collect();
    for chain in case.pairing.open_chains() {
        let broken_body = case.log.culprit(case.log.attempt(chain.last())).is_some_and(|fault| {
            matches!(fault.kind, FaultKind::Stream(_) | FaultKind::TruncatedBody { .. })
                || (fault.acts_on_connections()
                    && case.log.attempt(chain.last()).status >= Some(200))
        });
        let problem = if broken_body { Problem::BrokenBodyAccepted } else { Problem::Unrecovered };
        found.push(problem.at(chain.attempts.iter().copied()));
        in_open_chains.extend(chain.attempts.iter().copied());
    }
    let mut unpaired: Vec<_> = still_open.difference(&in_open_chains).copied().collect();
    unpaired.sort_unstable();
    found.extend(unpaired.into_iter().map(|failure| Problem::Unpaired.at([failure])));
    found
}
