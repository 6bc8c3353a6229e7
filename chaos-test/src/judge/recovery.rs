//! Pairs each failure that a fault caused with the success that made up for it.

use std::collections::HashMap;

use super::{ChainEnd, Handling};
use crate::log::{AttemptId, Log, Pairing};

/// A failure that a fault caused, and the success that made up for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recovery {
    pub(crate) failure: AttemptId,
    pub(crate) closed_by: Option<AttemptId>,
    /// That of its chain.
    pub(crate) handling: Handling,
}

pub(super) fn recoveries(
    log: &Log,
    pairing: &Pairing,
    ends: &[ChainEnd],
    pair_each_failure: bool,
) -> Vec<Recovery> {
    let mut rows = Vec::new();
    for (chain, &ChainEnd { handling, by, .. }) in pairing.chains.iter().zip(ends) {
        let closed_by = by.filter(|_| handling.closes());
        let failures = chain.attempts.iter().filter(|id| log.attempt(**id).failed_by_fault());
        rows.extend(failures.map(|&failure| Recovery { failure, closed_by, handling }));
    }
    rows.sort_by_key(|row| row.failure);
    if pair_each_failure {
        let mut own = one_for_each(log, pairing);
        // What closed a chain without being a success of its call makes up for its last failure.
        for (chain, end) in pairing.chains.iter().zip(ends).filter(|(chain, _)| !chain.closed) {
            let last = chain.attempts.iter().rfind(|id| log.attempt(**id).failed_by_fault());
            own.extend(last.copied().zip(end.by.filter(|_| end.handling.closes())));
        }
        for row in &mut rows {
            row.closed_by = own.get(&row.failure).copied();
        }
    }
    rows
}

/// Each success makes up for the latest failure before it, and no other.
fn one_for_each(log: &Log, pairing: &Pairing) -> HashMap<AttemptId, AttemptId> {
    let mut rows = HashMap::new();
    for call in &pairing.calls {
        let mut open: Vec<AttemptId> = Vec::new();
        for &id in call {
            let attempt = log.attempt(id);
            let precedes = |failure: &AttemptId| {
                log.attempt(*failure).retryable_from() < Some(attempt.began().tick)
            };
            if attempt.failed_by_fault() {
                open.push(id);
            } else if attempt.succeeded()
                && let Some(index) = open.iter().rposition(precedes)
            {
                rows.insert(open.remove(index), id);
            }
        }
    }
    rows
}
