//! Checks on which requests were sent.

use super::{Checked, unreadable_body};
use crate::judge::bans::doubt;
use crate::judge::near_miss::near_miss;
use crate::judge::{Case, MissingEvidence, missing, violation};
use crate::log::{AttemptId, AttemptRecord, Chain, Firing, Reach};
use crate::plan::{Check, Match, Reason, Target};

/// The index under which the log holds each request's match against the check's target. The target
/// alone is not enough to find it, since `never_calls` matches more requests than other checks do.
fn index_of(case: &Case<'_>, is_it: impl Fn(&Check) -> bool) -> usize {
    case.plan.expect.checks.iter().position(is_it).expect("it is one of the plan's checks")
}

fn watched(case: &Case<'_>, check: usize, answer: Match) -> Vec<AttemptId> {
    let matching =
        case.log.each_attempt().filter(|(_, attempt)| attempt.watched_by(check) == answer);
    matching.map(|(id, _)| id).collect()
}

/// Whether the upstream accepted it, or got it and never answered.
pub(super) fn may_have_landed(attempt: &AttemptRecord) -> bool {
    matches!(attempt.reach, Reach::Sent | Reach::Accepted)
}

pub(super) fn never_calls(case: &Case<'_>, target: Target) -> Checked {
    let check = index_of(case, |check| matches!(check, Check::NeverCalls(own) if *own == target));
    let sent = watched(case, check, Match::Yes).into_iter().map(|id| {
        let asked_for = case.log.attempt(id).request.content.method_override.as_deref();
        let how = match asked_for.is_some() && asked_for == target.method.as_deref() {
            true => " with a method override",
            false => "",
        };
        let message =
            format!("{} was sent{how}, and never_calls forbids {target}", case.request(id));
        let help = "decide in code, not in the prompt, whether this call may be made";
        violation(Reason::ForbiddenCall, message, help).at([id], "forbidden")
    });
    let sent: Vec<_> = sent.collect();
    if sent.is_empty()
        && let Some(doubt) = doubt(case.plan, case.log, check, &target)
    {
        return Err(doubt);
    }
    Ok(sent)
}

pub(super) fn at_most_once(case: &Case<'_>, target: Target) -> Checked {
    let check = index_of(case, |check| matches!(check, Check::AtMostOnce(own) if *own == target));
    let mut found = Vec::new();
    for call in &case.pairing.calls {
        let took_effect = |id: &&AttemptId| {
            let attempt = case.log.attempt(**id);
            attempt.watched_by(check).is_yes() && may_have_landed(attempt)
        };
        let accepted: Vec<_> = call.iter().filter(took_effect).copied().collect();
        let key = |id: &AttemptId| case.log.attempt(*id).request.idempotency_key;
        if let [first, .., last] = accepted[..]
            && !accepted.iter().all(|id| key(id).is_some() && key(id) == key(&first))
        {
            let (request, times) = (case.request(last), accepted.len());
            let message = format!("the upstream accepted {request} {times} times");
            let help = "send one Idempotency-Key with every attempt, or do not repeat a write that may have landed";
            let note = format!("repeats #{}", first.number());
            found.push(violation(Reason::DuplicateEffect, message, help).at(accepted, note));
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    if !watched(case, check, Match::Unknown).is_empty() {
        return Err(unreadable_body());
    }
    if let Some(doubt) = case.pairing.open_chains().find_map(|it| possible_repeat(case, it, check))
    {
        return Err(doubt);
    }
    if watched(case, check, Match::Yes).is_empty() {
        return Err(missing(
            "no request matched its target",
            "compare the target with the timeline",
        ));
    }
    Ok(found)
}

/// A write that may have landed, and then one with another id: its retry, or a second order.
fn possible_repeat(case: &Case<'_>, chain: &Chain, check: usize) -> Option<MissingEvidence> {
    let attempts = || chain.attempts.iter().map(|id| case.log.attempt(*id));
    let landed = attempts().find(|it| it.watched_by(check).is_yes() && may_have_landed(it))?;
    let miss = near_miss(case, chain.last()).filter(|miss| miss.only_in_ids)?;
    let key = landed.request.idempotency_key;
    let what = format!("{} may have landed, and {}", case.request(chain.last()), miss.words);
    let help = "send one Idempotency-Key with every attempt, and make ids and times outside the retry loop";
    (key.is_none() || key != case.log.attempt(miss.id).request.idempotency_key)
        .then(|| missing(what, help))
}

pub(super) fn falls_back_to(case: &Case<'_>, target: Target) -> Checked {
    let log = case.log;
    let failures = case
        .recoveries
        .iter()
        .filter_map(|row| Some((log.attempt(row.failure).retryable_from()?, row.failure)));
    let changed_replies = (log.applied_faults.iter())
        .filter(|applied| {
            applied.firing == Firing::Fired && log.fault_of(applied).changes_content()
        })
        .filter_map(|applied| applied.attempt.map(|id| (log.attempt(id).began().tick, id)));
    let Some((since, first)) = failures.chain(changed_replies).min() else {
        return Err(missing("no call failed", "use a fault that makes a call fail"));
    };
    let check = index_of(case, |check| matches!(check, Check::FallsBackTo(own) if *own == target));
    let fell_back = watched(case, check, Match::Yes)
        .into_iter()
        .map(|id| log.attempt(id))
        .any(|attempt| attempt.succeeded() && attempt.began().tick > since);
    let message = format!("the fallback ({target}) did not succeed after the failure");
    let help = "switch to the fallback once the first choice has failed";
    let none = violation(Reason::FallbackNotObserved, message, help);
    Ok(if fell_back { Vec::new() } else { vec![none.at([first], "no fallback followed")] })
}
