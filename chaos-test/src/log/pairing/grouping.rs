//! Works out which attempts belong to one call.

use std::collections::{HashMap, HashSet};

use super::Chain;
use crate::log::{AttemptId, AttemptRecord, Digest, Log, RequestFacts, Token, query};
use crate::plan::{Dialect, FaultKind};

/// Sorts the attempts into calls.
///
/// The fingerprint decides, but for the attempts that belong to a call without repeating it: an
/// upload that broke off, a resumed stream, a shortened prompt, and a query that was renewed.
pub(super) fn group(log: &Log) -> Vec<Vec<AttemptId>> {
    let mut order: Vec<_> = log.each_attempt().collect();
    order.sort_by_key(|(_, attempt)| attempt.began().tick);
    let mut fingerprints = whole_fingerprints(&order);
    separate_twins(&order, &mut fingerprints);

    let mut calls: Vec<Vec<AttemptId>> = Vec::new();
    let mut by_fingerprint = HashMap::new();
    let mut by_event_id: HashMap<(Option<usize>, Option<Token>, Token), usize> = HashMap::new();
    let mut overflowed: HashMap<Token, Vec<(&AttemptRecord, usize)>> = HashMap::new();
    let mut last_failures: HashMap<Digest, (&AttemptRecord, usize)> = HashMap::new();
    for (&(id, attempt), fingerprint) in order.iter().zip(fingerprints) {
        let request = &attempt.request;
        let loose = request.identity.loose_fingerprint();
        let stream = |event| (request.dependency, request.content.mcp_session, event);
        let resumed =
            request.content.resumes_from.and_then(|event| by_event_id.get(&stream(event)));
        let mut too_long = overflowed.remove(&request.identity.route).unwrap_or_default();
        let shortened = too_long.iter().rposition(|(failed, _)| {
            request.identity.body_len < failed.request.identity.body_len
                && failed.retryable_from().is_some_and(|from| from < attempt.began().tick)
        });
        let call = match (resumed, shortened) {
            (Some(call), _) => *call,
            (None, Some(index)) => too_long[index].1,
            (None, None) => {
                let failed = last_failures.get(&loose).filter(|(it, _)| renews(attempt, it));
                *by_fingerprint.entry(fingerprint).or_insert(failed.map_or(calls.len(), |it| it.1))
            }
        };
        match attempt.failure() {
            Some(_) => _ = last_failures.insert(loose, (attempt, call)),
            None => _ = last_failures.remove(&loose),
        }
        if call == calls.len() {
            calls.push(Vec::with_capacity(2));
        }
        calls[call].push(id);

        if attempt.succeeded() {
            too_long.retain(|(_, waiting)| *waiting != call);
        } else if was_too_long(log, attempt) {
            too_long.retain(|(_, waiting)| *waiting != call);
            too_long.push((attempt, call));
        }
        if !too_long.is_empty() {
            overflowed.insert(request.identity.route, too_long);
        }
        if let Some(event) = attempt.reply.last_event_id.filter(|_| attempt.failure().is_some()) {
            by_event_id.insert(stream(event), call);
        }
    }
    calls
}

fn was_too_long(log: &Log, attempt: &AttemptRecord) -> bool {
    log.culprit(attempt).is_some_and(|fault| fault.kind == FaultKind::LlmContextOverflow)
}

impl Chain {
    /// Whether what was taken for its shortened prompt has other instructions. It may then be a side
    /// call that sums up the history, with the call itself still failed.
    pub(crate) fn may_end_in_a_summary(&self, log: &Log) -> bool {
        let [first, last] = [self.first(), self.last()].map(|id| log.attempt(id));
        let task =
            |it: &AttemptRecord| it.request.content.conversation.as_ref().map(|it| it.instructions);
        was_too_long(log, first) && task(first) != task(last)
    }
}

/// For two requests with one loose fingerprint. Only these two changes make a retry, since other
/// credentials may as well be another user's, and another version is another object.
fn renews(next: &AttemptRecord, failed: &AttemptRecord) -> bool {
    let (new, old) = (&next.request, &failed.request);
    // Gemini refuses a key with a 400.
    let was_refused = failed.was_unauthorised()
        || matches!((failed.status, old.dialect), (Some(400), Dialect::Model(_)));
    let has_new_credentials = was_refused && new.credentials != old.credentials;
    let parameters = |request: &RequestFacts| query::pairs(request.query.0.as_bytes()).count();
    let names_the_version = new.content.range.is_some()
        && new.credentials == old.credentials
        && parameters(old) < parameters(new);
    (has_new_credentials || names_the_version)
        && new.identity.fingerprint != old.identity.fingerprint
        && failed.retryable_from().is_some_and(|from| from < next.began().tick)
}

/// Calls of a baseline that differ only in what varies, such as two orders with fresh ids, stay
/// apart by their exact fingerprints. If the run has more of those than the baseline had, the extra
/// ones that follow a failure are its retries.
fn separate_twins(order: &[(AttemptId, &AttemptRecord)], fingerprints: &mut [Digest]) {
    let twins = || {
        let identities = order.iter().map(|(_, attempt)| (&attempt.request.identity, *attempt));
        identities.enumerate().filter(|(_, (identity, _))| identity.twins() > 0)
    };
    let mut spellings: HashMap<Digest, HashSet<Digest>> = HashMap::new();
    for (_, (identity, _)) in twins() {
        spellings.entry(identity.fingerprint).or_default().insert(identity.exact_fingerprint());
    }
    let mut joined: HashMap<Digest, usize> = HashMap::new();
    let mut call_of: HashMap<Digest, Digest> = HashMap::new();
    let mut failed: HashMap<Digest, Vec<(u64, Digest)>> = HashMap::new();
    for (index, (identity, attempt)) in twins() {
        let (shared, exact) = (identity.fingerprint, identity.exact_fingerprint());
        let (failed, joined) =
            (failed.entry(shared).or_default(), joined.entry(shared).or_default());
        let call = *call_of.entry(exact).or_insert_with(|| {
            let is_extra = spellings[&shared].len() - *joined > identity.twins();
            let retried = failed.iter().find(|(from, _)| is_extra && *from < attempt.began().tick);
            *joined += usize::from(retried.is_some());
            retried.map_or(exact, |(_, call)| *call)
        });
        failed.retain(|(_, waiting)| *waiting != call);
        failed.extend(attempt.retryable_from().map(|from| (from, call)));
        fingerprints[index] = call;
    }
}

/// How many requests to the same path a broken upload is compared with, in each direction.
const NEIGHBOURS: usize = 256;

/// An upload that broke off takes the fingerprint of the next request that starts like it, or else
/// of the one before.
fn whole_fingerprints(order: &[(AttemptId, &AttemptRecord)]) -> Vec<Digest> {
    let identities: Vec<_> = order.iter().map(|(_, attempt)| &attempt.request).collect();
    let mut fingerprints: Vec<_> =
        identities.iter().map(|request| request.identity.fingerprint).collect();
    let broke_off = |index: usize| {
        let request = identities[index];
        request.identity.partial
            && request.dialect != Dialect::Grpc
            && order[index].1.failure().is_some()
    };
    if !(0..order.len()).any(broke_off) {
        return fingerprints;
    }
    let forwards = 0..order.len();
    for pass in [forwards.clone().collect::<Vec<_>>(), forwards.rev().collect()] {
        let mut others: HashMap<_, Vec<usize>> = HashMap::new();
        for index in pass {
            let identity = &identities[index].identity;
            let alike = others.entry((identity.route, identity.query_hash)).or_default();
            let starts_alike = |other: &&usize| {
                identities[**other].identity.opening.agrees_with(&identity.opening)
            };
            match broke_off(index).then(|| alike.iter().rev().take(NEIGHBOURS).find(starts_alike)) {
                Some(Some(other)) => fingerprints[index] = fingerprints[*other],
                _ => alike.push(index),
            }
        }
    }
    fingerprints
}
