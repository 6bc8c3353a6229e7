//! Whether a later model request resumes a failed one, falls back from it, or does neither.

use std::collections::HashSet;

use super::{Evidence, Handling};
use crate::log::{
    AttemptId, AttemptRecord, Conversation, Item, ItemKind, Log, RequestFacts, Token,
};
use crate::plan::{Dialect, Fault, FaultKind, Provider, StreamAt};

/// What the baseline's conversations hold. All of it is empty if there is no baseline.
pub(in crate::judge) struct Conversations<'a> {
    evidence: Evidence<'a>,
    /// Their tool calls, and what users and tools say.
    items: HashSet<(ItemKind, Token)>,
    histories: HashSet<Token>,
    instructions: HashSet<Token>,
    /// Each history whose reply a user's next message follows.
    chatted_on: HashSet<Token>,
    /// The run got as many whole replies from models as the baseline.
    is_no_reply_short: bool,
}

impl<'a> Conversations<'a> {
    pub(in crate::judge) fn new(evidence: Evidence<'a>) -> Self {
        let attempts = || evidence.baseline.iter().flat_map(|it| it.log.attempts.iter());
        let all = || attempts().filter_map(|attempt| conversation(&attempt.request));
        let items = all().flat_map(|it| &it.tail).filter_map(|it| Some((it.kind, it.text?)));
        let ends_in_a_message =
            |it: &&Conversation| it.tail.last().is_some_and(|item| item.kind == ItemKind::User);
        let replies = |log: &Log| {
            log.attempts
                .iter()
                .filter(|it| it.succeeded() && conversation(&it.request).is_some())
                .count()
        };
        Self {
            evidence,
            items: items.collect(),
            histories: all().map(|it| it.history).collect(),
            instructions: all().map(|it| it.instructions).collect(),
            chatted_on: all()
                .filter(ends_in_a_message)
                .filter_map(Conversation::last_asked)
                .collect(),
            is_no_reply_short: evidence
                .baseline
                .is_some_and(|it| replies(evidence.log) >= replies(it.log)),
        }
    }

    /// `is_usual` says that the baseline makes the next request too, and as often.
    pub(super) fn goes_on(
        &self,
        failed: &AttemptRecord,
        next: &AttemptRecord,
        is_usual: bool,
    ) -> Option<Handling> {
        let (old, new) = (&failed.request, &next.request);
        let (earlier, later) = conversation(old).zip(conversation(new))?;
        let follows_a_reply = failed.status == Some(200);
        let is_nudged = follows_a_reply && self.adds_a_nudge(earlier, later);
        // Under another system prompt it is another task, such as making up a title.
        let is_the_same_task = earlier.instructions == later.instructions || is_nudged;
        let added = later.added_to(earlier).filter(|_| is_the_same_task)?;
        let has_switched = earlier.model != later.model || old.identity.route != new.identity.route;
        let handling = if has_switched { Handling::FellBack } else { Handling::Resumed };
        if added.is_empty() {
            let texts =
                |it: &Conversation| Vec::from_iter(it.results.iter().map(|result| result.text));
            let has_the_same_results = old.dialect != new.dialect || texts(earlier) == texts(later);
            // A reasoning item is completed by itself, and has no text.
            let adds_reasoning = old.dialect == Dialect::Model(Provider::OpenAiResponses)
                && failed.streamed
                && new.identity.body_len > old.identity.body_len;
            // It may change a setting for the second try, such as the token limit.
            let was_useless = self.evidence.log.culprit(failed).is_some_and(Fault::ends_a_turn);
            return (has_the_same_results
                && !is_usual
                && (has_switched || adds_reasoning || is_nudged || was_useless))
                .then_some(handling);
        }
        let has_whole_items =
            !has_switched && self.has_whole_items(failed) && !later.results.is_empty();
        let is_explained = |item: &Item| {
            let is_new = self.is_new(item);
            match item.kind {
                // A call with other arguments than ever is one that the reply had not completed.
                ItemKind::Model => !is_new,
                // If a call of the baseline's is missing, the reply was taken as whole without it.
                ItemKind::Result => {
                    has_whole_items || is_new && self.histories.contains(&later.history)
                }
                // A next question is new too if it quotes the cut reply, but it saves a request.
                ItemKind::User => {
                    is_new
                        && self.evidence.baseline.is_some()
                        && (self.is_no_reply_short || !self.chatted_on.contains(&earlier.history))
                }
            }
        };
        (follows_a_reply && (has_whole_items || !is_usual) && added.iter().all(is_explained))
            .then_some(handling)
    }

    /// The request that asks again for a reply which ended at the token limit, or for its rest.
    pub(in crate::judge) fn asks_for_more(&self, id: AttemptId) -> Option<AttemptId> {
        let Evidence { log, baseline, .. } = self.evidence;
        let is_a_model_request =
            |it: &&AttemptRecord| matches!(it.request.dialect, Dialect::Model(_));
        let count = |log: &Log| log.attempts.iter().filter(is_a_model_request).count();
        let has_an_extra_request = baseline.is_none_or(|it| count(log) > count(it.log));
        let asks = |next: &AttemptRecord| {
            let pair = conversation(&log.attempt(id).request).zip(conversation(&next.request));
            let Some((earlier, later)) = pair else { return has_an_extra_request };
            let start = |it: &Conversation| it.tail.first().map(|item| item.follows);
            // Its start differs if it goes on from a history that the server keeps.
            let is_related = later.added_to(earlier).is_some()
                || later.instructions == earlier.instructions
                    && (baseline.is_some() || start(later) != start(earlier));
            let is_more = |last: &Item| match last.kind {
                ItemKind::Model => true,
                ItemKind::Result => self.is_new(last),
                ItemKind::User => self.is_new(last) && has_an_extra_request,
            };
            later.history == earlier.history || is_related && later.tail.last().is_some_and(is_more)
        };
        let mut later =
            log.each_attempt().skip(id.number()).filter(|(_, it)| is_a_model_request(it));
        later.find(|(_, next)| asks(next)).map(|(next, _)| next)
    }

    /// Whether each tool result that a request brings is one that the baseline brings too.
    pub(super) fn has_the_usual_results(&self, id: AttemptId) -> bool {
        conversation(&self.evidence.log.attempt(id).request).is_some_and(|it| {
            it.results.iter().all(|result| self.items.contains(&(ItemKind::Result, result.text)))
        })
    }

    /// Whether it adds a system message that no request has with no fault, such as "Please answer."
    fn adds_a_nudge(&self, earlier: &Conversation, later: &Conversation) -> bool {
        self.evidence.baseline.is_some()
            && later.earlier_instructions == earlier.instructions
            && later.instructions != earlier.instructions
            && !self.instructions.contains(&later.instructions)
    }

    fn is_new(&self, item: &Item) -> bool {
        item.text.is_some_and(|text| !self.items.contains(&(item.kind, text)))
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
}

pub(super) fn conversation(request: &RequestFacts) -> Option<&Conversation> {
    request.content.conversation.as_deref()
}
