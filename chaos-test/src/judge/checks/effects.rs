//! Checks on which requests were sent. `check` is the index of the one whose target is meant.

use super::Checked;
use crate::judge::{Case, MissingEvidence, Problem};
use crate::log::{AttemptId, Firing, Reach};
use crate::plan::Match;

fn watched(case: &Case<'_>, check: usize, answer: Match) -> Vec<AttemptId> {
    let matching =
        case.log.each_attempt().filter(|(_, attempt)| attempt.watched_by(check) == answer);
    matching.map(|(id, _)| id).collect()
}

/// With nothing found, a request that might have matched still leaves the question open.
fn unless_in_doubt(case: &Case<'_>, check: usize, found: Vec<crate::judge::Offence>) -> Checked {
    if found.is_empty() && !watched(case, check, Match::Unknown).is_empty() {
        Err(MissingEvidence::ReadableBody)
    } else {
        Ok(found)
    }
}

pub(super) fn never_calls(case: &Case<'_>, check: usize) -> Checked {
    let sent = watched(case, check, Match::Yes).into_iter();
    unless_in_doubt(case, check, sent.map(|id| Problem::Forbidden { check }.at([id])).collect())
}

pub(super) fn at_most_once(case: &Case<'_>, check: usize) -> Checked {
    let mut found = Vec::new();
    for call in &case.pairing.calls {
        let took_effect = |id: &&AttemptId| {
            let attempt = case.log.attempt(**id);
            attempt.watched_by(check) == Match::Yes
                && matches!(attempt.reach, Reach::Sent | Reach::Accepted)
        };
        let accepted: Vec<_> = call.iter().filter(took_effect).copied().collect();
        let key = |id: &AttemptId| case.log.attempt(*id).request.idempotency_key;
        if accepted.len() > 1
            && !accepted.iter().all(|id| key(id).is_some() && key(id) == key(&accepted[0]))
        {
            found.push(Problem::DuplicateEffect { times: accepted.len() }.at(accepted));
        }
    }
    let found = unless_in_doubt(case, check, found)?;
    if watched(case, check, Match::Yes).is_empty() {
        Err(MissingEvidence::MatchingRequest)
    } else {
        Ok(found)
    }
}

pub(super) fn falls_back(case: &Case<'_>, check: usize) -> Checked {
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
    let (since, first) = failures.chain(changed_replies).min().ok_or(MissingEvidence::Failure)?;
    let fell_back = watched(case, check, Match::Yes)
        .into_iter()
        .map(|id| log.attempt(id))
        .any(|attempt| attempt.succeeded() && attempt.began().tick > since);
    Ok(if fell_back { Vec::new() } else { vec![Problem::NoFallback { check }.at([first])] })
}
