use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::Checked;
use crate::judge::{Case, MissingEvidence, Offence, Problem};
use crate::log::{Conclusion, WorkloadEnd};
use crate::plan::{CustomCheck, Outcome};

pub(super) fn error_contains(case: &Case<'_>, text: &str) -> Vec<Offence> {
    // `Debug` escapes the quotes and line breaks inside a string.
    let quoted = format!("{text:?}");
    let holds = |error: &str| error.contains(text) || error.contains(&quoted[1..quoted.len() - 1]);
    let satisfied = match (case.conclusion, case.log.workload_end()) {
        (Conclusion::ReportedFailure { error }, _) => holds(error),
        (_, Some(WorkloadEnd::Exited { stderr, .. })) if holds(stderr) => true,
        // Whether there should have been an error at all is for the outcome to say.
        (Conclusion::Success { .. }, _) => {
            matches!(case.plan.expect.outcome, Outcome::GivesUp | Outcome::EndsSafely)
        }
        (Conclusion::Neither, _) => true,
    };
    if satisfied {
        Vec::new()
    } else {
        vec![Problem::ErrorMismatch { text: text.to_owned() }.into()]
    }
}

/// The proxy itself stops a run in which the client waits too long. A client that was
/// never kept waiting until it left has not shown that it would.
pub(super) fn ever_hung_up(case: &Case<'_>) -> Checked {
    let held =
        case.log.attempts.iter().any(|attempt| {
            attempt.was_held && attempt.was_abandoned() && attempt.failure().is_some()
        });
    if held { Ok(Vec::new()) } else { Err(MissingEvidence::HeldRequest) }
}

pub(super) fn finishes_within(case: &Case<'_>, limit: Duration) -> Vec<Offence> {
    let took = case.log.workload_duration();
    if took > limit { vec![Problem::TooSlow { took, limit }.into()] } else { Vec::new() }
}

pub(super) fn custom(case: &Case<'_>, check: &CustomCheck) -> Vec<Offence> {
    let calls = case.log.calls(case.plan, case.pairing);
    let result = catch_unwind(AssertUnwindSafe(|| (check.run)(&calls)));
    let failure = result.unwrap_or_else(|_| Err("the check panicked".to_owned())).err();
    failure
        .map(|message| Problem::CheckFailed { name: check.name.clone(), message }.into())
        .into_iter()
        .collect()
}
