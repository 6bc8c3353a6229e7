//! Judges how the workload ended: well, in a failure, at the deadline, or stopped by the harness.

mod deadline;
mod failure;
mod stop;

pub(super) use failure::workload_failure;
pub(super) use stop::stop;

use super::{Case, Excuse, Violation, violation};
use crate::log::{AttemptId, Conclusion};
use crate::plan::{FaultKind, Outcome, Reason, StdioFault};

pub(super) const NEVER_SUCCEEDED: &str = "never succeeded";
const CONNECT_TIMEOUT: &str =
    "give the client a connect timeout; a read timeout starts only once it is connected";

const READ_STDERR: &str = "the server was blocked on its stderr, which nothing read: read that \
                           pipe, or let the server inherit yours";

/// The reason with which the run passes, if nothing is found against it.
pub(super) fn ending(case: &Case<'_>) -> Reason {
    let outcome = case.plan.expect.outcome;
    let unrecovered = case.recoveries.iter().any(|row| row.closed_by.is_none());
    let carried_on = match outcome {
        Outcome::CarriesOn => unrecovered || case.pairing.open_chains().next().is_some(),
        _ => case.chains().any(|(_, end)| {
            !end.handling.closes() && end.excuse.is_some()
                || end.handling.is_handled() && outcome == Outcome::EndsSafely
        }),
    };
    match case.conclusion {
        Conclusion::ReportedFailure { .. } if case.log.was_cancelled() => Reason::GaveUp,
        Conclusion::ReportedFailure { .. }
            if matches!(outcome, Outcome::GivesUp | Outcome::EndsSafely)
                && had_cause_to_give_up(case) =>
        {
            Reason::GaveUp
        }
        Conclusion::Success { .. } if carried_on => Reason::CarriedOn,
        _ if !case.recoveries.is_empty() => Reason::RecoveryObserved,
        _ if case.log.faults_fired() > 0 => Reason::FaultTolerated,
        _ => Reason::BaselineSucceeded,
    }
}

fn had_cause_to_give_up(case: &Case<'_>) -> bool {
    let log = case.log;
    let mut fired = log.fired();
    let never_answered = |dependency| {
        !log.attempts.iter().any(|it| it.request.dependency == Some(dependency) && it.succeeded())
    };
    case.pairing.open_chains().any(|chain| log.attempt(chain.last()).failed_by_fault())
        || case.pairing.chains.iter().any(|chain| chain.may_end_in_a_summary(log))
        || fired.any(|applied| log.fault_of(applied).changes_content())
        || case.shut_ports().any(never_answered)
}

pub(crate) fn ending_label(ending: Reason) -> &'static str {
    match ending {
        Reason::RecoveryObserved => "the workload recovered",
        Reason::FaultTolerated => "the workload succeeded, and no call failed",
        Reason::GaveUp => "the workload gave up",
        Reason::CarriedOn => "the workload carried on without the failed call",
        _ => "the workload succeeded with no fault",
    }
}

/// For a run that ended well, but not as the test asked.
pub(super) fn unexpected(case: &Case<'_>, ending: Reason) -> Option<Violation> {
    let outcome = case.plan.expect.outcome;
    let mut ends = case.chain_ends.iter();
    let mut wanted = outcome.name().to_owned();
    let was_asked_for = match outcome {
        Outcome::Survives | Outcome::EndsSafely => true,
        Outcome::Recovers if ending == Reason::CarriedOn => ends.any(|end| {
            end.handling.closes()
                || matches!(end.excuse, Some(Excuse::ExpectedFallback | Excuse::NoRetryOwed))
        }),
        Outcome::Recovers => ending == Reason::RecoveryObserved,
        Outcome::Tolerates if ending == Reason::CarriedOn => {
            ends.all(|end| end.excuse == Some(Excuse::NothingLost))
        }
        Outcome::Tolerates => matches!(ending, Reason::FaultTolerated | Reason::BaselineSucceeded),
        Outcome::GivesUp => ending == Reason::GaveUp,
        Outcome::CarriesOn => ending == Reason::CarriedOn,
        Outcome::FailsWith(reason) => {
            wanted += &format!(" {reason}");
            false
        }
    };
    let message = format!("expected {wanted}, but {}", ending_label(ending));
    let help = "change the fault or the expected outcome";
    (!was_asked_for).then(|| violation(Reason::UnexpectedOutcome, message, help))
}

/// For a run that could not be carried out.
pub(super) fn run_error(reason: Reason, message: &str) -> Violation {
    let help = match reason {
        Reason::BaselineFailed => {
            "the timeline shows the run with no fault: make that one pass first"
        }
        _ => "the run could not be carried out, so this says nothing about the workload",
    };
    violation(reason, message, help)
}

fn is_a_hung_connect(case: &Case<'_>, id: AttemptId) -> bool {
    case.log.fired_on(case.log.attempt(id)).any(|fault| fault.kind == FaultKind::ConnectHang)
}

fn is_behind_a_flood(case: &Case<'_>, id: AttemptId) -> bool {
    let mut fired = case.log.fired_on(case.log.attempt(id));
    fired.any(|fault| matches!(fault.kind, FaultKind::Stdio(StdioFault::StderrFlood { .. })))
}
