//! Decides which request gets which fault. Nothing here touches a socket, a clock or a file.

mod connections;
mod decision;
mod fit;
mod random;
mod rule_state;
mod runaway;
mod selector;
mod sequence;
#[cfg(test)]
mod tests;
mod turns;

use std::time::Duration;

pub(crate) use connections::{ConnectionId, Connections, InjectorContext, Order};
pub(crate) use decision::{Action, ChosenFault, Decision};
pub(crate) use fit::{Fit, fit};
pub(crate) use random::{jittered, random};
pub(crate) use runaway::Runaway;
pub(crate) use selector::Selector;
pub(crate) use turns::TurnCounter;

use crate::log::{
    AppliedFault, AppliedFaultId, AttemptId, Firing, Log, LoggedRequest, RequestFacts, RuleRecord,
};
use crate::plan::{FaultKind, JsonBody, Match, Plan, Rule};
use rule_state::{Claim, RuleState};

/// The counters of every rule. Its indices are those of `Log::rules`.
#[derive(Default)]
pub(crate) struct Injector {
    rules: Vec<RuleState>,
}

impl Injector {
    pub(crate) fn switch_on(&mut self, plan: &Plan, log: &mut Log, rule: Rule) -> usize {
        let index = self.rules.len();
        self.rules.push(RuleState::new(Selector::new(&rule.schedule, plan.seed, index)));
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
            if log.rules[rule].rule.fault.replays() {
                decision.keep_reply_as = Some(log.attempt(id).request.route());
            }
            let Some(Claim { occurrence, stage, obstacle, is_lasting }) =
                state.claim(plan, log, rule, id, json)
            else {
                decision.session_is_gone |=
                    !plan.dry_run && state.has_ended_session(&log.attempt(id).request);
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
                if whole.is_sequence() && !is_lasting {
                    let pause = state.sequence.advance(whole, id);
                    decision.pauses.extend(pause.filter(|_| acts));
                }
                state.make_lasting(&fault, &log.attempt(id).request);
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

    /// After how many bytes of its body a request would be answered, if that is before the end. It
    /// goes by the head alone, and counts nothing.
    pub(crate) fn early_answer(
        &self,
        plan: &Plan,
        log: &Log,
        facts: &RequestFacts,
        now: Duration,
    ) -> Option<u64> {
        let dependency = facts.dependency_name(plan);
        let request = LoggedRequest { facts, dependency, json: JsonBody::Unread };
        let (mut first, mut needs_the_body) = (None, false);
        for (state, record) in self.rules.iter().zip(&log.rules) {
            let Rule { fault, target, schedule } = &record.rule;
            if target.needs_a_body() || schedule.counts_calls() {
                needs_the_body |=
                    target.fingerprint.is_some() || target.matches(&request) != Match::No;
            } else if state.matches(&record.rule, &request)
                && let Some(claim) = state.would_claim(record, facts, now)
            {
                let stage = &fault.stages()[claim.stage];
                let acts = claim.obstacle.is_none() && stage.behaviour().action.is_some();
                first = first.or(acts.then_some(stage));
            }
        }
        let fault = first.filter(|it| !plan.dry_run && Action::of(it) == Action::Answer)?;
        let comes_before_the_100 = facts.content.awaits_continue && !needs_the_body;
        fault.upload_limit().or(comes_before_the_100.then_some(0))
    }

    /// Whether a rule would leave the next connect to this dependency unanswered.
    fn hangs_next_connect(&self, log: &Log, dependency: &str, now: Duration) -> bool {
        self.rules.iter().zip(&log.rules).any(|(state, RuleRecord { rule, matches })| {
            state.switched_on
                && rule.fault.kind == FaultKind::ConnectHang
                && rule.target.covers_dependency(dependency)
                && state.selector.would_select(matches + 1, now, None)
        })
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
