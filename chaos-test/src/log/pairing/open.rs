//! Chooses the failure that a retry answers.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::Chain;
use crate::log::{AttemptRecord, Log, RequestFacts, Token};
use crate::plan::Class;

/// The chains of one call that wait for a retry, arranged to hand out the one that suits it best.
#[derive(Default)]
pub(super) struct OpenChains {
    /// Chains whose idempotency key is used again, which settles whose retry that is.
    claimed: HashMap<Token, VecDeque<usize>>,
    /// By length, so that identical callers share the attempts evenly.
    ready: BTreeSet<(usize, usize)>,
    /// By the time at which their hint passes.
    told_to_wait: BTreeSet<(Duration, usize, usize)>,
    permanent: VecDeque<usize>,
    len: usize,
}

impl OpenChains {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn insert(&mut self, log: &Log, index: usize, chain: &Chain, claim: Option<Token>) {
        let failed = log.attempt(chain.last());
        let length = chain.attempts.len();
        self.len += 1;
        if let Some(key) = claim {
            self.claimed.entry(key).or_default().push_back(index);
        } else if log.failed_for_good(failed) {
            self.permanent.push_back(index);
        } else if let Some(time) = failed.earliest_retry() {
            self.told_to_wait.insert((time, length, index));
        } else {
            self.ready.insert((length, index));
        }
    }

    /// Takes the chain that `retry` continues. Given a limit on attempts, it takes none rather
    /// than one that would break a check.
    pub(super) fn take(
        &mut self,
        log: &Log,
        chains: &[Chain],
        retry: &AttemptRecord,
        only_if_fair: Option<u64>,
    ) -> Option<usize> {
        while let Some(&(time, length, index)) = self.told_to_wait.first()
            && time <= retry.began().at
        {
            self.told_to_wait.pop_first();
            self.ready.insert((length, index));
        }
        let fair = |index: usize| {
            let failed = log.attempt(chains[index].last());
            let within_limit =
                only_if_fair.is_none_or(|limit| (chains[index].attempts.len() as u64) < limit);
            within_limit
                && !log.repeats_permanent_error(failed, retry)
                && !failed.key_differs(retry)
        };
        let key = retry.request.idempotency_key;
        let claimed = key.and_then(|key| self.claimed.get_mut(&key)?.pop_front());
        let taken = if claimed.is_some() {
            claimed
        } else if self.ready.first().is_some_and(|(_, index)| fair(*index)) {
            self.ready.pop_first().map(|(_, index)| index)
        } else if self.permanent.front().is_some_and(|index| fair(*index)) {
            self.permanent.pop_front()
        } else if only_if_fair.is_none() {
            (self.ready.pop_first().map(|(_, index)| index))
                .or_else(|| self.told_to_wait.pop_first().map(|(.., index)| index))
                .or_else(|| self.permanent.pop_front())
        } else {
            None
        };
        self.len -= usize::from(taken.is_some());
        taken
    }
}

impl Log {
    fn failed_for_good(&self, attempt: &AttemptRecord) -> bool {
        self.culprit(attempt).is_some_and(|fault| fault.class() == Class::Permanent)
            || attempt.is_upstream_error() && attempt.reply.forbids_retry
    }

    /// Whether `retry` answers a permanent error with the same request and the same credentials.
    pub(crate) fn repeats_permanent_error(
        &self,
        failed: &AttemptRecord,
        retry: &AttemptRecord,
    ) -> bool {
        // A URL's signature expires, but a new one mends no other error.
        let is_renewed = match failed.was_unauthorised() {
            true => failed.request.renewable() != retry.request.renewable(),
            false => failed.request.credentials != retry.request.credentials,
        };
        let (old, new) = (&failed.request, &retry.request);
        // Of an upload that was refused before its end, only the start and the length are known.
        let is_as_long = old.content.stated_length == Some(new.body_length());
        self.failed_for_good(failed)
            && !is_renewed
            && (old.identity.fingerprint == new.identity.fingerprint || is_as_long)
    }
}

impl AttemptRecord {
    pub(crate) fn was_unauthorised(&self) -> bool {
        matches!(self.status, Some(401 | 403 | 498))
    }

    /// When the hint that came with this attempt's failure has passed.
    pub(crate) fn earliest_retry(&self) -> Option<Duration> {
        Some(self.ended()?.at.saturating_add(self.failure()?.hint?.least_wait()))
    }

    /// Whether it failed with a hint that is longer than the client may wait.
    pub(crate) fn asks_for_longer_than(&self, limit: Option<Duration>) -> bool {
        let hint = self.failure().and_then(|failure| failure.hint);
        hint.zip(limit).is_some_and(|(hint, limit)| hint.wait > limit)
    }

    /// A request that was changed on purpose, such as a shortened prompt, needs a new key.
    pub(crate) fn key_differs(&self, retry: &Self) -> bool {
        let (failed, retry) = (&self.request, &retry.request);
        // The key may lie in the part of a body that never came.
        let is_known = |it: &RequestFacts| it.idempotency_key.is_some() || !it.identity.partial;
        let unchanged = failed.identity.fingerprint == retry.identity.fingerprint
            || failed.identity.partial
            || retry.identity.partial;
        unchanged
            && is_known(failed)
            && is_known(retry)
            && failed.idempotency_key != retry.idempotency_key
    }
}
