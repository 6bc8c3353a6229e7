//! Decides which request gets which fault. Nothing here touches a socket, a clock or a file.

mod action;
mod connections;
mod fit;
mod random;
mod runaway;
mod selector;
mod sequence;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

pub(crate) use action::{Action, ChosenFault, Decision};
pub(crate) use connections::{ConnectionId, Connections, InjectorContext, Order};
pub(crate) use fit::{Fit, fit};
pub(crate) use random::{jittered, random};
pub(crate) use runaway::Runaway;
pub(crate) use selector::Selector;

use crate::log::{
    AppliedFault, AppliedFaultId, AttemptId, Firing, Log, LoggedRequest, RuleRecord, Token,
};
use crate::plan::{Fault, FaultKind, JsonBody, Match, Plan, Rule};
use sequence::Sequence;

/// The counters of every rule. Its indices are those of `Log::rules`.
#[derive(Default)]
pub(crate) struct Injector {
    rules: Vec<RuleState>,
}

struct RuleState {
    switched_on: bool,
    selector: Selector,
    sequence: Sequence,
    /// The credentials or sessions that this rule has ended for good.
    expired: HashSet<Token>,
}

/// A rule's claim on a request.
struct Claim {
    occurrence: u64,
    stage: usize,
    obstacle: Option<&'static str>,
    /// It follows from an earlier expiry, and so uses up no stage.
    aftermath: bool,
}

impl Injector {
    pub(crate) fn switch_on(&mut self, plan: &Plan, log: &mut Log, rule: Rule) -> usize {
        let index = self.rules.len();
        self.rules.push(RuleState {
            switched_on: true,
            selector: Selector::new(&rule.schedule, plan.seed, index),
            sequence: Sequence::default(),
            expired: HashSet::new(),
        });
        log.rules.push(RuleRecord { rule, matches: 0 });
        index
    }

    pub(crate) fn switch_off(&mut self, rule: usize) {
        self.rules[rule].switched_on = false;
    }

    /// Counts a request against every rule, logs the selections, and says what to do with it.
    pub(crate) fn decide(
        &mut self,
        plan: &Plan,
        log: &mut Log,
        id: AttemptId,
        json: JsonBody<'_>,
    ) -> Decision {
        let mut decision = Decision::default();
        let mut taken_by = None;
        for (rule, state) in self.rules.iter_mut().enumerate() {
            let Some(Claim { occurrence, stage, obstacle, aftermath }) =
                state.claim(plan, log, rule, id, json)
            else {
                decision.session_is_gone |= !plan.dry_run && state.has_ended_session(log, id);
                continue;
            };
            let whole = &log.rules[rule].rule.fault;
            let fault = whole.stages()[stage].clone();
            let is_delay = matches!(fault.kind, FaultKind::Latency { .. });
            let firing = match (obstacle, taken_by) {
                (Some(cause), _) => Firing::NotApplicable(cause.to_owned()),
                (None, Some(by)) if !is_delay => Firing::Hidden { by },
                _ if plan.dry_run => Firing::DryRun,
                _ => Firing::Pending,
            };
            let acts = firing == Firing::Pending;
            if acts || firing == Firing::DryRun {
                if whole.is_sequence() && !aftermath {
                    let pause = state.sequence.advance(whole, id);
                    decision.pauses.extend(pause.filter(|_| acts));
                }
                state.expired.extend(expires(&fault, log, id));
                taken_by = taken_by.or((!is_delay).then_some(rule));
            }
            let applied = log.add_applied_fault(AppliedFault {
                rule,
                occurrence,
                stage,
                attempt: Some(id),
                firing,
            });
            match fault.kind {
                _ if !acts => {}
                FaultKind::Latency { latency, jitter } => {
                    let wait = jittered(latency, jitter, &mut random(plan.seed, rule, occurrence));
                    decision.delay += wait;
                    decision.delayed_by.push(applied);
                }
                _ => {
                    decision.chosen =
                        Some(ChosenFault { applied, action: Action::of(&fault), fault })
                }
            }
        }
        decision
    }

    /// A cascade's stage whose request has gone before it could fire waits for another.
    pub(crate) fn give_back_if_unfired(&mut self, log: &mut Log, id: AppliedFaultId) {
        let applied = log.applied_fault(id);
        if applied.firing == Firing::Pending
            && matches!(log.rules[applied.rule].rule.fault.kind, FaultKind::Cascade { .. })
        {
            self.could_not_apply(log, id, String::new());
        }
    }

    /// Records that a fault could not act on the response that came. A cascade's stage then waits
    /// for another request.
    pub(crate) fn could_not_apply(&mut self, log: &mut Log, id: AppliedFaultId, cause: String) {
        let applied = log.applied_fault(id);
        if applied.firing == Firing::Deferred {
            return;
        }
        let firing = if matches!(log.rules[applied.rule].rule.fault.kind, FaultKind::Cascade { .. })
        {
            self.rules[applied.rule].sequence.give_back(applied.stage);
            Firing::Deferred
        } else {
            Firing::NotApplicable(cause)
        };
        log.set_firing(id, firing);
    }

    /// Counts a connection against one rule. Gives its occurrence, and whether that is selected.
    fn count_connection(
        &mut self,
        log: &mut Log,
        rule: usize,
        now: Duration,
    ) -> Option<(u64, bool)> {
        let state = self.rules.get_mut(rule).filter(|state| state.switched_on)?;
        log.rules[rule].matches += 1;
        let occurrence = log.rules[rule].matches;
        Some((occurrence, state.selector.selects(occurrence, now, None)))
    }
}

impl RuleState {
    fn claim(
        &mut self,
        plan: &Plan,
        log: &mut Log,
        rule: usize,
        id: AttemptId,
        json: JsonBody<'_>,
    ) -> Option<Claim> {
        let Rule { fault, target, .. } = &log.rules[rule].rule;
        if !self.switched_on || fault.acts_on_connections() {
            return None;
        }
        let attempt = log.attempt(id);
        let facts = &attempt.request;
        let request = LoggedRequest { facts, dependency: facts.dependency_name(plan), json };
        let expired_stage = fault.stages().iter().position(|stage| {
            fit(stage, facts) == Fit::Applies
                && expires(stage, log, id).is_some_and(|token| self.expired.contains(&token))
        });
        // A session is gone for every request, while credentials expire only within the target.
        let whatever_the_target = expired_stage.is_some() && self.has_ended_session(log, id);
        if fit(fault, facts) == Fit::NoMatch
            || !(whatever_the_target || target.matches(&request) == Match::Yes)
        {
            return None;
        }
        let occurrence = log.rules[rule].matches + 1;
        let selected =
            self.selector.selects(occurrence, attempt.began().at, Some(facts.identity.fingerprint));
        let claim = |stage, obstacle| Claim {
            occurrence,
            stage,
            obstacle,
            aftermath: expired_stage.is_some(),
        };
        let found = match (expired_stage, fit(fault, facts)) {
            (Some(stage), _) => Some(claim(stage, None)),
            _ if fault.is_sequence() => (self.sequence.next_stage(fault, selected))
                .filter(|stage| fit(&fault.stages()[*stage], facts) == Fit::Applies)
                .map(|stage| claim(stage, None)),
            (None, Fit::CannotApply(cause)) => selected.then(|| claim(0, Some(cause))),
            (None, _) => selected.then(|| claim(0, None)),
        };
        log.rules[rule].matches = occurrence;
        found
    }

    fn has_ended_session(&self, log: &Log, id: AttemptId) -> bool {
        self.switched_on && session(log, id).is_some_and(|session| self.expired.contains(&session))
    }
}

/// What this fault would end for good, if it were applied to this request.
fn expires(fault: &Fault, log: &Log, id: AttemptId) -> Option<Token> {
    let request = &log.attempt(id).request;
    match fault.kind {
        FaultKind::AuthExpired => {
            Some(Token::of((request.dependency, "credentials", request.renewable())))
        }
        FaultKind::McpSessionExpired => session(log, id),
        _ => None,
    }
}

fn session(log: &Log, id: AttemptId) -> Option<Token> {
    let request = &log.attempt(id).request;
    Some(Token::of((request.dependency, "session", request.content.mcp_session?)))
}
