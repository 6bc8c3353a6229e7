use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};

use crate::log::{AttemptId, AttemptRecord, Digest};
use crate::plan::Dialect;

/// Follows the length of each chain while the run goes on, so that an endless one can be stopped.
///
/// It errs towards shorter chains. The judge counts exactly, afterwards.
#[derive(Default)]
pub(crate) struct Runaway {
    calls: HashMap<Digest, OpenLengths>,
    /// The place in its chain of each retry that is under way.
    retries: HashMap<AttemptId, u64>,
}

#[derive(Default)]
struct OpenLengths {
    lengths: BinaryHeap<Reverse<u64>>,
    last_end: u64,
    /// Above zero once identical calls have overlapped: how many callers may share the chain.
    callers: u64,
}

impl Runaway {
    /// Whether this attempt takes a chain past `cap`, however its attempts are shared out.
    pub(crate) fn began(&mut self, id: AttemptId, attempt: &AttemptRecord, cap: u64) -> bool {
        let Some(call) = self.calls.get_mut(&attempt.request.identity.fingerprint) else {
            return false;
        };
        if attempt.arrival.first_sign() < call.last_end {
            call.callers = call.callers.max(attempt.arrival.peers as u64);
        }
        let Some(Reverse(length)) = call.lengths.pop() else { return false };
        self.retries.insert(id, length + 1);
        length >= cap.saturating_mul(call.callers.max(1))
    }

    pub(crate) fn ended(&mut self, id: AttemptId, attempt: &AttemptRecord) {
        let fingerprint = attempt.request.identity.fingerprint;
        let place = self.retries.remove(&id).or(attempt.failed_by_fault().then_some(1));
        if let (Some(ending), Some(length)) = (&attempt.ending, place)
            && ending.failure.is_some()
        {
            let call = self.calls.entry(fingerprint).or_default();
            call.lengths.push(Reverse(length));
            if !ending.client_left {
                call.last_end = ending.moment.tick;
            }
        } else if attempt.succeeded()
            && let Entry::Occupied(call) = self.calls.entry(fingerprint)
            && (attempt.request.dialect == Dialect::Tcp || call.get().is_settled())
        {
            call.remove();
        }
    }
}

impl OpenLengths {
    fn is_settled(&self) -> bool {
        self.lengths.is_empty() && self.callers == 0
    }
}
