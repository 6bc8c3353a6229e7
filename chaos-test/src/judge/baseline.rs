//! What the first run with no fault shows, arranged for looking up.

use std::collections::HashMap;

use crate::log::{AttemptRecord, Digest, Log, RequestFacts};
use crate::tolerances::CALLERS_APART;

pub(super) struct Baseline<'a> {
    pub(super) log: &'a Log,
    calls: HashMap<Digest, Vec<&'a AttemptRecord>>,
}

impl<'a> Baseline<'a> {
    pub(super) fn new(log: &'a Log) -> Self {
        let mut calls: HashMap<_, Vec<_>> = HashMap::new();
        for attempt in log.attempts.iter() {
            calls.entry(attempt.request.identity.fingerprint).or_default().push(attempt);
        }
        Self { log, calls }
    }

    /// Its attempts of the same call.
    pub(super) fn attempts(&self, request: &RequestFacts) -> &[&'a AttemptRecord] {
        self.calls.get(&request.identity.fingerprint).map_or(&[], Vec::as_slice)
    }

    pub(super) fn successes(&self, request: &RequestFacts) -> usize {
        self.attempts(request).iter().filter(|attempt| attempt.succeeded()).count()
    }

    /// How many callers make the call, on the real clock. How many of their requests overlap is up to
    /// chance there, but each opens a connection, and they come in a burst. So does a quick loop, and
    /// only some overlap, here or in the faulted run, shows that it is none.
    pub(super) fn callers(&self, request: &RequestFacts, have_overlapped: bool) -> usize {
        let overlap = |pair: &[&AttemptRecord]| pair[1].began_before_the_end_of(pair[0]);
        if !have_overlapped && !self.attempts(request).windows(2).any(overlap) {
            return 1;
        }
        let opening = self.attempts(request).iter().filter(|it| it.arrival.connected.is_some());
        let times: Vec<_> = opening.map(|attempt| attempt.began().at).collect();
        let bursts = times.chunk_by(|earlier, later| *later <= *earlier + CALLERS_APART);
        bursts.map(<[_]>::len).max().unwrap_or(1)
    }

    /// Whether the upstream's own error is one that the call gets with no fault too. An error that
    /// the baseline went on to retry is not the call's answer.
    pub(super) fn has_the_same_error(&self, attempt: &AttemptRecord) -> bool {
        let usual = self.attempts(&attempt.request);
        // Any 4xx is final, but for a timeout and a rate limit.
        let is_an_answer =
            matches!(attempt.status, Some(status @ 400..500) if status != 408 && status != 429);
        let answers = if is_an_answer { usual } else { &usual[usual.len().saturating_sub(1)..] };
        let answer = |it: &AttemptRecord| {
            (it.status, it.grpc_status, it.failure().map(|it| it.kind.clone()))
        };
        attempt.is_upstream_error() && answers.iter().any(|usual| answer(usual) == answer(attempt))
    }
}
