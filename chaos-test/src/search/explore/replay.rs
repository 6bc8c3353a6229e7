//! Rewrites a failing plan as the rules and checks that a person would write, for pasting.

use super::Explorer;
use super::place::{fingerprint, route};
use super::step::Step;
use super::tally::Group;
use super::trial::Trial;
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::{Check, Expect, Match, Plan, Reason, Rule, Target};

pub(super) struct Replay {
    pub(super) rules: Vec<Rule>,
    pub(super) expect: Expect,
    /// A schedule counts other calls on its route too, and so relies on their order.
    pub(super) counts_other_calls: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressing {
    /// By route wherever that picks the same attempts, which outlives a change to a prompt.
    Plain,
    /// With a fingerprint wherever a route has several calls.
    Exact,
}

impl Explorer<'_> {
    pub(super) fn replay(&self, group: &Group, addressing: Addressing) -> Replay {
        let expect = self.least_expectation(&group.trial, group.reason);
        let readable = |step| self.readable_rule(step, &group.trial, addressing);
        let (rules, counts_others): (_, Vec<_>) = group.steps.iter().map(readable).unzip();
        Replay { rules, expect, counts_other_calls: counts_others.contains(&true) }
    }

    /// The step's rule, and whether its schedule counts other calls too.
    fn readable_rule(&self, step: &Step, trial: &Trial, addressing: Addressing) -> (Rule, bool) {
        let (rule, candidate, log) =
            (self.rule(step), &self.catalogue[step.candidate], &*trial.log);
        let matching = |log: &Log, target: &Target| -> Vec<AttemptId> {
            let counted = log.each_attempt().filter(|(_, attempt)| candidate.counts(attempt));
            let ids = counted.map(|(id, _)| id);
            ids.filter(|id| log.rematch(&trial.plan, *id, target) == Match::Yes).collect()
        };
        let own = matching(log, &rule.target);
        let Some((hex, &hit)) =
            rule.target.fingerprint.clone().zip(own.get(step.from as usize - 1))
        else {
            return (rule, false);
        };
        let route = route_of(&trial.plan, log, log.attempt(hit));
        let on_route = matching(log, &route);
        // If `same_call` ignores part of the path, the route may differ from run to run.
        let logs = || self.baselines.iter().map(|log| &**log).chain([log]);
        let narrowed = route.clone().fingerprint(hex);
        if logs().any(|log| matching(log, &narrowed) != matching(log, &rule.target)) {
            return (rule, false);
        }
        if logs().all(|log| matching(log, &route) == matching(log, &rule.target)) {
            return (rule.target(route), false);
        }
        let place = on_route.iter().position(|id| *id == hit).unwrap_or_default();
        let span = step.count.map_or(usize::MAX, |count| count as usize);
        let unbroken = on_route.iter().skip(place).take(span).all(|id| own.contains(id));
        let in_turn = logs().all(|log| one_at_a_time(log, &matching(log, &route)));
        if addressing == Addressing::Plain && unbroken && in_turn && !rule.fault.is_sequence() {
            return (rule.target(route).schedule(step.schedule_from(place as u64 + 1)), true);
        }
        (rule.target(narrowed), false)
    }

    /// Only the checks that the finding needs. Any other might be inconclusive under this one plan,
    /// and then the pasted test would still fail once the bug is mended.
    fn least_expectation(&self, trial: &Trial, reason: Reason) -> Expect {
        // A pasted test has baselines only if one of its checks asks for them.
        let alone = &self.rejudge(
            trial,
            Expect {
                explored: false,
                baseline_is_implied: false,
                implied_from: None,
                ..trial.plan.expect.clone()
            },
        );
        let bare = self.with_only(alone, &[]);
        let found_anyway = bare.judgement.has(reason);
        let needed = |(index, check): (usize, &Check)| match check {
            // These three also decide when a run is stopped.
            Check::MaxTurns(_) => (reason == Reason::UnboundedLoop).then(|| check.clone()),
            Check::MaxAttempts(limit) => {
                let lifts_the_cap = Some(*limit) > Plan::default().attempt_cap();
                (reason == Reason::TooManyAttempts || lifts_the_cap).then(|| check.clone())
            }
            Check::HangsUpWithin(_) => (reason == Reason::NoTimeout).then(|| check.clone()),
            // These two decide what the proxy logs as a failure.
            Check::WholeReplies() | Check::HandlesToolErrors() => {
                let only_this = Expect { checks: vec![check.clone()], ..Expect::default() };
                let mut faults = trial.plan.rules.iter().flat_map(|rule| rule.fault.stages());
                let acts =
                    faults.any(|it| it.changes_content() && only_this.takes_for_a_failure(it));
                let found =
                    reason == Reason::CutOffReplyAccepted && matches!(check, Check::WholeReplies());
                (acts || found).then(|| check.clone())
            }
            _ if check.is_modifier() => Some(check.clone()),
            _ if found_anyway => None,
            _ => {
                let violations = self.with_only(alone, &[index]).judgement.violations;
                let violation = violations.iter().find(|violation| violation.reason() == reason)?;
                Some(without_values(check, trial, violation.attempts.last()))
            }
        };
        let all = trial.plan.expect.checks.iter().enumerate();
        let (kept, checks): (Vec<_>, _) = all.filter_map(|it| Some((it.0, needed(it)?))).unzip();
        let expect = Expect { checks, ..alone.plan.expect.clone() };
        // It needs them too to learn what varies, and to tell a fallback from a usual call.
        let needs_baselines = self.plan.same_call.varying.in_requests()
            || bare.complaints().any(|violation| !trial.judgement.has(violation.reason()))
            || !self.with_only(alone, &kept).judgement.has(reason);
        if needs_baselines && !expect.needs_baseline() { expect.matches_baseline() } else { expect }
    }
}

/// The value of a parameter, a header or a field may be a secret, so such a target becomes the offending call.
fn without_values(check: &Check, trial: &Trial, offender: Option<&AttemptId>) -> Check {
    let Some(attempt) = offender.map(|id| trial.log.attempt(*id)) else { return check.clone() };
    let call = || route_of(&trial.plan, &trial.log, attempt).fingerprint(fingerprint(attempt));
    match check {
        Check::AtMostOnce(target) if target.has_values() => Check::AtMostOnce(call()),
        // A fingerprint leaves out headers and some of the query, so it would forbid the mended
        // call too.
        Check::NeverCalls(target)
            if target.has_values() && target.headers.is_empty() && target.query.is_empty() =>
        {
            Check::NeverCalls(call())
        }
        _ => check.clone(),
    }
}

/// `METHOD /path` or the tool, and the dependency if another has the same.
fn route_of(plan: &Plan, log: &Log, attempt: &AttemptRecord) -> Target {
    let request = &attempt.request;
    let route = route(request, &plan.redact.pattern(&request.path));
    let is_shared = log.each_attempt().any(|(id, other)| {
        other.request.dependency != request.dependency && log.rematch(plan, id, &route) != Match::No
    });
    if is_shared { route.dependency(request.dependency_name(plan)) } else { route }
}

fn one_at_a_time(log: &Log, attempts: &[AttemptId]) -> bool {
    attempts.windows(2).all(|pair| {
        let (earlier, later) = (log.attempt(pair[0]), log.attempt(pair[1]));
        let same_call = earlier.request.identity.fingerprint == later.request.identity.fingerprint;
        let over = earlier.ending().is_some_and(|ending| {
            ending.client_left || ending.moment.tick < later.arrival.first_sign()
        });
        same_call || over
    })
}
