//! What one rule has done so far, and whether it claims the next request.

use std::collections::HashSet;
use std::time::Duration;

use super::fit::{Fit, fit};
use super::selector::Selector;
use super::sequence::Sequence;
use crate::log::{AttemptId, Log, LoggedRequest, RequestFacts, RuleRecord, Token};
use crate::plan::{Fault, FaultKind, JsonBody, Plan, ReplyEdit, Rule};

pub(super) struct RuleState {
    pub(super) switched_on: bool,
    pub(super) selector: Selector,
    pub(super) sequence: Sequence,
    /// The credentials, sessions and models on which this rule's fault now lasts.
    lasting: HashSet<Token>,
}

/// A rule's claim on a request.
pub(super) struct Claim {
    pub(super) occurrence: u64,
    pub(super) stage: usize,
    /// Why the fault cannot act on it.
    pub(super) obstacle: Option<&'static str>,
    /// It follows from a fault that lasts, and so uses up no stage.
    pub(super) is_lasting: bool,
}

impl RuleState {
    pub(super) fn new(selector: Selector) -> Self {
        Self { switched_on: true, selector, sequence: Sequence::default(), lasting: HashSet::new() }
    }

    /// Counts the attempt if it matches.
    pub(super) fn claim(
        &mut self,
        plan: &Plan,
        log: &mut Log,
        rule: usize,
        id: AttemptId,
        json: JsonBody<'_>,
    ) -> Option<Claim> {
        let (facts, now) = (&log.attempt(id).request, log.attempt(id).began().at);
        let request = LoggedRequest { facts, dependency: facts.dependency_name(plan), json };
        if !self.matches(&log.rules[rule].rule, &request) {
            return None;
        }
        let claim = self.would_claim(&log.rules[rule], facts, now);
        let call = facts.identity.fingerprint;
        log.rules[rule].matches += 1;
        if self.selector.selects(log.rules[rule].matches, now, Some(call)) {
            self.sequence.start();
        }
        claim
    }

    /// Whether the request counts as one of the rule's matches.
    pub(super) fn matches(
        &self,
        Rule { fault, target, .. }: &Rule,
        request: &LoggedRequest<'_>,
    ) -> bool {
        if !self.switched_on || fault.acts_on_connections() {
            return false;
        }
        // Credentials expire only within the target. A session is gone for every request.
        let whatever_the_target = self
            .lasting_stage(fault, request.facts)
            .is_some_and(|stage| fault.stages()[stage].kind != FaultKind::AuthExpired);
        fit(fault, request.facts) != Fit::NoMatch
            && (whatever_the_target || target.matches(request).is_yes())
    }

    /// The claim that the rule would make on its next match. It counts nothing.
    pub(super) fn would_claim(
        &self,
        record: &RuleRecord,
        request: &RequestFacts,
        now: Duration,
    ) -> Option<Claim> {
        let (fault, occurrence) = (&record.rule.fault, record.matches + 1);
        let claim = Claim { occurrence, stage: 0, obstacle: None, is_lasting: false };
        if let Some(stage) = self.lasting_stage(fault, request) {
            return Some(Claim { stage, is_lasting: true, ..claim });
        }
        let selected =
            self.selector.would_select(occurrence, now, Some(request.identity.fingerprint));
        if fault.is_sequence() {
            let stage = self.sequence.next_stage(fault, selected)?;
            let applies = fit(&fault.stages()[stage], request) == Fit::Applies;
            return applies.then_some(Claim { stage, ..claim });
        }
        selected.then(|| match fit(fault, request) {
            Fit::CannotApply(cause) => Claim { obstacle: Some(cause), ..claim },
            Fit::Applies | Fit::NoMatch => claim,
        })
    }

    /// Notes a fault that goes on after this request, if it is one.
    pub(super) fn make_lasting(&mut self, fault: &Fault, request: &RequestFacts) {
        self.lasting.extend(scope(fault, request));
    }

    /// The stage that has struck before, and lasts on this request too.
    fn lasting_stage(&self, fault: &Fault, request: &RequestFacts) -> Option<usize> {
        fault.stages().iter().position(|stage| self.lasts(stage, request))
    }

    fn lasts(&self, fault: &Fault, request: &RequestFacts) -> bool {
        // A request on the side, such as one for a title, is no turn of a tool loop.
        let is_on_the_side =
            fault.kind == FaultKind::Edit(ReplyEdit::ToolLoop) && request.brings_no_tool_result();
        scope(fault, request).is_some_and(|token| self.lasting.contains(&token))
            && fit(fault, request) == Fit::Applies
            && !is_on_the_side
    }

    pub(super) fn has_ended_session(&self, request: &RequestFacts) -> bool {
        self.switched_on && session(request).is_some_and(|session| self.lasting.contains(&session))
    }
}

/// What this fault would last on, if it were applied to this request.
fn scope(fault: &Fault, request: &RequestFacts) -> Option<Token> {
    match fault.kind {
        FaultKind::AuthExpired => {
            Some(Token::of((request.dependency, "credentials", request.renewable())))
        }
        FaultKind::McpSessionExpired => session(request),
        FaultKind::Edit(ReplyEdit::ToolLoop) => Some(request.route()),
        _ => None,
    }
}

fn session(request: &RequestFacts) -> Option<Token> {
    Some(Token::of((request.dependency, "session", request.content.mcp_session?)))
}
