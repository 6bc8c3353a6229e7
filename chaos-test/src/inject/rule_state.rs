//! What one rule has done so far, and whether it claims the next request.

use std::collections::HashSet;
use std::time::Duration;

use super::fit::{Fit, fit};
use super::selector::Selector;
use super::sequence::Sequence;
use crate::log::{AttemptId, Log, LoggedRequest, RequestFacts, RuleRecord, Token};
use crate::plan::{Fault, FaultKind, JsonBody, Match, Plan, ReplyEdit, Rule};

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
    pub(super) obstacle: Option<&'static str>,
    /// It follows from a fault that lasts, and so uses up no stage.
    pub(super) aftermath: bool,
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
        let claim = self.consider(&log.rules[rule], &request, now)?;
        let call = facts.identity.fingerprint;
        log.rules[rule].matches += 1;
        if self.selector.selects(log.rules[rule].matches, now, Some(call)) {
            self.sequence.start();
        }
        claim
    }

    /// None if the request is no match, and else the claim that the rule would make.
    pub(super) fn consider(
        &self,
        record: &RuleRecord,
        request: &LoggedRequest<'_>,
        now: Duration,
    ) -> Option<Option<Claim>> {
        let (Rule { fault, target, .. }, facts) = (&record.rule, request.facts);
        if !self.switched_on || fault.acts_on_connections() {
            return None;
        }
        let lasting = fault.stages().iter().position(|stage| self.lasts(stage, facts));
        // Credentials expire only within the target. A session is gone for every request.
        let whatever_the_target =
            lasting.is_some_and(|stage| fault.stages()[stage].kind != FaultKind::AuthExpired);
        if fit(fault, facts) == Fit::NoMatch
            || !(whatever_the_target || target.matches(request) == Match::Yes)
        {
            return None;
        }
        let occurrence = record.matches + 1;
        let selected =
            self.selector.would_select(occurrence, now, Some(facts.identity.fingerprint));
        let claim =
            |stage, obstacle| Claim { occurrence, stage, obstacle, aftermath: lasting.is_some() };
        Some(match (lasting, fit(fault, facts)) {
            (Some(stage), _) => Some(claim(stage, None)),
            _ if fault.is_sequence() => (self.sequence.next_stage(fault, selected))
                .filter(|stage| fit(&fault.stages()[*stage], facts) == Fit::Applies)
                .map(|stage| claim(stage, None)),
            (None, Fit::CannotApply(cause)) => selected.then(|| claim(0, Some(cause))),
            (None, _) => selected.then(|| claim(0, None)),
        })
    }

    /// Notes a fault that goes on after this request, if it is one.
    pub(super) fn make_lasting(&mut self, fault: &Fault, request: &RequestFacts) {
        self.lasting.extend(scope(fault, request));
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
