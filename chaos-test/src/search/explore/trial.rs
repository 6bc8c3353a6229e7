//! One run of an exploration, and what came of it.

use std::sync::Arc;

use super::Explorer;
use super::candidate::Candidate;
use super::capture::Capture;
use super::known::{Acceptance, Evidence, Sighting};
use super::step::Step;
use crate::judge::{Excuse, Handling, Judgement, Violation, judge};
use crate::log::{Log, WorkloadEnd};
use crate::plan::label::fault_label;
use crate::plan::{
    Check, Error, Expect, FaultKind, Known, Outcome, Plan, Reason, Rule, StdioFault,
};
use crate::report::exploration::rows::Mark;
use crate::report::{Heading, Report};

#[derive(Clone)]
pub(super) struct Trial {
    heading: Heading,
    /// The plan that it was judged under.
    pub(super) plan: Arc<Plan>,
    pub(super) log: Arc<Log>,
    pub(super) judgement: Judgement,
    /// The violations that are known. They stay in the judgement.
    pub(super) accepted: Vec<Acceptance>,
    pub(super) capture: Arc<Capture>,
}

/// Why an exploration ends early.
pub(super) enum EarlyStop {
    Error(Error),
    /// This run was interrupted, or could not be set up.
    Run(Box<Trial>),
}

impl From<Error> for EarlyStop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Trial {
    /// The gravest finding that is about the workload, and is not known.
    pub(super) fn cause(&self) -> Option<Reason> {
        let mut found = self
            .unknown()
            .map(Violation::reason)
            .filter(|reason| !is_about_the_plan(*reason) && *reason != Reason::CheckInconclusive);
        match found.next()? {
            // Any check that is on by default says more.
            vague @ Reason::RecoveryNotObserved => {
                found.find(|reason| Reason::ON_BY_DEFAULT.contains(reason)).or(Some(vague))
            }
            gravest => Some(gravest),
        }
    }

    /// The violations that are about the workload, and are not known.
    pub(super) fn complaints(&self) -> impl Iterator<Item = &Violation> {
        self.unknown().filter(|violation| Known::can_name(violation.reason()))
    }

    fn unknown(&self) -> impl Iterator<Item = &Violation> {
        let is_known = |index| self.accepted.iter().any(|it| it.violation == index);
        let all = self.judgement.violations.iter().enumerate();
        all.filter(move |(index, it)| !is_known(*index) && !it.proves_nothing())
            .map(|(_, violation)| violation)
    }

    /// Whether it gave up, where it had to come through.
    pub(super) fn was_not_to_give_up(&self) -> bool {
        self.plan.expect.outcome != Outcome::EndsSafely && self.reasons().any(is_giving_up)
    }

    pub(super) fn has_a_flood(&self) -> bool {
        let mut faults = self.plan.rules.iter().map(|rule| &rule.fault.kind);
        faults.any(|it| matches!(it, FaultKind::Stdio(StdioFault::StderrFlood { .. })))
    }

    /// With the findings that are known.
    pub(super) fn whole_report(&self) -> Report {
        let Self { heading, plan, log, judgement, .. } = self.clone();
        Report::judged(heading, plan, log, judgement)
    }

    fn evidence<'a>(&'a self, steps: &'a [Step]) -> Evidence<'a> {
        Evidence { steps, log: &self.log, violations: &self.judgement.violations }
    }

    /// Its mark in the grid, if it did not fail.
    pub(super) fn mark(&self) -> Mark {
        if let Some(first) = self.accepted.first() {
            return Mark::Known(first.entry + 1);
        }
        let ends = || self.judgement.chain_ends.iter();
        let is_optional =
            ends().any(|end| !end.handling.closes() && end.excuse == Some(Excuse::MayFail));
        let handling = ends().map(|end| end.handling).filter(|it| *it <= Handling::Reported).max();
        let has_open_chain = ends().any(|end| end.handling == Handling::Ignored);
        match handling {
            _ if self.has_left_the_recording() => Mark::NotRecorded,
            _ if !self.applied() => Mark::NotApplied,
            _ if self.output().is_none() => Mark::GaveUp,
            _ if is_optional
                || has_open_chain && self.plan.expect.outcome == Outcome::CarriesOn =>
            {
                Mark::CarriedOn
            }
            Some(Handling::Resumed) => Mark::Resumed,
            Some(Handling::FellBack) => Mark::FellBack,
            Some(Handling::Reported) => Mark::Reported,
            _ => Mark::Recovered,
        }
    }

    /// Whether every fault of its plan could apply, did, and was followed to the end.
    pub(super) fn applied(&self) -> bool {
        !self.reasons().any(is_about_the_plan) && !self.has_left_the_recording()
    }

    fn has_left_the_recording(&self) -> bool {
        self.judgement.violations.iter().any(Violation::proves_nothing)
    }

    /// None unless the workload succeeded.
    pub(super) fn output(&self) -> Option<&str> {
        self.log.output(&self.plan)
    }

    pub(super) fn reasons(&self) -> impl Iterator<Item = Reason> {
        self.judgement.violations.iter().map(|violation| violation.reason())
    }
}

/// The plan was not carried out, so the run is neither a pass nor a bug.
fn is_about_the_plan(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::FaultNotApplicable
            | Reason::FaultNotTriggered
            | Reason::FaultScheduleIncomplete
            | Reason::TriggerWindowIncomplete
    )
}

/// A function's `Err`, or a command's status.
pub(super) fn is_giving_up(reason: Reason) -> bool {
    matches!(reason, Reason::WorkloadFailed | Reason::WorkloadExitCodeMismatch)
}

impl Explorer<'_> {
    /// The trial's rules must be those of the steps, in order.
    pub(super) fn accept_known(&self, steps: &[Step], trial: Trial) -> Trial {
        Trial { accepted: self.acceptances(&trial.evidence(steps)), ..trial }
    }

    /// What `known` would have to name for the trial to pass.
    pub(super) fn sightings_in(&self, steps: &[Step], trial: &Trial) -> Vec<Sighting> {
        let evidence = trial.evidence(steps);
        trial.complaints().flat_map(|violation| self.sightings(&evidence, violation)).collect()
    }

    /// Runs exactly this plan.
    pub(super) fn run(&self, rules: Vec<Rule>, expect: Expect) -> Result<Trial, EarlyStop> {
        let setup = &self.search.setup;
        let plan = Arc::new(Plan { rules, expect, ..self.plan.clone() });
        let heading = setup.heading(self.workload);
        // Only a single's run is a cell of the grid.
        let capture = Arc::new(Capture::new(self.room.clone().filter(|_| plan.rules.len() == 1)));
        let (watcher, ports) = (Arc::clone(&capture), self.ports.clone());
        let log = setup.watched_trial(&plan, self.workload, heading.clone(), watcher, ports)?;
        let judgement = judge(&plan, &log, self.baselines_for(&plan));
        let trial = Trial { heading, plan, log, judgement, accepted: Vec::new(), capture };
        let interrupted = trial.log.workload_end() == Some(&WorkloadEnd::Interrupted);
        if interrupted || trial.log.run_error.is_some() {
            return Err(EarlyStop::Run(Box::new(trial)));
        }
        Ok(trial)
    }

    /// `expect` must have its checks where the trial's plan had them.
    pub(super) fn rejudge(&self, trial: &Trial, expect: Expect) -> Trial {
        let plan = Arc::new(Plan { expect, ..Plan::clone(&trial.plan) });
        let judgement = judge(&plan, &trial.log, self.baselines_for(&plan));
        let (heading, log, capture) =
            (trial.heading.clone(), trial.log.clone(), trial.capture.clone());
        Trial { heading, plan, log, judgement, accepted: Vec::new(), capture }
    }

    /// The trial, had its plan held only the checks at these indices.
    pub(super) fn with_only(&self, trial: &Trial, checks: &[usize]) -> Trial {
        let mut expect = trial.plan.expect.clone();
        set_aside(&mut expect, |index, check| !checks.contains(&index) && !check.is_modifier());
        self.rejudge(trial, expect)
    }

    /// Whether it passed as giving up only since the test lacks `no_crash`.
    pub(super) fn looks_crashed(&self, trial: &Trial) -> bool {
        let has_crashed = |trial: &Trial| trial.judgement.has(Reason::WorkloadCrashed);
        trial.cause().is_none()
            && trial.mark() == Mark::GaveUp
            && matches!(trial.log.workload_end(), Some(WorkloadEnd::Exited { .. }))
            && has_crashed(&self.rejudge(trial, trial.plan.expect.clone().no_crash()))
    }

    /// The help for a run that gave up where it had to come through.
    fn why_not_to_give_up(&self, trial: &Trial) -> Vec<String> {
        let is_it =
            |it: &&Candidate| matches!(&trial.plan.rules[..], [rule] if rule.fault == it.fault);
        let control = self.catalogue.iter().filter(is_it).find_map(|it| it.control.as_ref());
        let named = "must_survive names this fault at this call: retry it, or fall back";
        match control.filter(|_| self.search.explore.must_survive.is_empty()) {
            Some(control) => vec![format!(
                "the workload comes through {} here, so treat this failure as you treat that one",
                fault_label(control)
            )],
            None => vec![named.to_owned()],
        }
    }

    /// It leaves out the findings that are known.
    pub(super) fn report(&self, trial: &Trial) -> Report {
        let Trial { heading, plan, log, .. } = trial.clone();
        if trial.cause().is_none() || log.run_error.is_some() {
            return Report::new(heading, plan, log, self.baselines_for(&trial.plan));
        }
        let mut judgement = trial.judgement.clone();
        judgement.violations = trial.unknown().cloned().collect();
        judgement.reason = judgement.violations[0].reason();
        let gave_up = judgement.violations.iter_mut().find(|it| is_giving_up(it.reason()));
        // A flood's own help names the one thing to mend.
        let needs_a_reason = trial.was_not_to_give_up() && !trial.has_a_flood();
        if let Some(violation) = gave_up.filter(|_| needs_a_reason) {
            violation.help = self.why_not_to_give_up(trial);
        }
        Report::judged(heading, plan, log, judgement)
    }

    fn baselines_for(&self, plan: &Plan) -> &[Arc<Log>] {
        if plan.expect.needs_baseline() || plan.expect.explored { &self.baselines } else { &[] }
    }
}

/// Each check keeps its place, since a log refers to checks by index.
pub(super) fn set_aside(expect: &mut Expect, unwanted: impl Fn(usize, &Check) -> bool) {
    for (index, check) in expect.checks.iter_mut().enumerate() {
        if unwanted(index, check) {
            *check = Check::SetAside;
        }
    }
}
