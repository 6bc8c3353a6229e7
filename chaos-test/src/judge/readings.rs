//! Chooses among the ways to pair identical requests, so that no caller is blamed for another's.

use std::sync::Arc;

use super::handling::Evidence;
use super::repeats::{Repeat, first_tries, repeats};
use super::{Judgement, Violation, judge_as, missing, violation};
use crate::log::{Log, Pairing, Reading};
use crate::plan::{Reason, Timing, Verdict};

pub(super) fn fairest(evidence: Evidence<'_>, baselines: &[Arc<Log>]) -> Judgement {
    let plan = evidence.plan;
    let under = |reading: Reading<'_>, repeats: &[Repeat]| {
        judge_as(evidence, baselines, pair(evidence, reading, repeats))
    };
    let literal = under(Reading::Literal, &[]);
    if literal.violations.is_empty() {
        return literal;
    }
    let repeats = repeats(evidence, &literal.pairing);
    let max_attempts = plan.expect.attempt_limit().or(plan.attempt_cap()).unwrap_or(u64::MAX);
    let shared = [Reading::Charitable { max_attempts }, Reading::Crowded];

    // Callers that were seen side by side.
    let others = shared.iter().filter(|_| literal.pairing.doubtful).map(|it| under(*it, &[]));
    let seen = lightest(others.filter(|it| it.clears(&literal))).unwrap_or(literal);
    if repeats.is_empty() || seen.blames().next().is_none() {
        return seen;
    }

    // Callers that keep to the baseline's times, as no loop would.
    let first_tries = first_tries(&repeats);
    let timed = under(Reading::Timed { first_tries: &first_tries }, &[]);
    let is_shown = repeats.iter().all(|it| it.on_time.is_none() || !it.may_be_a_loop);
    if is_shown && timed.blames().next().is_none() {
        return timed;
    }

    // Callers that the traffic neither shows nor rules out.
    let others = shared.iter().map(|it| under(*it, &repeats)).chain([timed]);
    let lifts_some = |other: &Judgement| {
        other.blames().all(|reason| seen.has(reason)) && seen.blames().any(|it| !other.has(it))
    };
    match lightest(others.filter(lifts_some)) {
        Some(other) => in_doubt(evidence, seen, other),
        None => seen,
    }
}

fn pair(evidence: Evidence<'_>, reading: Reading<'_>, repeats: &[Repeat]) -> Pairing {
    let Evidence { plan, log, baseline } = evidence;
    Pairing::with_callers(log, reading, |first, have_overlapped| {
        let with_noisy_times = baseline.filter(|_| plan.timing() != Timing::Paused);
        let burst =
            || Some(with_noisy_times?.callers(&log.attempt(first).request, have_overlapped));
        let repeat = repeats.iter().find(|it| it.first == first);
        repeat.map(|it| it.callers).or_else(burst).unwrap_or(1)
    })
}

fn lightest(judgements: impl Iterator<Item = Judgement>) -> Option<Judgement> {
    judgements.min_by_key(|it| (it.client_reasons().count(), it.violations.len()))
}

/// Turns what holds only of a single caller into a doubt, unless the test says that it holds.
fn in_doubt(evidence: Evidence<'_>, single: Judgement, mut several: Judgement) -> Judgement {
    let is_lifted = |it: &&Violation| is_blame(it.reason()) && !several.has(it.reason());
    let lifted: Vec<_> = single.violations.iter().filter(is_lifted).collect();
    if lifted.iter().any(|it| evidence.plan.expect.presumes(it.reason())) {
        return single;
    }
    let first = lifted[0];
    let doubt = missing(
        format!(
            "the baseline repeats a call, and the traffic does not show whether one caller or several \
             make it; if it is one, this is {}: {}",
            first.reason(),
            first.message
        ),
        "if it is one caller, mend that; if there are several, give each a header of its own and name it in same_call",
    );
    let finding = violation(Reason::CheckInconclusive, &doubt.what, doubt.help);
    several.violations.retain(|it| it.reason() != Reason::UnexpectedOutcome);
    several.violations.push(finding.at(first.attempts.clone(), "if from one caller"));
    if several.blames().next().is_none() {
        several.violations.rotate_right(1);
        several.expectation_met = false;
    }
    let reason = several.violations[0].reason();
    Judgement { verdict: Verdict::Failed, reason, doubt: Some(doubt), ..several }
}

fn is_blame(reason: Reason) -> bool {
    !matches!(reason, Reason::UnexpectedOutcome | Reason::CheckInconclusive)
}

impl Judgement {
    /// Whether it lacks a finding that the other has, and has none against the client of its own.
    fn clears(&self, other: &Self) -> bool {
        self.client_reasons().all(|reason| other.has(reason))
            && other.violations.iter().any(|violation| !self.has(violation.reason()))
    }

    /// A negative control's UNEXPECTED_OUTCOME is not one.
    fn client_reasons(&self) -> impl Iterator<Item = Reason> {
        let reasons = self.violations.iter().map(Violation::reason);
        reasons.filter(|reason| *reason != Reason::UnexpectedOutcome)
    }

    fn blames(&self) -> impl Iterator<Item = Reason> {
        self.client_reasons().filter(|reason| is_blame(*reason))
    }
}
