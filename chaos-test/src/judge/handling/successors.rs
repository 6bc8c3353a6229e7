//! Finds the later request that resumed a failed call, or that took its place.

use std::collections::{HashMap, HashSet};

use super::conversations::{Conversations, conversation};
use super::{ChainEnd, Evidence, Excuse, Handling};
use crate::log::{AttemptId, AttemptRecord, Chain, Conversation, Digest, RequestFacts, Token};
use crate::plan::{Check, Dialect};

/// What a request has in common with one that may take its place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    /// A conversation, or one that it goes on from.
    History(Token),
    /// All of a request but its dependency.
    Request(Token),
    /// The opening of an MCP session with that dependency.
    Handshake(Option<usize>),
    FallbackTarget,
}

pub(super) struct Successors<'a> {
    evidence: Evidence<'a>,
    by_subject: HashMap<Subject, Vec<AttemptId>>,
    successes: HashMap<Digest, usize>,
    pub(super) conversations: Conversations<'a>,
    /// One success stands in for one failure of each call, or else for one call of another kind.
    used: HashSet<(AttemptId, Option<Digest>)>,
    /// Each request that was meant to take a failed one's place, and the first attempt of that one.
    pub(super) stand_ins: Vec<(AttemptId, AttemptId)>,
}

impl<'a> Successors<'a> {
    pub(super) fn new(evidence: Evidence<'a>) -> Self {
        let (mut by_subject, mut successes) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (id, attempt) in evidence.log.each_attempt() {
            let request = &attempt.request;
            let mut subjects = vec![subject(request)];
            // A resumption adds the broken reply and what answers that, and no more.
            let asked = conversation(request).into_iter().flat_map(Conversation::recent_histories);
            subjects.extend(asked.map(Subject::History));
            subjects
                .extend(is_fallback_target(evidence, attempt).then_some(Subject::FallbackTarget));
            for subject in subjects {
                by_subject.entry(subject).or_default().push(id);
            }
            *successes.entry(request.identity.fingerprint).or_default() +=
                usize::from(attempt.succeeded());
        }
        Self {
            evidence,
            by_subject,
            successes,
            conversations: Conversations::new(evidence),
            used: HashSet::new(),
            stand_ins: Vec::new(),
        }
    }

    /// `resumed` gives, for each later failure that was resumed, the request that did so.
    pub(super) fn follow(
        &mut self,
        chain: &Chain,
        resumed: &HashMap<AttemptId, AttemptId>,
        end: &mut ChainEnd,
    ) {
        let log = self.evidence.log;
        let failed = log.attempt(chain.last());
        let Some(from) = log.attempt(chain.first()).retryable_from() else { return };
        let call = failed.request.identity.fingerprint;
        for (subject, user) in
            [(subject(&failed.request), Some(call)), (Subject::FallbackTarget, None)]
        {
            let all = self.by_subject.get(&subject).map_or(&[][..], Vec::as_slice);
            for &id in &all[all.partition_point(|id| *id <= chain.first())..] {
                let next = log.attempt(id);
                let is_free =
                    next.request.identity.fingerprint != call && !self.used.contains(&(id, user));
                let is_usual = || self.is_usual(&next.request);
                let handling = match subject {
                    _ if !is_free || next.began().tick < from => None,
                    Subject::History(_) => self.conversations.goes_on(failed, next, is_usual()),
                    _ if is_usual() => None,
                    Subject::FallbackTarget => {
                        self.takes_the_place_of(next, failed).then_some(Handling::FellBack)
                    }
                    _ => self.is_a_mirror(next, failed).then_some(Handling::FellBack),
                };
                let Some(handling) = handling else { continue };
                end.attempts += 1;
                self.stand_ins.push((id, chain.first()));
                if let Some(by) = next.succeeded().then_some(id).or(resumed.get(&id).copied()) {
                    self.used.extend([(id, user), (id, None)]);
                    (end.handling, end.by) = (handling, Some(by));
                    end.excuse =
                        is_fallback_target(self.evidence, next).then_some(Excuse::ExpectedFallback);
                    return;
                }
            }
        }
    }

    /// Whether the baseline makes the call too, and as often.
    fn is_usual(&self, request: &RequestFacts) -> bool {
        self.evidence.baseline.is_some_and(|baseline| {
            !baseline.attempts(request).is_empty()
                && self.successes[&request.identity.fingerprint] <= baseline.successes(request)
        })
    }

    /// For two requests with one subject, which is no conversation.
    fn is_a_mirror(&self, next: &AttemptRecord, failed: &AttemptRecord) -> bool {
        let (old, new) = (&failed.request, &next.request);
        match [old, new].map(|request| request.content.rpc_method.as_deref()) {
            [Some("server/discover"), Some("initialize")] => true,
            // With no baseline, it could as well be one write to each of two services.
            _ if old.dialect == Dialect::Http && self.evidence.baseline.is_none() => {
                is_fallback_target(self.evidence, next)
            }
            _ => old.dependency != new.dependency,
        }
    }

    /// For a request to a `falls_back_to` target. A model stands in only for a model.
    fn takes_the_place_of(&self, next: &AttemptRecord, failed: &AttemptRecord) -> bool {
        let is_model = |it: &AttemptRecord| matches!(it.request.dialect, Dialect::Model(_));
        (is_model(failed) || !is_model(next)) && !is_fallback_target(self.evidence, failed)
    }
}

fn is_fallback_target(evidence: Evidence<'_>, attempt: &AttemptRecord) -> bool {
    evidence.is_target(attempt, |check| matches!(check, Check::FallsBackTo(_)))
}

fn subject(request: &RequestFacts) -> Subject {
    match (conversation(request), request.content.rpc_method.as_deref()) {
        (Some(conversation), _) => Subject::History(conversation.history),
        (_, Some("server/discover" | "initialize")) => Subject::Handshake(request.dependency),
        _ => Subject::Request(request.on_any_dependency()),
    }
}
