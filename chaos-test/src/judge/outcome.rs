//! Judges how the workload ended.

use super::{Case, Excuse, Violation, counted, violation};
use crate::log::{
    AttemptId, Chain, Conclusion, FailureKind, Firing, Reach, ServiceEnd, Stop, WorkloadEnd,
};
use crate::plan::{Brief, Clock, FaultKind, Outcome, Reason, ReplyEdit, StdioFault, Timing};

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
    let mut fired = log.applied_faults.iter().filter(|applied| applied.firing == Firing::Fired);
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

/// The violation for which the harness ended the run.
pub(super) fn stop(case: &Case<'_>) -> Option<Violation> {
    Some(match case.log.stop? {
        Stop::RequestBudget => {
            let budget = counted(case.plan.max_requests, "request", "requests");
            let message = format!("the run passed its budget of {budget}");
            let help = "look for a loop with no end, or raise max_requests";
            violation(Reason::RequestBudgetExceeded, message, help).endless()
        }
        Stop::Attempts(id) => {
            let (request, cap) = (case.request(id), case.plan.attempt_cap().unwrap_or_default());
            let message =
                format!("{request} was attempted more than {cap} times, so the run was stopped");
            let help = "limit the attempts; a client that is meant to go on longer needs a higher max_attempts";
            violation(Reason::TooManyAttempts, message, help).endless().at([id], "stopped here")
        }
        Stop::Turns(id, cap) => {
            let requests = counted(cap, "model request", "model requests");
            let message = format!("the workload made more than {requests}, so the run was stopped");
            let help = "limit the turns of the agent's loop, and end with an error at that limit";
            violation(Reason::UnboundedLoop, message, help).at([id], "stopped here")
        }
        Stop::Hang(id) => {
            let (request, cap) =
                (case.request(id), Brief(case.plan.hang_cap().unwrap_or_default()));
            let (what, help) = match is_a_hung_connect(case, id) {
                true => ("a connect that never completed".to_owned(), CONNECT_TIMEOUT),
                false if is_behind_a_flood(case, id) => (request, READ_STDERR),
                false => (request, "give the whole request a deadline, its body included"),
            };
            let message =
                format!("the client waited on {what} for more than {cap}, so the run was stopped");
            violation(Reason::NoTimeout, message, help).at([id], format!("held for {cap}"))
        }
    })
}

fn is_a_hung_connect(case: &Case<'_>, id: AttemptId) -> bool {
    case.log.fired_on(case.log.attempt(id)).any(|fault| fault.kind == FaultKind::ConnectHang)
}

fn is_behind_a_flood(case: &Case<'_>, id: AttemptId) -> bool {
    let mut fired = case.log.fired_on(case.log.attempt(id));
    fired.any(|fault| matches!(fault.kind, FaultKind::Stdio(StdioFault::StderrFlood { .. })))
}

/// For a workload that neither succeeded nor rightly gave up.
pub(super) fn workload_failure(case: &Case<'_>, ending: Reason) -> Option<Violation> {
    if ending == Reason::GaveUp || matches!(case.conclusion, Conclusion::Success { .. }) {
        return None;
    }
    let failed: Vec<_> = case.pairing.open_chains().map(|chain| chain.last()).collect();
    let met_its_own_write = |chain: &Chain| {
        let (first, last) = (case.log.attempt(chain.first()), case.log.attempt(chain.last()));
        first.reach == Reach::Accepted
            && !first.request.has_method(&["GET", "HEAD"])
            && last.is_upstream_error()
            && matches!(last.status, Some(400..500))
    };
    let help = match case.plan.expect.outcome {
        _ if case.pairing.open_chains().any(met_its_own_write) => {
            "the upstream had accepted the first attempt, and refused its retry: find out whether a write landed before you repeat it"
        }
        _ if failed.iter().any(|id| is_behind_a_flood(case, *id)) => READ_STDERR,
        Outcome::GivesUp | Outcome::EndsSafely => {
            "no call ended in an injected failure, so this is not giving up on one: the workload's error says what it met"
        }
        _ if failed.is_empty() => "no call was left failed, so look at the workload's own error",
        _ if failed.iter().any(|id| case.lost_its_server(*id)) => {
            "start the stdio server again, then retry the call; if stopping is right, expect gives_up"
        }
        _ => "retry the failed call; if stopping is right, expect gives_up",
    };
    let crash = |how: &str| {
        let help = "a failed dependency should end in a retry or an error, not in a crash";
        violation(Reason::WorkloadPanicked, format!("the workload {how}"), help)
    };
    let found = match case.log.workload_end() {
        Some(WorkloadEnd::Failed { .. }) => violation(
            Reason::WorkloadFailed,
            format!("the workload returned Err{}", left_failed(case)),
            help,
        ),
        Some(WorkloadEnd::Exited { code, .. }) => {
            let wanted = case.plan.success_exit_code;
            let message = match case.log.service.end {
                Some(ServiceEnd::GaveUpStarting) => {
                    format!("the service exited with code {code} before it was ready")
                }
                _ => format!("the workload exited with code {code}, not {wanted}"),
            } + &left_failed(case);
            let zero = "status 0 reports no failure, and success.exit_code asks for another";
            violation(
                Reason::WorkloadExitCodeMismatch,
                message,
                if *code == 0 { zero } else { help },
            )
        }
        Some(WorkloadEnd::Panicked { .. }) => crash("panicked"),
        Some(WorkloadEnd::Signalled { signal }) => crash(&format!("was killed by signal {signal}")),
        Some(WorkloadEnd::TimedOut) => return Some(timed_out(case)),
        _ => {
            let lost = run_error(Reason::InternalError, "the workload's end was not recorded");
            return Some(lost.at(failed, "selected here"));
        }
    };
    Some(found.at(failed, NEVER_SUCCEEDED))
}

/// What the traffic shows of why the workload failed, as the end of a sentence.
fn left_failed(case: &Case<'_>) -> String {
    let last = case.pairing.open_chains().max_by_key(|chain| chain.last());
    let sentence = last.and_then(|chain| {
        let fault = case.log.culprit(case.log.attempt(chain.first()))?;
        let (request, fault) = (case.request(chain.first()), fault.name());
        Some(match chain.attempts.len() {
            1 => format!("; {request} was never retried after {fault}"),
            attempts => {
                format!("; {request} met {fault}, and was given up after {attempts} attempts")
            }
        })
    });
    sentence.unwrap_or_default()
}

/// Whether the silence since its last attempt is like its earlier waits. A much longer one is a hang.
fn may_be_waiting(case: &Case<'_>, chain: &Chain) -> bool {
    let ended = case.log.attempt(chain.last()).ended().zip(case.log.workload.as_ref());
    let silence = ended.map(|(failed, (deadline, _))| deadline.at.saturating_sub(failed.at));
    silence
        .zip(chain.waits(case.log).map(|(_, wait, _)| wait).max())
        .is_some_and(|(silence, wait)| silence <= wait * 4)
}

/// A few waits that grow. An outage that outlasts them shows nothing, since the client may yet stop.
fn is_backing_off(case: &Case<'_>, chain: &Chain) -> bool {
    const MOST_WAITS: usize = 6;
    let waits: Vec<_> = chain.waits(case.log).map(|(_, wait, _)| wait).collect();
    matches!(waits[..], [first, .., last] if waits.len() <= MOST_WAITS && last * 2 > first * 3)
}

/// Whether the deadline came in the middle of a tool loop, which the workload might yet have ended.
fn was_still_looping(case: &Case<'_>) -> bool {
    // The deadline is in real time, and a loop may take no virtual time at all.
    let last_quarter = case.log.real_time.start + case.plan.timeout * 3 / 4;
    case.log.has_fired(&FaultKind::Edit(ReplyEdit::ToolLoop))
        && case.log.last_attempt_in_real_time > last_quarter
}

fn timed_out(case: &Case<'_>) -> Violation {
    let held = case.log.each_attempt().filter(|(_, attempt)| {
        attempt.failure().is_some_and(|failure| failure.kind == FailureKind::Unanswered)
    });
    let held: Vec<_> = held.map(|(id, _)| id).collect();
    let state = match case.log.service.end {
        Some(ServiceEnd::NeverReady) => "the service was still not ready",
        _ => "the workload was still running",
    };
    let jumps = &case.log.jumps;
    if jumps.is_stuck {
        let message = "the workload was stuck: every thread was asleep, with no request open and no timer that leads to one";
        return violation(Reason::WorkloadTimedOut, message, "look for a wait with no end");
    }
    let message = format!("{state} after {}", Brief(case.plan.timeout));
    let is_waiting = !held.is_empty() || case.pairing.open_chains().next().is_some();
    if let Some(why) = jumps.obstacle.as_ref().filter(|_| is_waiting) {
        let message = format!("{message}, and the clock could not jump because {why}");
        // An exploration chose its hangs and hints for a clock that jumps.
        let reason = if case.plan.expect.explored {
            Reason::FaultScheduleIncomplete
        } else {
            Reason::WorkloadTimedOut
        };
        return violation(
            reason,
            message,
            "use the real clock, with waits that fit into the timeout",
        );
    }
    if case.plan.expect.explored && was_still_looping(case) {
        let message = format!("{message}, with its tool loop still short of max_turns");
        let help = "raise timeout to see whether it stops";
        return violation(Reason::FaultScheduleIncomplete, message, help);
    }
    let is_retrying = |chain: &&Chain| {
        may_be_waiting(case, chain)
            || case.log.hint_outlasted_the_workload(case.log.attempt(chain.last()))
    };
    if let Some(chain) = case.pairing.open_chains().find(is_retrying).filter(|_| held.is_empty()) {
        let message =
            format!("{message}, with {} waiting for its next attempt", case.request(chain.last()));
        if case.plan.expect.explored
            && case.plan.clock == Clock::Real
            && is_backing_off(case, chain)
        {
            let help = "raise timeout to see whether it gives up";
            return violation(Reason::FaultScheduleIncomplete, message, help);
        }
        let help = match case.plan.timing() {
            Timing::Traced => {
                "it was still retrying at the deadline: raise timeout, or give up sooner"
            }
            _ => {
                "its waits add up to more than the timeout: raise timeout, use Clock::Virtual, or give up sooner"
            }
        };
        return violation(Reason::WorkloadTimedOut, message, help)
            .endless()
            .at([chain.last()], "not yet retried");
    }
    let (message, help) = match () {
        () if held.is_empty() => (message, "look for a wait with no end, or raise timeout"),
        () if held.iter().all(|id| is_a_hung_connect(case, *id)) => {
            (format!("{message}, with a connect that never completed"), CONNECT_TIMEOUT)
        }
        () if held.iter().any(|id| is_behind_a_flood(case, *id)) => (message, READ_STDERR),
        () => {
            (message, "it was waiting for a request that a fault held: give the client a timeout")
        }
    };
    violation(Reason::WorkloadTimedOut, message, help).endless().at(held, "no timeout")
}
