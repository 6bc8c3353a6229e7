//! Checks on each retry, and on how many there were.

use std::collections::HashSet;
use std::time::Duration;

use super::Checked;
use crate::judge::handling::{Evidence, is_probe};
use crate::judge::{Case, ChainEnd, Excuse, Handling, Violation, counted, missing, violation};
use crate::log::{AttemptId, AttemptRecord, Chain, Pairing, WorkloadEnd};
use crate::plan::{Brief, Check, Fault, FaultKind, Reason, Timing, WorkloadFault};
use crate::tolerances::{HANG_UP_LAG, STEP_SHARE, VIRTUAL_WAIT_NOISE};

/// Each failure and the attempt that retried it: their ids, then their records.
fn each_retry<'a>(
    case: &Case<'a>,
) -> impl Iterator<Item = ([AttemptId; 2], [&'a AttemptRecord; 2])> {
    let pairs = case.pairing.retries().map(|(retry, failed, _)| [failed, retry]);
    let pairs = pairs.filter(|[failed, _]| !case.spare_probes.contains(failed));
    pairs.map(|ids| (ids, ids.map(|id| case.log.attempt(id))))
}

/// The attempts of each probe that is sent as often with no fault, and so retries nothing.
pub(in crate::judge) fn spare_probes(
    evidence: Evidence<'_>,
    pairing: &Pairing,
) -> HashSet<AttemptId> {
    let is_spare = |call: &&Vec<AttemptId>| {
        let first = evidence.log.attempt(call[0]);
        let usual = || evidence.baseline.map_or(0, |it| it.attempts(&first.request).len());
        call.len() > 1 && call.len() <= usual() && is_probe(evidence, first)
    };
    pairing.calls.iter().filter(is_spare).flatten().copied().collect()
}

pub(super) fn hint_ignored(case: &Case<'_>) -> Vec<Violation> {
    let early = each_retry(case).filter_map(|(ids, [failed, retry])| {
        let waited = failed.gap_to(retry);
        let hint = failed.failure()?.hint.filter(|hint| waited < hint.least_wait())?;
        let (name, source) = match failed.request.dialect.hint_location() {
            Some(location) => ("the server's hint", format!("the hint, {location}")),
            None => ("Retry-After", "Retry-After".to_owned()),
        };
        let message = format!("retried before {name} had passed");
        let help = format!("wait for the longer of your backoff and {source}");
        let note = format!("waited {}, was asked for {}", Brief(waited), Brief(hint.wait));
        Some(
            violation(Reason::RetryAfterIgnored, message, &help)
                .after_waiting(waited)
                .at(ids, note),
        )
    });
    early.collect()
}

pub(super) fn permanent_error_retried(case: &Case<'_>) -> Vec<Violation> {
    let repeats = each_retry(case)
        .filter(|(_, [failed, retry])| case.log.repeats_permanent_error(failed, retry));
    let describe = |([failed, retry], _): ([AttemptId; 2], _)| {
        let request = case.request(retry);
        let message = format!("{request} was sent again unchanged after a permanent error");
        let help = "retry only what can pass by itself; otherwise stop, change the request or renew the credentials";
        let note = format!("#{} was permanent", failed.number());
        violation(Reason::RetriedPermanentError, message, help).at([failed, retry], note)
    };
    repeats.map(describe).collect()
}

pub(super) fn key_changed(case: &Case<'_>) -> Vec<Violation> {
    // Under its old key, a request would only get the same useless reply again.
    let was_answered = |failed| {
        case.log.culprit(failed).is_some_and(|it: &Fault| it.changes_content() || it.ends_a_turn())
    };
    let changes = each_retry(case)
        .filter(|(_, [failed, retry])| failed.key_differs(retry) && !was_answered(failed));
    let describe = |([failed, retry], _): ([AttemptId; 2], _)| {
        let message = format!("a retry of {} carried another Idempotency-Key", case.request(retry));
        let help = "make the key once, outside the retry loop";
        let note = format!("another key than #{}", failed.number());
        violation(Reason::IdempotencyKeyChanged, message, help).at([failed, retry], note)
    };
    changes.map(describe).collect()
}

/// `max_attempts` at the default cap, for a test that sets no limit of its own.
pub(super) fn past_the_cap(case: &Case<'_>) -> Vec<Violation> {
    let cap = case.plan.attempt_cap().filter(|_| case.plan.expect.attempt_limit().is_none());
    cap.and_then(|cap| max_attempts(case, cap).ok()).unwrap_or_default()
}

pub(super) fn max_attempts(case: &Case<'_>, limit: u64) -> Checked {
    let too_long = case.pairing.chains.iter().filter(|chain| chain.attempts.len() as u64 > limit);
    let violations = too_long.map(|chain| {
        let (request, made) = (case.request(chain.last()), chain.attempts.len());
        let message = format!("{request} was attempted {made} times, more than {limit}");
        let help = "lower the retry limit, and look for two layers of retries that multiply";
        let note = format!("attempt {made}, of {limit} allowed");
        violation(Reason::TooManyAttempts, message, help).at(chain.attempts.clone(), note)
    });
    Ok(violations.collect())
}

pub(super) fn min_attempts(case: &Case<'_>, least: u64) -> Checked {
    let failed = |(chain, _): (&Chain, _)| case.log.attempt(chain.last()).ended();
    let is_open = |(_, end): &(_, &ChainEnd)| !end.handling.has_a_successor();
    // Of calls that run side by side, the last to fail ends the workload while the others still wait.
    let fatal = case
        .chains()
        .filter(|(_, end)| end.handling == Handling::GaveUp)
        .max_by_key(|it| failed(*it));
    let was_cut_short = |chain: &Chain| {
        fatal.is_some_and(|(other, _)| {
            let (ours, theirs) = (case.log.attempt(chain.last()), case.log.attempt(other.first()));
            other.first() != chain.first()
                && ours.ended().is_some()
                && (theirs.began_before_the_end_of(ours) || is_waiting(case, ours))
        })
    };
    let owes_a_retry = |excuse| matches!(excuse, None | Some(Excuse::DefaultModel));
    let short = case.chains().filter(is_open).filter(|(_, end)| owes_a_retry(end.excuse));
    let may_give_up = |last: AttemptId| {
        case.got_a_useless_reply(last)
            || case.log.attempt(last).asks_for_longer_than(case.plan.expect.wait_limit())
            || case.log.was_cancelled()
    };
    // It was cancelled for another call's failure, before its own had reached the client.
    let never_heard = |chain: &Chain| {
        let last = case.log.attempt(chain.last());
        let is_its_cause = |(other, end): (&Chain, &ChainEnd)| {
            end.handling == Handling::GaveUp
                && case.log.attempt(other.last()).ended() < last.ended()
        };
        last.was_abandoned() && !last.was_held && case.chains().any(is_its_cause)
    };
    let short = short.filter(|(chain, _)| !may_give_up(chain.last()) && !never_heard(chain));
    let short = short.map(|(chain, end)| (chain, end.attempts));
    let too_short = short.filter(|(chain, made)| (*made as u64) < least && !was_cut_short(chain));
    let violations = too_short.map(|(chain, made)| {
        let request = case.request(chain.last());
        let attempts = counted(made, "attempt", "attempts");
        let message = format!("{request} was given up after {attempts}, fewer than {least}");
        let help = match case.lost_its_server(chain.last()) {
            true => "the stdio server had exited: start it again, or no retry can reach it",
            false => "raise the retry limit, and check that this kind of failure is retried at all",
        };
        let note = format!("attempt {made}, of {least} required");
        violation(Reason::TooFewAttempts, message, help).at(chain.attempts.clone(), note)
    });
    Ok(violations.collect())
}

pub(super) fn max_wait(case: &Case<'_>, limit: Duration) -> Checked {
    if case.pairing.chains.is_empty() {
        return Err(missing("no call failed", "use a fault that makes a call fail"));
    }
    let mut found = Vec::new();
    let limit_and_lag = limit
        + match case.plan.timing() {
            Timing::Real => HANG_UP_LAG,
            Timing::Paused => VIRTUAL_WAIT_NOISE,
            Timing::Traced => HANG_UP_LAG + limit / STEP_SHARE,
        };
    for (chain, end) in case.chains() {
        let last = case.log.attempt(chain.last());
        // A poll's next turn is no retry that it waited for.
        if case.evidence().is_target(last, |check| matches!(check, Check::Polls(_))) {
            continue;
        }
        let stand_in = end.by.filter(|by| *by != chain.last() && end.handling.has_a_successor());
        let last_wait = match (stand_in, &case.log.workload, last.ended()) {
            (Some(by), ..) => Some((last.gap_to(case.log.attempt(by)), by)),
            (_, Some((deadline, WorkloadEnd::TimedOut)), Some(failed)) if end.by.is_none() => {
                Some((deadline.at.saturating_sub(failed.at), chain.last()))
            }
            _ => None,
        };
        let waits = chain.waits(case.log).map(|(_, wait, retry)| (wait, retry)).chain(last_wait);
        if let Some((wait, id)) = waits.max().filter(|(wait, _)| *wait > limit_and_lag) {
            let (request, wait, limit) = (case.request(chain.last()), Brief(wait), Brief(limit));
            let message =
                format!("{request} waited {wait} for its next attempt, longer than {limit}");
            let help = "cap the backoff, and give up on a hint that is longer than you can wait";
            let too_long = violation(Reason::WaitedTooLong, message, help);
            found.push(too_long.at([id], format!("waited {wait}")));
        }
    }
    Ok(found)
}

pub(super) fn retried_after_cancel(case: &Case<'_>) -> Vec<Violation> {
    let is_held = |id: &AttemptId| {
        let culprit = case.log.culprit(case.log.attempt(*id));
        culprit.is_some_and(|fault| fault.kind == FaultKind::Workload(WorkloadFault::Cancelled))
    };
    let later_attempt = |(chain, end): (&Chain, &ChainEnd)| {
        let mut from_the_cancel = chain.attempts.iter().copied().skip_while(|id| !is_held(id));
        let held = from_the_cancel.next()?;
        let next = from_the_cancel.next().or(end.by.filter(|_| end.handling.has_a_successor()))?;
        let message = format!("{} was sent after the workload was cancelled", case.request(next));
        let help =
            "let a cancellation end the retry loop and its waits, and any task that it spawned";
        let note = format!("#{} was cancelled", held.number());
        Some(violation(Reason::RetriedAfterCancel, message, help).at([held, next], note))
    };
    case.chains().filter_map(later_attempt).collect()
}

/// Whether it ran beside another call, and its hint had yet to pass when the workload ended.
fn is_waiting(case: &Case<'_>, failed: &AttemptRecord) -> bool {
    let overlaps = |other: &AttemptRecord| {
        other.began() != failed.began()
            && other.began_before_the_end_of(failed)
            && failed.began_before_the_end_of(other)
    };
    case.log.hint_outlasted_the_workload(failed) && case.log.attempts.iter().any(overlaps)
}
