//! The message and the help for each finding.

use std::sync::Arc;

use super::difference::{near_miss, output_changed};
use super::lack::lacking;
use super::{counted, request_label, rule};
use crate::judge::{Offence, Problem};
use crate::log::{Firing, Log, Orphan, WorkloadEnd};
use crate::plan::{Brief, Dialect, Outcome, Provider, Reason};
use crate::report::{Report, redact};

/// What was wrong, and what to change.
pub(super) fn explain(
    report: &Report,
    offence: &Offence,
    baselines: &[Arc<Log>],
) -> (String, Vec<String>) {
    let (plan, log) = (&report.plan, &report.log);
    let subject =
        offence.attempts.last().map(|id| request_label(plan, log.attempt(*id))).unwrap_or_default();
    let target_of = |check: usize| {
        plan.expect.checks[check].target().map(ToString::to_string).unwrap_or_default()
    };
    let (message, help) = match &offence.problem {
        Problem::RunError(reason) => {
            let message = log
                .run_error
                .as_ref()
                .map_or("the workload's end was not recorded", |(_, text)| text);
            let help = match reason {
                Reason::BaselineFailed => {
                    "the timeline shows the run with no fault: make that one pass first"
                }
                _ => "the run could not be carried out, so this says nothing about the workload",
            };
            (message.to_owned(), help)
        }
        Problem::Interrupted => ("the run was interrupted".to_owned(), "run it again"),
        Problem::RequestBudget => (
            format!(
                "the run passed its budget of {}",
                counted(plan.max_requests, "request", "requests")
            ),
            "look for a loop with no end, or raise max_requests",
        ),
        Problem::TimedOut => (
            format!("the workload was still running after {}", Brief(plan.timeout)),
            match offence.attempts.is_empty() {
                true => "look for a wait with no end, or raise timeout",
                false => {
                    "it was waiting for a request that a fault held: give the client a timeout"
                }
            },
        ),
        Problem::Crashed => (
            match log.workload_end() {
                Some(WorkloadEnd::Signalled { signal }) => {
                    format!("the workload was killed by signal {signal}")
                }
                _ => "the workload panicked".to_owned(),
            },
            "a failed dependency should end in a retry or an error, not in a crash",
        ),
        Problem::WorkloadFailed => {
            ("the workload returned Err".to_owned(), after_failure(report, offence))
        }
        Problem::ExitCode(code) => (
            format!("the workload exited with code {code}, not {}", plan.success_exit_code),
            after_failure(report, offence),
        ),
        Problem::NotApplicable(applied) => {
            let cause = match &log.applied_fault(*applied).firing {
                Firing::NotApplicable(cause) => cause,
                _ => "",
            };
            (
                format!("{} could not apply: {cause}", log.fault(*applied).name()),
                "aim the rule, by its target and schedule, at a request that this fault can act on",
            )
        }
        Problem::NotTriggered { rule } => return rule::not_triggered(report, *rule),
        Problem::ScheduleIncomplete { rule } | Problem::WindowIncomplete { rule } => {
            return rule::incomplete(report, *rule);
        }
        Problem::BrokenBodyAccepted => (
            format!("the reply to {subject} was broken, and the workload succeeded all the same"),
            "treat a reply as failed if it lacks its last event or byte, or holds an error or an event that does not parse",
        ),
        Problem::Unrecovered => return unrecovered(report, offence, &subject),
        Problem::Unpaired => (
            format!("a failure of {subject} has no success of its own"),
            "pair_each_failure asks for one success for each failure; without it, one closes them all",
        ),
        Problem::FewerSuccesses { baseline, faulted } => (
            format!(
                "{subject} succeeded {}, against {baseline} with no fault",
                counted(*faulted, "time", "times")
            ),
            "what looks like a retry is a poll or a twin call: retry the one that failed",
        ),
        Problem::HintIgnored { .. }
            if log.attempt(offence.attempts[0]).request.dialect
                == Dialect::Model(Provider::Gemini) =>
        {
            (
                "retried before the server's hint had passed".to_owned(),
                "wait for the longer of your backoff and the hint, which Gemini gives as RetryInfo in the error's body",
            )
        }
        Problem::HintIgnored { .. } => (
            "retried before Retry-After had passed".to_owned(),
            "wait for the longer of your backoff and Retry-After",
        ),
        Problem::RetriedPermanentError => (
            format!("{subject} was sent again unchanged after a permanent error"),
            "retry only what can pass by itself; otherwise stop, change the request or renew the credentials",
        ),
        Problem::KeyChanged => (
            format!("a retry of {subject} carried another Idempotency-Key"),
            "make the key once, outside the retry loop",
        ),
        Problem::TooManyAttempts { made, limit } => (
            format!("{subject} was attempted {made} times, more than {limit}"),
            "lower the retry limit, and look for two layers of retries that multiply",
        ),
        Problem::Runaway { cap } => (
            format!("{subject} was attempted more than {cap} times, so the run was stopped"),
            "limit the attempts; a client that is meant to go on longer needs a higher max_attempts",
        ),
        Problem::NoTimeout { limit } => (
            format!(
                "the client waited on {subject} for more than {}, so the run was stopped",
                Brief(*limit)
            ),
            "give the whole request a deadline, its body included",
        ),
        Problem::ErrorPageLeaked => (
            format!("an injected error page came back in {subject}"),
            "check the status before using a body, and pass on a short error instead of the page",
        ),
        Problem::Orphaned(Orphan::CallWithoutResult) => (
            format!("the history in {subject} holds a tool call with no result"),
            "give every tool call a result, also when the tool failed or timed out",
        ),
        Problem::Orphaned(Orphan::ResultWithoutCall) => (
            format!("the history in {subject} holds a tool result with no call"),
            "keep a tool call and its result together when you trim the history",
        ),
        Problem::TooFewAttempts { made, least } => (
            format!(
                "{subject} was given up after {}, fewer than {least}",
                counted(*made, "attempt", "attempts")
            ),
            "raise the retry limit, and check that this kind of failure is retried at all",
        ),
        Problem::ErrorMismatch { text } => (
            format!("the workload's error does not hold {text:?}"),
            "carry the cause into the error that the caller sees",
        ),
        Problem::NoFallback { check } => (
            format!("no request to {} succeeded after the failure", target_of(*check)),
            "switch to the fallback once the first choice has failed",
        ),
        Problem::NoBackoff { wait, immediate } => (
            match immediate {
                true => format!("{subject} was retried with no wait"),
                false => format!("{subject} was retried every {}", Brief(*wait)),
            },
            "make each wait longer than the last, for example by doubling it",
        ),
        Problem::NoJitter { calls, wait } => (
            format!("{calls} calls that failed together retried together, after {}", Brief(*wait)),
            "add a random part to each wait",
        ),
        Problem::RetryStorm { retries, limit, per } => (
            format!(
                "{} fell within {}, more than {limit}",
                counted(*retries, "retry", "retries"),
                Brief(*per)
            ),
            "share one retry budget between all calls, or spread the retries out",
        ),
        Problem::TooManyInFlight { open, limit } => (
            format!("{open} requests were open at once, more than {limit}"),
            "bound the concurrency, retries included, for example with a semaphore",
        ),
        Problem::WithinCooldown { cooldown, .. } => (
            format!("{subject} was sent within the breaker's cooldown of {}", Brief(*cooldown)),
            "fail fast while the breaker is open, and open it again when a probe fails",
        ),
        Problem::ExtraProbe => (
            format!("{subject} was sent while the breaker's probe was still open"),
            "let one request through after the cooldown, and hold the rest until it succeeds",
        ),
        Problem::TooSlow { took, limit } => (
            format!("the workload took {}, longer than {}", Brief(*took), Brief(*limit)),
            "give the whole operation a deadline that its retries share",
        ),
        Problem::DuplicateEffect { times } => (
            format!("the upstream accepted {subject} {times} times"),
            "send one Idempotency-Key with every attempt, or do not repeat a write that may have landed",
        ),
        Problem::Forbidden { check } => (
            format!("{subject} was sent, and never_calls forbids {}", target_of(*check)),
            "decide in code, not in the prompt, whether this call may be made",
        ),
        Problem::TooManyTokens { used, limit, estimated } => (
            format!(
                "model requests used {used} tokens{}, more than {limit}",
                if *estimated { " (partly estimated)" } else { "" }
            ),
            "retry less, or send less with each attempt",
        ),
        Problem::TooCostly { requests, cost, limit } => (
            format!(
                "{} cost ${cost}, more than ${limit}",
                counted(*requests, "model request", "model requests")
            ),
            "retry less, or stop when the budget is spent",
        ),
        Problem::OutputChanged => return output_changed(report, baselines),
        Problem::CheckFailed { name, message } => (
            format!("the check {name:?} failed: {}", redact::quote(message, &log.secrets)),
            "compare the check with the timeline",
        ),
        Problem::MockUnmet(text) => (
            format!("a mock's expectation was not met: {text}"),
            "a request that a fault answers never reaches the mock, and a forwarded retry counts again",
        ),
        Problem::Inconclusive { check, lack } => {
            let (what, help) = lacking(*lack);
            (format!("{check} could not be judged: {what}"), help)
        }
        Problem::Unexpected { ending } => {
            let wanted = match plan.expect.outcome {
                Outcome::FailsWith(reason) => format!("fails_with {reason}"),
                outcome => outcome.name().to_owned(),
            };
            (
                format!("expected {wanted}, but {}", ending_label(*ending)),
                "change the fault or the expected outcome",
            )
        }
    };
    (message, vec![help.to_owned()])
}

pub(in crate::report) fn ending_label(ending: Reason) -> &'static str {
    match ending {
        Reason::RecoveryObserved => "the workload recovered",
        Reason::FaultTolerated => "the workload succeeded, and no call failed",
        Reason::GaveUp => "the workload gave up",
        Reason::CarriedOn => "the workload carried on without the failed call",
        _ => "the workload succeeded with no fault",
    }
}

fn after_failure(report: &Report, offence: &Offence) -> &'static str {
    let may_give_up = matches!(report.plan.expect.outcome, Outcome::GivesUp | Outcome::EndsSafely);
    let exited_with_zero = offence.problem == Problem::ExitCode(0);
    match (may_give_up, offence.attempts.is_empty()) {
        _ if exited_with_zero => {
            "status 0 reports no failure, and success.exit_code asks for another"
        }
        (true, _) => {
            "no injected failure was left standing, so the error is not the fault's: look at the workload's error"
        }
        (false, true) => "no call was left failed, so look at the workload's own error",
        (false, false) => "retry the failed call; if stopping is right, expect gives_up",
    }
}

fn unrecovered(report: &Report, offence: &Offence, subject: &str) -> (String, Vec<String>) {
    let last = offence.attempts[offence.attempts.len() - 1];
    let mut help = vec![
        "retry it, or return the error; if doing without it is right, expect carries_on".to_owned(),
    ];
    if report.log.attempt(last).request.dialect == Dialect::Tcp {
        return (
            format!("the workload succeeded, but no reconnection followed the broken {subject}"),
            help,
        );
    }
    help.extend(near_miss(report, last));
    (format!("the workload succeeded, but {subject} failed and never succeeded"), help)
}
