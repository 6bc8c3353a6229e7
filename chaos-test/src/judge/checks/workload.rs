//! Checks on the workload as a whole.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::Checked;
use crate::judge::{Case, missing, quote, violation};
use crate::log::{Conclusion, WorkloadEnd};
use crate::plan::{Brief, CustomCheck, Outcome, Reason};

/// `Debug` escapes the quotes and line breaks inside a string.
fn holds(said: &str, text: &str) -> bool {
    let quoted = format!("{text:?}");
    said.contains(text) || said.contains(&quoted[1..quoted.len() - 1])
}

pub(super) fn output_contains(case: &Case<'_>, text: String) -> Checked {
    let output = match (case.conclusion, case.log.workload_end()) {
        (Conclusion::Success { output }, _) => output,
        // Whether it should have succeeded is for the outcome to say.
        _ if case.plan.expect.outcome != Outcome::GivesUp => return Ok(Vec::new()),
        (_, Some(WorkloadEnd::Exited { stdout, .. })) => stdout,
        _ => return Err(missing("a function that fails has no output", "use error_contains")),
    };
    let message = format!("the workload's output does not hold {text:?}");
    let mut lacks =
        violation(Reason::OutputMismatch, message, "a fault must not keep it from the output");
    lacks.excerpt.push((
        "output",
        quote(output, &[&case.log.secrets[..], &case.log.command_secrets].concat()),
    ));
    Ok(Vec::from_iter((!holds(output, &text)).then_some(lacks)))
}

pub(super) fn error_contains(case: &Case<'_>, text: String) -> Checked {
    let holds = |error: &str| holds(error, &text);
    let satisfied = match (case.conclusion, case.log.workload_end()) {
        (Conclusion::ReportedFailure { error }, _) => holds(error),
        (_, Some(WorkloadEnd::Exited { stderr, .. })) if holds(stderr) => true,
        // Whether there should have been an error at all is for the outcome to say.
        (Conclusion::Success { .. }, _) => {
            matches!(case.plan.expect.outcome, Outcome::GivesUp | Outcome::EndsSafely)
        }
        (Conclusion::Neither, _) => true,
    };
    let message = format!("the workload's error does not hold {text:?}");
    let help = "carry the cause into the error that the caller sees";
    Ok(Vec::from_iter((!satisfied).then(|| violation(Reason::ErrorMismatch, message, help))))
}

/// The proxy itself stops a run in which the client waits past the limit. What is left to check is
/// that a fault did hold a request until the client left.
pub(super) fn hangs_up_within(case: &Case<'_>, _limit: Duration) -> Checked {
    let held =
        case.log.attempts.iter().any(|attempt| {
            attempt.was_held && attempt.was_abandoned() && attempt.failure().is_some()
        });
    let what = "no fault held a request until the client left, or up to the limit";
    let help = "hold one for longer than the limit, as http_hang does";
    if held { Ok(Vec::new()) } else { Err(missing(what, help)) }
}

pub(super) fn finishes_within(case: &Case<'_>, limit: Duration) -> Checked {
    let took = case.log.workload_duration();
    let message = format!("the workload took {}, longer than {}", Brief(took), Brief(limit));
    let help = "give the whole operation a deadline that its retries share";
    Ok(Vec::from_iter((took > limit).then(|| violation(Reason::TooSlow, message, help))))
}

pub(super) fn custom(case: &Case<'_>, check: &CustomCheck) -> Checked {
    let calls = case.log.calls(case.plan, case.pairing);
    let result = catch_unwind(AssertUnwindSafe(|| (check.run)(&calls)));
    let Err(error) = result.unwrap_or_else(|_| Err("the check panicked".to_owned())) else {
        return Ok(Vec::new());
    };
    let message =
        format!("the check {:?} failed: {}", check.name, quote(&error, &case.log.secrets));
    Ok(vec![violation(Reason::CheckFailed, message, "compare the check with the timeline")])
}
