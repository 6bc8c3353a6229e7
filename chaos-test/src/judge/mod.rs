//! Turns a plan and a log into a verdict. It is a pure function of the two, and of any baselines.

mod bans;
mod baseline;
mod checks;
mod drift;
mod finding;
mod handling;
mod interception;
mod label;
mod near_miss;
mod outcome;
mod readings;
mod recovery;
mod redact;
mod repeats;
mod rules;
#[cfg(test)]
mod tests;
mod unrecovered;
mod unserved_replies;

pub(crate) use bans::doubt_about_bans;
use baseline::Baseline;
pub(crate) use checks::CheckResult;
pub(crate) use drift::drift_notes;
pub(crate) use finding::{MissingEvidence, Violation};
use finding::{missing, violation};
use handling::Evidence;
pub(crate) use handling::{ChainEnd, Excuse, Handling};
pub(crate) use label::request_label;
pub(crate) use outcome::ending_label;
pub(crate) use recovery::Recovery;
pub(crate) use redact::{printable, quote};
pub(crate) use rules::Progress;
pub(crate) use unserved_replies::unserved_notes;

use std::collections::HashSet;
use std::sync::Arc;

use crate::log::{AttemptId, Chain, Conclusion, Log, Pairing, Reading, WorkloadEnd};
use crate::plan::label::counted;
use crate::plan::{Check, Fault, FaultKind, Outcome, Plan, Reason, StdioFault, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Reason,
    pub(crate) expectation_met: bool,
    /// In the order of their reasons.
    pub(crate) violations: Vec<Violation>,
    /// One for each check of the plan, even where a finding keeps it out of `violations`. Empty if the
    /// run was not carried out.
    pub(crate) checks: Vec<CheckResult>,
    /// A finding that holds only if one caller made all of a call's requests, which is not known.
    pub(crate) doubt: Option<MissingEvidence>,
    pub(crate) pairing: Pairing,
    /// One for each chain of the pairing.
    pub(crate) chain_ends: Vec<ChainEnd>,
    /// One for each failure that a fault caused.
    pub(crate) recoveries: Vec<Recovery>,
    /// One for each rule in the log.
    pub(crate) progress: Vec<Progress>,
}

/// What every check may look at.
struct Case<'a> {
    plan: &'a Plan,
    log: &'a Log,
    /// Runs with no fault: none, one, or two if the first did not match.
    baselines: &'a [Arc<Log>],
    baseline: Option<&'a Baseline<'a>>,
    pairing: &'a Pairing,
    chain_ends: &'a [ChainEnd],
    recoveries: &'a [Recovery],
    spare_probes: HashSet<AttemptId>,
    conclusion: Conclusion<'a>,
}

impl<'a> Case<'a> {
    fn evidence(&self) -> Evidence<'a> {
        Evidence { plan: self.plan, log: self.log, baseline: self.baseline }
    }

    fn chains(&self) -> impl Iterator<Item = (&'a Chain, &'a ChainEnd)> + use<'a> {
        self.pairing.chains.iter().zip(self.chain_ends)
    }

    /// Whether `may_fail` names it.
    fn is_optional(&self, id: AttemptId) -> bool {
        self.evidence().is_target(self.log.attempt(id), |check| matches!(check, Check::MayFail(_)))
    }

    /// Whether a fault left the attempt's reply well formed, and of no use.
    fn got_a_useless_reply(&self, id: AttemptId) -> bool {
        self.log.culprit(self.log.attempt(id)).is_some_and(Fault::changes_content)
    }

    /// The dependencies whose ports refused connects for a while. A refused connect leaves no attempt.
    fn shut_ports(&self) -> impl Iterator<Item = usize> + use<'a> {
        let (plan, log) = (self.plan, self.log);
        (0..plan.dependencies.len()).filter(move |dependency| {
            let fired = log.fired();
            fired.map(|it| &log.rules[it.rule].rule).any(|rule| {
                rule.refuses_connects()
                    && rule.target.covers_dependency(&plan.dependencies[*dependency].name)
            })
        })
    }

    /// Whether a fault made the attempt's stdio server exit.
    fn lost_its_server(&self, id: AttemptId) -> bool {
        let culprit = self.log.culprit(self.log.attempt(id));
        culprit.is_some_and(|it| matches!(it.kind, FaultKind::Stdio(StdioFault::Exit { .. })))
    }

    /// The attempt's request, as a sentence names it.
    fn request(&self, id: AttemptId) -> String {
        request_label(self.plan, self.log.attempt(id))
    }
}

pub(crate) fn judge(plan: &Plan, log: &Log, baselines: &[Arc<Log>]) -> Judgement {
    let with_calls = log.with_connects_as_calls(plan, baselines.first().map(|log| &**log));
    let log = with_calls.as_ref().unwrap_or(log);
    let baseline = baselines.first().map(|log| Baseline::new(log));
    let evidence = Evidence { plan, log, baseline: baseline.as_ref() };
    readings::fairest(evidence, baselines)
}

/// The pairing that [`judge`] would choose if the workload ended now, in the way that is expected.
///
/// The test's own checks have no say, since they were written for a finished run.
pub(crate) fn pairing_so_far(plan: &Plan, log: &Log) -> Pairing {
    let literal = Pairing::new(log, Reading::Literal);
    if !literal.doubtful {
        return literal;
    }
    let (mut plan, mut log) = (plan.clone(), log.clone());
    for check in &mut plan.expect.checks {
        if let Check::Custom(custom) = check {
            custom.run = Arc::new(|_| Ok(()));
        }
    }
    let end = match plan.expect.outcome {
        Outcome::GivesUp => WorkloadEnd::Failed { error: String::new() },
        _ => WorkloadEnd::Returned { output: String::new() },
    };
    log.workload.get_or_insert((log.workload_started, end));
    judge(&plan, &log, &[]).pairing
}

impl Judgement {
    pub(crate) fn has(&self, reason: Reason) -> bool {
        self.violations.iter().any(|violation| violation.reason() == reason)
    }

    pub(crate) fn chains(&self) -> impl Iterator<Item = (&Chain, &ChainEnd)> {
        self.pairing.chains.iter().zip(&self.chain_ends)
    }
}

fn judge_as(evidence: Evidence<'_>, baselines: &[Arc<Log>], pairing: Pairing) -> Judgement {
    let Evidence { plan, log, baseline } = evidence;
    let chain_ends = handling::chain_ends(evidence, &pairing);
    let recoveries =
        recovery::recoveries(log, &pairing, &chain_ends, plan.expect.pair_each_failure);
    let conclusion = log.conclusion(plan);
    let case = Case {
        plan,
        log,
        baselines,
        baseline,
        pairing: &pairing,
        chain_ends: &chain_ends,
        recoveries: &recoveries,
        spare_probes: checks::spare_probes(evidence, &pairing),
        conclusion,
    };
    let progress = rules::progress(log);
    let ending = outcome::ending(&case);
    let (violations, checks) = violations(&case, &progress, ending);
    let (verdict, reason) = match violations.first() {
        Some(first) => (Verdict::Failed, first.reason()),
        None if ending == Reason::RecoveryObserved => (Verdict::Recovered, ending),
        None => (Verdict::Passed, ending),
    };
    let expectation_met = match plan.expect.outcome {
        Outcome::FailsWith(wanted) => {
            let reasons = || violations.iter().map(Violation::reason);
            reasons().any(|reason| reason == wanted)
                && !reasons().any(|reason| reason != wanted && reason.voids_the_experiment())
                && !reasons().any(|reason| reason == Reason::UnexpectedOutcome)
        }
        _ => violations.is_empty(),
    };
    Judgement {
        verdict,
        reason,
        expectation_met,
        violations,
        checks,
        doubt: None,
        pairing,
        chain_ends,
        recoveries,
        progress,
    }
}

/// Collects the findings, leaving out those that only follow from a worse one.
fn violations(
    case: &Case<'_>,
    progress: &[Progress],
    ending: Reason,
) -> (Vec<Violation>, Vec<CheckResult>) {
    if let Some((reason, message)) = &case.log.run_error {
        let mut error = outcome::run_error(*reason, message);
        interception::advise_on_confinement(case, &mut error);
        let causes = interception::unserved_traffic(case)
            .into_iter()
            .filter(|_| *reason == Reason::BaselineFailed);
        return (causes.chain([error]).collect(), Vec::new());
    }
    if case.log.workload_end() == Some(&WorkloadEnd::Interrupted) {
        let interrupted = violation(Reason::Interrupted, "the run was interrupted", "run it again");
        return (vec![interrupted], Vec::new());
    }
    let stop = outcome::stop(case).or_else(|| checks::service_crash(case));
    let mut found = Vec::new();
    if stop.is_none() {
        found.extend(outcome::workload_failure(case, ending));
        let ran_its_course = found.is_empty();
        let may_stop_short = matches!(ending, Reason::GaveUp | Reason::CarriedOn);
        // A dry run is judged as if it had no rules.
        let progress = if case.plan.dry_run { &[] } else { progress };
        found.extend(rules::unfired(case, progress));
        if ran_its_course && !may_stop_short {
            found.extend(rules::incomplete(case, progress));
        }
        if matches!(case.conclusion, Conclusion::Success { .. })
            && case.plan.expect.outcome != Outcome::CarriesOn
        {
            found.extend(unrecovered::unrecovered(case));
            found.extend(checks::fewer_successes(case));
        }
    }
    let (checked, results) = checks::run(case);
    let (inconclusive, failed): (Vec<_>, Vec<_>) =
        checked.into_iter().partition(|violation| violation.reason() == Reason::CheckInconclusive);
    found.extend(failed);
    found.sort_by_key(|violation| violation.reason().rank());
    lead_with_the_specific(&mut found);
    if let Some(stop) = stop {
        found.retain(|violation| violation.reason() != stop.reason());
        found.insert(0, stop);
    }
    interception::reconsider(case, &mut found);
    if found.is_empty() {
        found = inconclusive;
    }
    if found.is_empty() {
        found.extend(outcome::unexpected(case, ending));
    }
    (found, results)
}

/// A leaked error page, a broken history or a dead session says why a call was never made up for.
fn lead_with_the_specific(found: &mut [Violation]) {
    use Reason::*;
    let is_general =
        |it: &Violation| matches!(it.reason(), FailureHiddenFromModel | RecoveryNotObserved);
    if let Some(general) = found.iter().position(is_general) {
        found[general..].sort_by_key(|it| {
            !matches!(it.reason(), ErrorPageLeaked | OrphanedToolCall | DeadSessionReused)
        });
    }
}
