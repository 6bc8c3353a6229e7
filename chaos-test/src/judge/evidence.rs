//! Pairs each failure that a fault caused with the success that made up for it.

use crate::log::{AttemptId, Log, Pairing};

/// A failure that a fault caused, and the success that made up for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recovery {
    pub(crate) failure: AttemptId,
    pub(crate) closed_by: Option<AttemptId>,
}

pub(super) fn recoveries(log: &Log, pairing: &Pairing, pair_each_failure: bool) -> Vec<Recovery> {
    let mut rows =
        if pair_each_failure { one_for_each(log, pairing) } else { by_chain(log, pairing) };
    rows.sort_by_key(|row| row.failure);
    rows
}

fn by_chain(log: &Log, pairing: &Pairing) -> Vec<Recovery> {
    let mut rows = Vec::new();
    for chain in &pairing.chains {
        let closed_by = chain.closed.then(|| chain.last());
        let failures = chain.attempts.iter().filter(|id| log.attempt(**id).failed_by_fault());
        rows.extend(failures.map(|&failure| Recovery { failure, closed_by }));
    }
    rows
}

/// Each success makes up for the latest failure before it, and no other.
fn one_for_each(log: &Log, pairing: &Pairing) -> Vec<Recovery> {
    let mut rows = Vec::new();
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
                rows.push(Recovery { failure: open.remove(index), closed_by: Some(id) });
            }
        }
        rows.extend(open.into_iter().map(|failure| Recovery { failure, closed_by: None }));
    }
    rows
}
