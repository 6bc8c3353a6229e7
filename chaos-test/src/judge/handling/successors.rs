//! Finds the later request that resumed a failed call, or that took its place.

use std::collections::{HashMap, HashSet};

use super::{ChainEnd, Evidence, Excuse, Handling};
use crate::log::{
    AttemptId, AttemptRecord, Chain, Conversation, Digest, Item, ItemKind, RequestFacts, Token,
};
use crate::plan::{Check, Dialect, FaultKind, Provider, StreamAt};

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
    /// The tool calls, and what users and tools say, in the baseline's conversations.
    usual_items: HashSet<(ItemKind, Token)>,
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
        let usual = evidence.baseline.iter().flat_map(|baseline| baseline.log.attempts.iter());
        let items =
            usual.filter_map(|attempt| conversation(&attempt.request)).flat_map(|it| &it.tail);
        let usual_items = items.filter_map(|item| Some((item.kind, item.text?))).collect();
        Self {
            evidence,
            by_subject,
            successes,
            usual_items,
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
                let handling = match subject {
                    _ if !is_free || next.began().tick < from => None,
                    _ if self.is_usual(&next.request) => (self.goes_on_from(next, failed))
                        .filter(|it| *it == Handling::Resumed && self.has_whole_items(failed))
                        .filter(|_| {
                            conversation(&next.request).is_some_and(|it| !it.results.is_empty())
                        }),
                    Subject::FallbackTarget => self.takes_the_place_of(next, failed),
                    _ => self.goes_on_from(next, failed),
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

    /// The Responses API completes each item by itself. If only its last event is lost, a client
    /// that resumes with its tools' results sends just what one sends that has noticed nothing. An
    /// exploration can spare both, since it tries that fault at the model's answer too.
    fn has_whole_items(&self, failed: &AttemptRecord) -> bool {
        let Evidence { plan, log, .. } = self.evidence;
        let lost_only_the_end = log.culprit(failed).is_some_and(
            |it| matches!(it.kind, FaultKind::Stream(fault) if fault.at() == Some(StreamAt::BeforeEnd)),
        );
        plan.expect.explored
            && failed.request.dialect == Dialect::Model(Provider::OpenAiResponses)
            && lost_only_the_end
    }

    /// For two requests with one subject.
    fn goes_on_from(&self, next: &AttemptRecord, failed: &AttemptRecord) -> Option<Handling> {
        let (old, new, has_baseline) =
            (&failed.request, &next.request, self.evidence.baseline.is_some());
        let Some((earlier, later)) = conversation(old).zip(conversation(new)) else {
            let fell_back = match old.content.rpc_method.as_deref() {
                Some("server/discover")
                    if new.content.rpc_method.as_deref() == Some("initialize") =>
                {
                    true
                }
                // With no baseline, it could as well be one write to each of two services.
                _ if old.dialect == Dialect::Http && !has_baseline => {
                    is_fallback_target(self.evidence, next)
                }
                _ => old.dependency != new.dependency,
            };
            return fell_back.then_some(Handling::FellBack);
        };
        let added = later.added_to(earlier)?;
        // Under another system prompt it may be a side call, such as one for a title.
        let is_the_same_task = has_baseline || earlier.instructions == later.instructions;
        let has_switched = earlier.model != later.model || old.identity.route != new.identity.route;
        let is_explained = |item: &Item| {
            let is_usual = item.text.map(|text| self.usual_items.contains(&(item.kind, text)));
            match item.kind {
                // A call with other arguments than ever is one that the reply had not completed.
                ItemKind::Model => failed.status == Some(200) && is_usual != Some(false),
                ItemKind::Result if self.has_whole_items(failed) => true,
                _ => has_baseline && is_usual == Some(false),
            }
        };
        // With nothing added and no baseline, it may be one of several samples.
        let continues =
            added.iter().all(is_explained) && (has_switched || has_baseline || !added.is_empty());
        (is_the_same_task && continues).then_some(if has_switched {
            Handling::FellBack
        } else {
            Handling::Resumed
        })
    }

    /// For a request to a `falls_back_to` target. A model's must still be asked the same.
    fn takes_the_place_of(&self, next: &AttemptRecord, failed: &AttemptRecord) -> Option<Handling> {
        let is_model = |it: &AttemptRecord| matches!(it.request.dialect, Dialect::Model(_));
        let is_another = subject(&next.request) != subject(&failed.request);
        (is_another && !is_model(next) && !is_fallback_target(self.evidence, failed))
            .then_some(Handling::FellBack)
    }
}

fn is_fallback_target(evidence: Evidence<'_>, attempt: &AttemptRecord) -> bool {
    evidence.is_target(attempt, |check| matches!(check, Check::FallsBackTo(_)))
}

fn conversation(request: &RequestFacts) -> Option<&Conversation> {
    request.content.conversation.as_deref()
}

fn subject(request: &RequestFacts) -> Subject {
    match (conversation(request), request.content.rpc_method.as_deref()) {
        (Some(conversation), _) => Subject::History(conversation.history),
        (_, Some("server/discover" | "initialize")) => Subject::Handshake(request.dependency),
        _ => Subject::Request(request.on_any_dependency()),
    }
}
