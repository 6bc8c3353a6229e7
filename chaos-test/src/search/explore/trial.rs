//! One run of an exploration, and how it is judged.

use std::sync::Arc;

use super::Explorer;
use super::step::Step;
use crate::judge::{Excuse, Handling, Judgement, judge};
use crate::log::{Log, WorkloadEnd};
use crate::plan::{Check, Class, Error, Expect, Fault, Outcome, Plan, Reason, Rule};
use crate::report::exploration::rows::Mark;
use crate::report::{Heading, Report};

#[derive(Clone)]
pub(super) struct Trial {
    heading: Heading,
    /// The plan that it was judged under.
    pub(super) plan: Arc<Plan>,
    pub(super) log: Arc<Log>,
    pub(super) judgement: Judgement,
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
    /// The gravest finding that is about the workload, and not about the experiment.
    pub(super) fn cause(&self) -> Option<Reason> {
        let mut found = self
            .reasons()
            .filter(|reason| !is_about_the_plan(*reason) && *reason != Reason::CheckInconclusive);
        match found.next()? {
            // Any check that is on by default says more.
            vague @ Reason::RecoveryNotObserved => {
                found.find(|reason| Reason::ON_BY_DEFAULT.contains(reason)).or(Some(vague))
            }
            gravest => Some(gravest),
        }
    }

    /// Its mark in the grid, if it did not fail.
    pub(super) fn mark(&self) -> Mark {
        let ends = || self.judgement.chain_ends.iter();
        let is_optional =
            ends().any(|end| !end.handling.closes() && end.excuse == Some(Excuse::MayFail));
        let handling = ends().map(|end| end.handling).filter(|it| *it <= Handling::Reported).max();
        let has_open_chain = ends().any(|end| end.handling == Handling::Ignored);
        match handling {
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

    /// Whether every fault of its plan could apply, and did.
    pub(super) fn applied(&self) -> bool {
        !self.reasons().any(is_about_the_plan)
    }

    /// None unless the workload succeeded.
    pub(super) fn output(&self) -> Option<&str> {
        self.log.output(&self.plan)
    }

    fn reasons(&self) -> impl Iterator<Item = Reason> {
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

impl Explorer<'_> {
    /// Runs these steps, and accepts any safe ending.
    pub(super) fn run_steps(&self, steps: &[Step]) -> Result<Trial, EarlyStop> {
        let asked = &self.plan().expect;
        let rules: Vec<_> = steps.iter().map(|step| self.rule(step)).collect();
        let mut expect = Expect { outcome: Outcome::EndsSafely, explored: true, ..asked.clone() };
        let is_permanent = |fault: &Fault| fault.class() == Class::Permanent;
        if rules.iter().flat_map(|rule| rule.fault.stages()).any(is_permanent) {
            // It is right to give up on a permanent error at once.
            set_aside(&mut expect, |_, check| matches!(check, Check::MinAttempts(_)));
        }
        if !expect.compares_output() && !steps.is_empty() {
            expect = Expect { baseline_is_implied: true, ..expect.matches_baseline() };
        }
        let mut trial = self.run(rules, expect.clone())?;
        if !self.calls_for_a_fallback(steps, &trial)
            && trial.judgement.has(Reason::FallbackNotObserved)
        {
            set_aside(&mut expect, |_, check| matches!(check, Check::FallsBackTo(_)));
            trial = self.rejudge(&trial, expect.clone());
        }
        let carried_on = asked.outcome == Outcome::CarriesOn
            && trial.output().is_some()
            && trial.judgement.pairing.open_chains().next().is_some();
        if !carried_on {
            return Ok(trial);
        }
        // A fallback may well give another answer, and it has no error to look into.
        let is_implied = expect.baseline_is_implied;
        set_aside(&mut expect, |_, check| {
            matches!(check, Check::ErrorContains(_))
                || is_implied && matches!(check, Check::MatchesBaseline())
        });
        Ok(self.rejudge(&trial, Expect { outcome: Outcome::CarriesOn, ..expect }))
    }

    /// Whether an outage left a call failed. After a single failure a retry is as good.
    fn calls_for_a_fallback(&self, steps: &[Step], trial: &Trial) -> bool {
        let is_an_outage = |step: &Step| {
            let candidate = &self.catalogue[step.candidate];
            candidate.outage || candidate.fault.is_sequence()
        };
        let mut ends = trial.judgement.chain_ends.iter();
        steps.iter().any(is_an_outage)
            && ends.any(|end| {
                !end.handling.closes() && end.handling != Handling::Reported && end.excuse.is_none()
            })
    }

    /// Runs exactly this plan.
    pub(super) fn run(&self, rules: Vec<Rule>, expect: Expect) -> Result<Trial, EarlyStop> {
        let setup = &self.search.setup;
        let plan = Arc::new(Plan { rules, expect, ..self.plan.clone() });
        let heading = setup.heading(self.workload);
        let log = setup.trial(&plan, self.workload)?;
        let judgement = judge(&plan, &log, self.baselines_for(&plan));
        let trial = Trial { heading, plan, log, judgement };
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
        Trial { heading: trial.heading.clone(), plan, log: trial.log.clone(), judgement }
    }

    /// The trial, had its plan held only the checks at these indices.
    pub(super) fn with_only(&self, trial: &Trial, checks: &[usize]) -> Trial {
        let mut expect = trial.plan.expect.clone();
        set_aside(&mut expect, |index, check| !checks.contains(&index) && !check.is_modifier());
        self.rejudge(trial, expect)
    }

    /// Whether the test's check at this index passed only since the run never put it to the test.
    pub(super) fn passed_untested(&self, trial: &Trial, index: usize) -> bool {
        match &self.plan().expect.checks[index] {
            Check::MinAttempts(least @ 2..) => {
                let in_force = matches!(&trial.plan.expect.checks[index], Check::MinAttempts(own) if own == least);
                let mut ends = trial.judgement.chain_ends.iter();
                !(in_force && ends.any(|end| end.attempts as u64 >= *least))
            }
            Check::FallsBackTo(_) => matches!(trial.plan.expect.checks[index], Check::SetAside),
            Check::ErrorContains(_) => trial.output().is_some(),
            _ => false,
        }
    }

    pub(super) fn report(&self, trial: &Trial) -> Report {
        let baselines = self.baselines_for(&trial.plan);
        Report::new(trial.heading.clone(), trial.plan.clone(), trial.log.clone(), baselines)
    }

    fn baselines_for(&self, plan: &Plan) -> &[Arc<Log>] {
        if plan.expect.needs_baseline() || plan.expect.explored { &self.baselines } else { &[] }
    }
}

/// Each check keeps its place, since a log refers to checks by index.
fn set_aside(expect: &mut Expect, unwanted: impl Fn(usize, &Check) -> bool) {
    for (index, check) in expect.checks.iter_mut().enumerate() {
        if unwanted(index, check) {
            *check = Check::SetAside;
        }
    }
}
