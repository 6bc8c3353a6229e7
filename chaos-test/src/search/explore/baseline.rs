//! The runs with no fault, which must pass and agree for the workload to be explored.

use std::collections::HashMap;

use super::Explorer;
use super::step::Step;
use super::trial::{EarlyStop, Trial};
use crate::log::varying::{keep_distinct, learn};
use crate::log::{AttemptId, Digest, Log};
use crate::plan::error::require;
use crate::plan::varying::Field;
use crate::plan::{Check, Error, Plan, Reason, Target};
use crate::report::printable;
use crate::report::wording::request_label;
use crate::run::failed_baseline;

/// Two runs can agree by chance on something that varies, so learning gets a second try.
const LEARNING_ROUNDS: usize = 2;
const TRIES_TO_MEET_A_CALL: usize = 4;

/// The error for a workload that succeeds and calls nothing.
pub(crate) fn no_calls(plan: &Plan, target: &Target) -> Error {
    let problem = "with no fault the workload makes no calls, so there is nothing to explore";
    Error::invalid("explore", format!("{problem}; {}", plan.how_to_reach(target)))
}

impl Explorer<'_> {
    /// Runs the workload twice with no fault. Both runs must pass, and agree in all that cannot be
    /// learnt to vary.
    pub(super) fn take_baselines(&mut self) -> Result<Trial, EarlyStop> {
        let mut first = self.baseline_run()?;
        if first.log.attempts.is_empty() {
            return Err(no_calls(self.plan(), &self.search.target).into());
        }
        self.require_unskipped(&first.log)?;
        if self.in_scope(&first.log).next().is_none() {
            return Err(self.nothing_in_scope(&first.log).into());
        }
        let mut second = self.second_baseline(&first.log)?;
        let mut seen = vec![first.log.clone(), second.log.clone()];
        for _ in 0..LEARNING_ROUNDS {
            let Some(learnt) = learn(&self.plan, &seen) else { break };
            self.plan = learnt;
            // These are logged under what was learnt, and show whether it is enough.
            (first, second) = (self.run_with_distinct_calls()?, self.baseline_run()?);
            seen.extend([first.log.clone(), second.log.clone()]);
            if self.require_agreement(&first.log, &second.log).is_ok() {
                break;
            }
        }
        self.require_agreement(&first.log, &second.log)?;
        self.baselines = vec![first.log.clone(), second.log];
        Ok(first)
    }

    /// More calls than in the first may come from a thread that the first left running. If new ports
    /// are rid of them, each run gets new ports from then on.
    fn second_baseline(&mut self, first: &Log) -> Result<Trial, EarlyStop> {
        let second = self.run_steps(&[])?;
        if second.log.attempts.len() > first.attempts.len()
            && let Some(kept) = self.ports.take()
        {
            let apart = self.run_steps(&[])?;
            if apart.log.attempts.len() == first.attempts.len() {
                return Self::passed(apart);
            }
            self.ports = Some(kept);
        }
        Self::passed(second)
    }

    /// Runs it once more at the end. A cache or a breaker that outlives a run would have kept later
    /// faults from ever meeting their calls.
    pub(super) fn recheck_baseline(&self) -> Result<(), EarlyStop> {
        let mut last = self.baseline_run()?;
        let Err(difference) = self.require_same_calls(&self.baselines[0], &last.log) else {
            return Ok(());
        };
        let problem = format!(
            "with no fault the workload now makes other calls than before it was explored; some state, \
             such as a static or a file, outlives a run, or a value varies only at times ({difference})"
        );
        std::sync::Arc::make_mut(&mut last.log).run_error = Some((Reason::BaselineFailed, problem));
        Err(EarlyStop::Run(Box::new(last)))
    }

    /// Runs a plan. A single whose call never came was no test of it, so that is run again, and an
    /// error if it stays so: something varies that the baselines did not show.
    pub(super) fn run_until_met(&self, steps: &[Step]) -> Result<Trial, EarlyStop> {
        let mut trial = self.run_steps(steps)?;
        let [step] = steps else { return Ok(trial) };
        let call = self.baselines[0].attempt(step.attempt).request.identity.fingerprint;
        let missed = |Trial { log, .. }: &Trial| {
            log.applied_faults.is_empty()
                && log.attempts.iter().all(|it| it.request.identity.fingerprint != call)
        };
        for _ in 0..TRIES_TO_MEET_A_CALL - 1 {
            if missed(&trial) && trial.cause().is_none() {
                trial = self.run_steps(steps)?;
            }
        }
        if missed(&trial) && trial.cause().is_none() {
            self.recheck_baseline()?;
            self.require_subset(&self.baselines[0], &trial.log)?;
        }
        Ok(trial)
    }

    /// The first run under what was learnt shows which calls that would make one. It is run again if
    /// there are any, or its checks would take them for repeats.
    fn run_with_distinct_calls(&mut self) -> Result<Trial, EarlyStop> {
        let trial = self.run_steps(&[])?;
        if self.plan.same_call.varying.in_requests() {
            keep_distinct(&mut self.plan, &trial.log);
        }
        if self.plan.same_call.varying.twins.is_empty() {
            Self::passed(trial)
        } else {
            self.baseline_run()
        }
    }

    fn baseline_run(&self) -> Result<Trial, EarlyStop> {
        Self::passed(self.run_steps(&[])?)
    }

    fn passed(mut trial: Trial) -> Result<Trial, EarlyStop> {
        if trial.output().is_none() {
            trial.log = failed_baseline(trial.log);
        } else if trial.cause().is_none() {
            return Ok(trial);
        }
        Err(EarlyStop::Run(Box::new(trial)))
    }

    fn nothing_in_scope(&self, log: &Log) -> Error {
        let (plan, target) = (self.plan(), &self.search.target);
        if *target == Target::any() {
            let problem = "with no fault the workload makes no calls but an MCP session's upkeep";
            return Error::invalid("explore", problem);
        }
        let mut made: Vec<_> = log.attempts.iter().map(|call| request_label(plan, call)).collect();
        made.sort_unstable();
        made.dedup();
        made.truncate(8);
        let problem =
            format!("{target} matches none of the calls, which include {}", made.join(", "));
        Error::invalid("target", problem)
    }

    fn require_agreement(&self, one: &Log, other: &Log) -> Result<(), Error> {
        self.require_same_calls(one, other)?;
        require(
            one.comparable_output(&self.plan) == other.comparable_output(&self.plan),
            "explore",
            "two runs with no fault gave different outputs, so no run can be compared with them; \
             leave times, ports and random values out of what the workload returns or prints",
        )
    }

    fn require_same_calls(&self, one: &Log, other: &Log) -> Result<(), Error> {
        self.require_subset(one, other).and_then(|()| self.require_subset(other, one))
    }

    /// Every call of `one` is made at least as often in `other`.
    fn require_subset(&self, one: &Log, other: &Log) -> Result<(), Error> {
        let mut unmatched: HashMap<Digest, Vec<AttemptId>> = HashMap::new();
        let call = |log: &Log, id| log.attempt(id).request.identity.fingerprint;
        for id in self.in_scope(other) {
            unmatched.entry(call(other, id)).or_default().push(id);
        }
        let is_a_poll = |id: AttemptId| {
            let polls = |check: &Check| matches!(check, Check::Polls(target) if one.rematch(&self.plan, id, target).is_yes());
            self.plan.expect.checks.iter().any(polls)
        };
        let mut partner = |id| unmatched.get_mut(&call(one, id))?.pop();
        let extra: Vec<_> =
            self.in_scope(one).filter(|id| partner(*id).is_none() && !is_a_poll(*id)).collect();
        let Some(&first_extra) = extra.first() else { return Ok(()) };
        let own = &one.attempt(first_extra).request;
        let others = unmatched.into_values().flatten();
        let sibling = others.filter(|id| other.attempt(*id).request.is_on_the_route_of(own)).min();
        let difference = match sibling.map(|id| own.difference(&other.attempt(id).request, &self.plan.same_call)) {
            Some(difference) if difference.fields.is_empty() => "differed in what `same_call` looks at".to_owned(),
            Some(difference) => {
                let key = match difference.fields[0] {
                    Field::Path => "paths",
                    Field::Query(_) => "ignore_query",
                    _ => "ignore",
                };
                let fields = printable(&difference.to_string());
                format!("differed in {fields}, in a way that cannot be learnt; name what varies in `same_call`, with `{key}`")
            }
            None => "was made more often in one than in the other; name it in `polls`, or leave it out with `target`".to_owned(),
        };
        let call = request_label(self.plan(), one.attempt(first_extra));
        let problem = format!("two runs with no fault made different calls: {call} {difference}");
        Err(Error::invalid("explore", problem))
    }
}
