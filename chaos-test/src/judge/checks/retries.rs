use crate::judge::{Case, Offence, Problem};
use crate::log::AttemptRecord;

/// Judges each failure together with the attempt that retried it.
fn each_retry(
    case: &Case<'_>,
    judge: impl Fn(&AttemptRecord, &AttemptRecord) -> Option<Problem>,
) -> Vec<Offence> {
    let offence = |(retry, failed, _)| {
        Some(judge(case.log.attempt(failed), case.log.attempt(retry))?.at([failed, retry]))
    };
    case.pairing.retries().filter_map(offence).collect()
}

pub(super) fn hint_ignored(case: &Case<'_>) -> Vec<Offence> {
    each_retry(case, |failed, retry| {
        let hint = failed.failure()?.hint?;
        let waited = failed.gap_to(retry);
        (waited < hint.least_wait()).then_some(Problem::HintIgnored { waited, asked: hint.wait })
    })
}

pub(super) fn permanent_error_retried(case: &Case<'_>) -> Vec<Offence> {
    each_retry(case, |failed, retry| {
        case.log.repeats_permanent_error(failed, retry).then_some(Problem::RetriedPermanentError)
    })
}

pub(super) fn key_changed(case: &Case<'_>) -> Vec<Offence> {
    each_retry(case, |failed, retry| failed.key_differs(retry).then_some(Problem::KeyChanged))
}

pub(super) fn past_the_cap(case: &Case<'_>) -> Vec<Offence> {
    let cap = case.plan.attempt_cap().filter(|_| case.plan.expect.attempt_limit().is_none());
    cap.map_or_else(Vec::new, |cap| too_many(case, cap))
}

pub(super) fn too_many(case: &Case<'_>, limit: u64) -> Vec<Offence> {
    let too_long = case.pairing.chains.iter().filter(|chain| chain.attempts.len() as u64 > limit);
    too_long
        .map(|chain| {
            let made = chain.attempts.len() as u64;
            Problem::TooManyAttempts { made, limit }.at(chain.attempts.iter().copied())
        })
        .collect()
}

pub(super) fn too_few(case: &Case<'_>, least: u64) -> Vec<Offence> {
    let too_short =
        case.pairing.open_chains().filter(|chain| (chain.attempts.len() as u64) < least);
    too_short
        .map(|chain| {
            let made = chain.attempts.len() as u64;
            Problem::TooFewAttempts { made, least }.at(chain.attempts.iter().copied())
        })
        .collect()
}
