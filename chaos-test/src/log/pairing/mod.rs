//! Works out which attempts are retries of which failures.

mod grouping;
mod interim;
mod open;
mod ranges;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use super::{AttemptId, AttemptRecord, Log, Token};
use crate::plan::{Dialect, FaultKind};
use crate::tolerances::{HANG_UP_LAG, STARTED_TOGETHER};
use open::OpenChains;

/// How to read an attempt that could be a retry, or another caller's first try at the same call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading<'a> {
    /// It is a retry whenever the call has an open failure.
    Literal,
    /// Where identical calls overlap, it is a first try if as a retry it would break a check.
    Charitable { max_attempts: u64 },
    /// Where identical calls overlap, each failure is a first try until every caller has had one.
    Crowded,
    /// These are first tries, and any other is read literally.
    Timed { first_tries: &'a HashSet<AttemptId> },
}

/// A failure that a fault caused, and its retries.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub(crate) attempts: Vec<AttemptId>,
    /// Its last attempt succeeded, and the call got its result.
    pub(crate) closed: bool,
}

impl Chain {
    pub(crate) fn first(&self) -> AttemptId {
        self.attempts[0]
    }

    pub(crate) fn last(&self) -> AttemptId {
        self.attempts[self.attempts.len() - 1]
    }

    /// Each failure with the attempt that retried it.
    pub(crate) fn links(&self) -> impl Iterator<Item = (AttemptId, AttemptId)> {
        self.attempts.windows(2).map(|pair| (pair[0], pair[1]))
    }

    /// Each failure, the wait that followed it, and the retry that ended the wait.
    pub(crate) fn waits<'a>(
        &'a self,
        log: &'a Log,
    ) -> impl Iterator<Item = (&'a AttemptRecord, Duration, AttemptId)> {
        self.links().map(|(failed, retry)| {
            let failed = log.attempt(failed);
            (failed, failed.gap_to(log.attempt(retry)), retry)
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pairing {
    /// The attempts of each call, in the order in which they began.
    pub(crate) calls: Vec<Vec<AttemptId>>,
    /// In the order of their first attempts.
    pub(crate) chains: Vec<Chain>,
    /// For each retry, the failure that it answered and its place in the chain, from 2.
    retries: BTreeMap<AttemptId, (AttemptId, usize)>,
    /// Identical calls overlapped around a failure, so other pairings are possible.
    pub(crate) doubtful: bool,
}

impl Pairing {
    pub(crate) fn new(log: &Log, reading: Reading<'_>) -> Self {
        Self::with_callers(log, reading, |_, _| 1)
    }

    /// `usual_callers` says how many callers are known from elsewhere to make a call, given its
    /// first attempt and whether any two of its attempts overlapped here.
    pub(crate) fn with_callers(
        log: &Log,
        reading: Reading<'_>,
        usual_callers: impl Fn(AttemptId, bool) -> usize,
    ) -> Self {
        let mut pairing = Self::default();
        let calls = grouping::group(log);
        for call in &calls {
            if call.iter().any(|id| log.attempt(*id).failed_by_fault()) {
                for part in ranges::split(log, call) {
                    let seen = known_callers(log, &part);
                    let usual =
                        (part.len() == call.len()).then(|| usual_callers(part[0], seen > 1));
                    pairing.pair(log, &part, seen.max(usual.unwrap_or(1)), reading);
                }
            }
        }
        pairing.calls = calls;
        pairing.chains.sort_by_key(Chain::first);
        pairing
    }

    /// The chains that one call has open, and how many callers share them, for a run that is still
    /// going on. `call` is in the order of beginning, and `callers` is the last count.
    pub(crate) fn open_so_far(
        log: &Log,
        call: &[AttemptId],
        callers: usize,
    ) -> (Vec<Chain>, usize) {
        let (mut pairing, callers) = (Self::default(), callers.max(known_callers(log, call)));
        pairing.pair(log, call, callers, Reading::Crowded);
        pairing.chains.retain(|chain| !chain.closed);
        (pairing.chains, callers)
    }

    pub(crate) fn retry_of(&self, id: AttemptId) -> Option<AttemptId> {
        self.retries.get(&id).map(|&(failure, _)| failure)
    }

    /// Each retry, the failure that it answered, and its place in the chain.
    pub(crate) fn retries(&self) -> impl Iterator<Item = (AttemptId, AttemptId, usize)> {
        self.retries.iter().map(|(&retry, &(failure, place))| (retry, failure, place))
    }

    pub(crate) fn open_chains(&self) -> impl Iterator<Item = &Chain> {
        self.chains.iter().filter(|chain| !chain.closed)
    }

    fn pair(&mut self, log: &Log, call: &[AttemptId], callers: usize, reading: Reading<'_>) {
        let connections = log.attempt(call[0]).request.dialect == Dialect::Tcp;
        self.doubtful |= callers > 1 && !connections;
        let last_use_of_key: HashMap<Token, u64> = (call.iter().map(|id| log.attempt(*id)))
            .filter_map(|attempt| Some((attempt.request.idempotency_key?, attempt.began().tick)))
            .collect();
        // Failures that the client cannot have acted on yet, by when it can.
        let mut undelivered: BinaryHeap<Reverse<(u64, usize)>> = BinaryHeap::new();
        let mut held = BinaryHeap::new();
        let mut open = OpenChains::default();
        for &id in call {
            let attempt = log.attempt(id);
            // A pool's spare connection, never used, retries nothing.
            if connections && attempt.ending().is_none() {
                continue;
            }
            for queue in [&mut undelivered, &mut held] {
                while let Some(&Reverse((from, index))) = queue.peek()
                    && from < attempt.began().tick
                    && !are_twins(log, log.attempt(self.chains[index].last()), attempt)
                {
                    queue.pop();
                    let chain = &self.chains[index];
                    let key = log.attempt(chain.last()).request.idempotency_key;
                    let returns = |key: &Token| last_use_of_key[key] >= attempt.began().tick;
                    open.insert(log, index, chain, key.filter(returns));
                }
            }
            let unaccounted_for = open.len() + undelivered.len() + held.len() < callers;
            let only_if_fair = match reading {
                Reading::Charitable { max_attempts } if unaccounted_for => Some(max_attempts),
                Reading::Crowded if unaccounted_for => {
                    Some(if attempt.succeeded() { u64::MAX } else { 0 })
                }
                _ => None,
            };
            let mut continued = match reading {
                Reading::Timed { first_tries } if first_tries.contains(&id) => {
                    self.doubtful = true;
                    None
                }
                _ => open.take(log, &self.chains, attempt, only_if_fair),
            };
            if let Some(index) = continued {
                let chain = &self.chains[index];
                self.retries.insert(id, (chain.last(), chain.attempts.len() + 1));
                self.extend(log, index, id);
            } else if attempt.failed_by_fault() {
                continued = Some(self.chains.len());
                // Most chains are one failure and one retry.
                let mut attempts = Vec::with_capacity(2);
                attempts.push(id);
                self.chains.push(Chain { attempts, closed: false });
            }
            if let (Some(index), Some(from)) = (continued, attempt.retryable_from()) {
                let queue = if attempt.was_abandoned() { &mut held } else { &mut undelivered };
                queue.push(Reverse((from, index)));
            }
            // A pool may replace many broken connections with one.
            if connections && attempt.succeeded() {
                while let Some(index) = open.take(log, &self.chains, attempt, None) {
                    self.extend(log, index, id);
                }
            }
        }
    }

    fn extend(&mut self, log: &Log, chain: usize, retry: AttemptId) {
        let chain = &mut self.chains[chain];
        chain.attempts.push(retry);
        chain.closed = interim::has_result(log, &log.attempt(chain.first()).request, retry);
    }
}

/// Whether `next` set off together with an attempt that the client went on waiting for, and so
/// cannot be what it did on giving that one up.
fn are_twins(log: &Log, held: &AttemptRecord, next: &AttemptRecord) -> bool {
    let has_hung = |it| log.culprit(it).is_some_and(|fault| fault.kind == FaultKind::ConnectHang);
    // A hung connect is seen late at both ends, and one that was made with it would hang too.
    if has_hung(held) && !has_hung(next) && next.arrival.connected.is_some() {
        return false;
    }
    let together = next.began().at < held.began().at + STARTED_TOGETHER
        || next.arrival.first_sign() < held.began().tick;
    let outlasted = held.ended().is_some_and(|ended| ended.at > next.began().at + HANG_UP_LAG);
    held.was_abandoned() && together && outlasted
}

/// The most attempts of the call that were ever under way at once.
fn known_callers(log: &Log, call: &[AttemptId]) -> usize {
    let attempts = || call.iter().map(|id| log.attempt(*id));
    let by_order = attempts().filter(|attempt| !attempt.was_abandoned()).map(AttemptRecord::span);
    // A hang-up is seen late, so only time can show that an abandoned attempt was still awaited.
    let by_time = attempts().map(|attempt| {
        let lag = if attempt.was_abandoned() { HANG_UP_LAG } else { Duration::ZERO };
        let ended = attempt.ended().map_or(Duration::MAX, |ended| ended.at.saturating_sub(lag));
        attempt.began().at..ended
    });
    peak(by_order).max(peak(by_time)).max(1)
}

/// The most of these spans that overlap. One that ends where another starts does not.
fn peak<T: Ord>(spans: impl Iterator<Item = Range<T>>) -> usize {
    let edges = spans.filter(|it| !it.is_empty()).flat_map(|it| [(it.start, 1), (it.end, -1)]);
    let mut edges: Vec<(T, isize)> = edges.collect();
    edges.sort_unstable();
    let open = edges.iter().scan(0, |open, (_, change)| {
        *open += change;
        Some(*open)
    });
    open.max().unwrap_or(0).unsigned_abs()
}
