//! One small function for each check.
//!
//! A check that a test asks for has the name of its `Expect` method, and takes the same arguments.

mod baseline;
mod breaker;
mod crash;
mod effects;
mod load;
mod models;
mod pacing;
mod replies;
mod retries;
mod sessions;
mod workload;
mod writes;

pub(super) use baseline::{FEWER_SUCCESSES, fewer_successes};
pub(super) use crash::service_crash;
pub(super) use retries::spare_probes;
pub(super) use writes::{is_a_guarded_write, writes_in};

use self::{
    baseline::*, breaker::*, crash::*, effects::*, load::*, models::*, pacing::*, replies::*,
    retries::*, sessions::*, workload::*, writes::*,
};
use super::finding::unreadable_body;
use super::{Case, MissingEvidence, Violation, missing, violation};
use crate::plan::{Check, Reason, call_by_name};

/// What a check found, or why it could not judge.
type Checked = Result<Vec<Violation>, MissingEvidence>;
type DefaultCheck = fn(&Case<'_>) -> Vec<Violation>;

/// What came of one of the test's checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckResult {
    Passed,
    Failed,
    Unjudged,
}

fn no_baseline() -> MissingEvidence {
    missing("there was no run without faults", "use run(), which can repeat the workload")
}

/// For the checks that only change how other things are judged.
fn modifier<T>(_: &Case<'_>, _: T) -> Checked {
    Ok(Vec::new())
}
use {modifier as failure_words, modifier as harmless, modifier as may_fail, modifier as polls};

/// All that is found, and the result of each of the test's checks.
pub(super) fn run(case: &Case<'_>) -> (Vec<Violation>, Vec<CheckResult>) {
    let expect = &case.plan.expect;
    let by_default: [(Reason, DefaultCheck); 6] = [
        (Reason::RetryAfterIgnored, hint_ignored),
        (Reason::RetriedPermanentError, permanent_error_retried),
        (Reason::IdempotencyKeyChanged, key_changed),
        (Reason::TooManyAttempts, past_the_cap),
        (Reason::ErrorPageLeaked, error_page_leaked),
        (Reason::OrphanedToolCall, orphaned_tool_call),
    ];
    let switched_on = by_default.into_iter().filter(|(reason, _)| !expect.allows(*reason));
    let mut found: Vec<_> = switched_on.flat_map(|(_, check)| check(case)).collect();
    found.extend(retried_after_cancel(case));
    let mut results = Vec::new();
    for (index, check) in expect.checks.iter().enumerate() {
        results.push(match call_by_name!(check, case) {
            Ok(violations) if violations.is_empty() => CheckResult::Passed,
            Ok(violations) => {
                found.extend(violations);
                CheckResult::Failed
            }
            Err(_) if expect.implied_from.is_some_and(|from| index >= from) => {
                CheckResult::Unjudged
            }
            Err(MissingEvidence { what, help }) => {
                let message = format!("{} could not be judged: {what}", check.key());
                found.push(violation(Reason::CheckInconclusive, message, help));
                CheckResult::Unjudged
            }
        });
    }
    for text in &case.log.unmet_mocks {
        let message = format!("a mock's expectation was not met: {text}");
        let help = "a request that a fault answers never reaches the mock, and a forwarded retry counts again";
        found.push(violation(Reason::MockExpectationFailed, message, help));
    }
    (found, results)
}
