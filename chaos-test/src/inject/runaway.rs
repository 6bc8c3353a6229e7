//! Finds an endless chain of retries while the run goes on, so that it can be stopped.

use std::collections::HashMap;

use crate::log::{AttemptId, Digest, Log, Pairing};

/// Pairing after each attempt would take quadratic time, so a call is paired only once it has failed
/// often enough to be over the cap.
#[derive(Default)]
pub(crate) struct Runaway(HashMap<Digest, FailingCall>);

/// A call that a fault has failed.
#[derive(Default)]
struct FailingCall {
    /// Those that are under way, and those that may lie in an open chain. One may be here twice.
    attempts: Vec<AttemptId>,
    /// How many of them failed.
    failures: u64,
    callers: usize,
}

impl Runaway {
    pub(crate) fn ended(&mut self, log: &Log, id: AttemptId) {
        let attempt = log.attempt(id);
        let fingerprint = attempt.request.identity.fingerprint;
        if attempt.failed_by_fault() || self.0.contains_key(&fingerprint) {
            let call = self.0.entry(fingerprint).or_default();
            call.attempts.push(id);
            call.failures += u64::from(!attempt.succeeded());
        }
    }

    /// Whether this new attempt takes a chain past `cap`, however the callers share the failures.
    pub(crate) fn is_past(&mut self, cap: u64, log: &Log, id: AttemptId) -> bool {
        let Some(call) = self.0.get_mut(&log.attempt(id).request.identity.fingerprint) else {
            return false;
        };
        if call.is_at(cap) {
            call.keep_open_chains(log);
        }
        call.attempts.push(id);
        call.is_at(cap)
    }
}

impl FailingCall {
    fn is_at(&self, cap: u64) -> bool {
        self.failures >= cap.saturating_mul(self.callers.max(1) as u64)
    }

    fn keep_open_chains(&mut self, log: &Log) {
        self.attempts.sort_by_key(|id| (log.attempt(*id).began().tick, *id));
        self.attempts.dedup();
        let (chains, callers) = Pairing::open_so_far(log, &self.attempts, self.callers);
        self.callers = callers.max(chains.len());
        self.attempts.retain(|id| log.attempt(*id).ending().is_none());
        self.attempts.extend(chains.into_iter().flat_map(|chain| chain.attempts));
        let failed = self.attempts.iter().filter_map(|id| log.attempt(*id).failure());
        self.failures = failed.count() as u64;
    }
}
