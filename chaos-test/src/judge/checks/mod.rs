//! One small function for each check.

mod baseline;
mod breaker;
mod effects;
mod load;
mod models;
mod pacing;
mod retries;
mod workload;

pub(super) use baseline::fewer_successes;

use super::{Case, MissingEvidence, Offence, Problem};
use crate::log::Stop;
use crate::plan::{Check, Reason};

/// What a check found, or what it lacked.
type Checked = Result<Vec<Offence>, MissingEvidence>;
type DefaultCheck = fn(&Case<'_>) -> Vec<Offence>;

/// The finding for which the harness ended the run.
pub(super) fn stop(case: &Case<'_>) -> Option<Offence> {
    Some(match case.log.stop? {
        Stop::RequestBudget => Problem::RequestBudget.into(),
        Stop::Attempts(id) => {
            Problem::Runaway { cap: case.plan.attempt_cap().unwrap_or_default() }.at([id])
        }
        Stop::Hang(id) => {
            Problem::NoTimeout { limit: case.plan.hang_cap().unwrap_or_default() }.at([id])
        }
    })
}

pub(super) fn run(case: &Case<'_>) -> Vec<Offence> {
    let expect = &case.plan.expect;
    let by_default: [(Reason, DefaultCheck); 6] = [
        (Reason::RetryAfterIgnored, retries::hint_ignored),
        (Reason::RetriedPermanentError, retries::permanent_error_retried),
        (Reason::IdempotencyKeyChanged, retries::key_changed),
        (Reason::TooManyAttempts, retries::past_the_cap),
        (Reason::ErrorPageLeaked, models::error_page_leaked),
        (Reason::OrphanedToolCall, models::orphaned_tool_call),
    ];
    let switched_on = by_default.into_iter().filter(|(reason, _)| !expect.allows(*reason));
    let mut found: Vec<_> = switched_on.flat_map(|(_, check)| check(case)).collect();
    for (index, check) in expect.checks.iter().enumerate() {
        match on_request(case, index, check) {
            Ok(offences) => found.extend(offences),
            Err(lack) => found.push(Problem::Inconclusive { check: check.key(), lack }.into()),
        }
    }
    found.extend(case.log.unmet_mocks.iter().map(|text| Problem::MockUnmet(text.clone()).into()));
    found
}

fn on_request(case: &Case<'_>, index: usize, check: &Check) -> Checked {
    match check {
        Check::MaxAttempts(limit) => Ok(retries::too_many(case, *limit)),
        Check::MinAttempts(least) => Ok(retries::too_few(case, *least)),
        Check::ErrorContains(text) => Ok(workload::error_contains(case, text)),
        Check::FallsBackTo(_) => effects::falls_back(case, index),
        Check::Backoff => pacing::backoff(case),
        Check::Jitter => pacing::jitter(case),
        Check::MaxRetryRate { count, per } => Ok(load::retry_rate(case, *count, *per)),
        Check::MaxInFlight(limit) => Ok(load::in_flight(case, *limit)),
        Check::CircuitBreaker { failures, cooldown } => {
            breaker::circuit_breaker(case, *failures, *cooldown)
        }
        Check::HangsUpWithin(_) => workload::ever_hung_up(case),
        Check::FinishesWithin(limit) => Ok(workload::finishes_within(case, *limit)),
        Check::AtMostOnce(_) => effects::at_most_once(case, index),
        Check::NeverCalls(_) => effects::never_calls(case, index),
        Check::MaxTokens(limit) => models::tokens(case, *limit),
        Check::MaxCostUsd { limit, per_call } => models::cost(case, *limit, *per_call),
        Check::MatchesBaseline => baseline::same_output(case),
        Check::Custom(custom) => Ok(workload::custom(case, custom)),
    }
}
