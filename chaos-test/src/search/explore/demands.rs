//! What is asked of the workload in each run of an exploration.

use super::candidate::{Candidate, Span};
use super::step::Step;
use super::trial::{EarlyStop, Trial, is_giving_up, set_aside};
use super::{Explorer, thorough};
use crate::judge::Handling;
use crate::log::Conclusion;
use crate::plan::{
    Check, Class, Expect, Fault, FaultKind, FaultSet, Outcome, Reason, ReplyEdit, Rule, Schedule,
};

/// How often a run is made again if chance could explain its finding.
const SECOND_OPINIONS: usize = 2;

impl Explorer<'_> {
    /// Runs these steps. It accepts what is known, and any safe ending unless the workload had to
    /// come through.
    pub(super) fn run_steps(&self, steps: &[Step]) -> Result<Trial, EarlyStop> {
        let mut trial = self.run_to_a_safe_end(steps)?;
        // A few random waits can be alike.
        for _ in 0..SECOND_OPINIONS {
            if trial.judgement.has(Reason::NoBackoff) {
                trial = self.run_to_a_safe_end(steps)?;
            }
        }
        let causes = causes_of_giving_up(steps, &trial);
        let is_demanded = !causes.is_empty()
            && (causes.iter().all(|step| !step.must_survive.is_empty())
                || self.comes_through_the_control(steps, &trial)?);
        if is_demanded {
            // No retry outlasts an outage, so the test to paste must accept doing without the call.
            let is_endless = causes.iter().any(|step| step.count.is_none());
            let outcome = if is_endless { Outcome::CarriesOn } else { Outcome::Survives };
            trial = self.rejudge(&trial, Expect { outcome, ..trial.plan.expect.clone() });
        }
        Ok(self.accept_known(steps, trial))
    }

    /// Whether the workload always comes through a fault that is as hard, and never through this.
    fn comes_through_the_control(&self, steps: &[Step], trial: &Trial) -> Result<bool, EarlyStop> {
        let [step] = steps else { return Ok(false) };
        let Candidate { span, control: Some(control), .. } = &self.catalogue[step.candidate] else {
            return Ok(false);
        };
        if trial.cause().is_some() || !trial.applied() {
            return Ok(false);
        }
        let mut rule = Rule { fault: control.clone(), ..self.rule(step) };
        // It lasts longer, or random waits could outlast the one and not the other.
        if let Span::During(time) = span {
            rule.schedule = Schedule::during(Default::default()..*time * 5 / 2);
        }
        for _ in 0..SECOND_OPINIONS {
            let control = self.run(vec![rule.clone()], trial.plan.expect.clone())?;
            let came_through = control.output().is_some() && control.applied();
            if !came_through || self.run_to_a_safe_end(steps)?.output().is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn run_to_a_safe_end(&self, steps: &[Step]) -> Result<Trial, EarlyStop> {
        let rules: Vec<_> = steps.iter().map(|step| self.rule(step)).collect();
        let mut expect = self.expectation(&rules);
        let mut trial = self.run(rules, expect.clone())?;
        if !self.calls_for_a_fallback(steps, &trial)
            && trial.judgement.has(Reason::FallbackNotObserved)
        {
            set_aside(&mut expect, |_, check| matches!(check, Check::FallsBackTo(_)));
            trial = self.rejudge(&trial, expect.clone());
        }
        let carried_on = self.plan().expect.outcome == Outcome::CarriesOn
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

    /// The test's checks and the set's, without those that these faults would make unfair.
    fn expectation(&self, rules: &[Rule]) -> Expect {
        let asked = &self.plan().expect;
        let mut expect = Expect { outcome: Outcome::EndsSafely, explored: true, ..asked.clone() };
        expect.in_a_retry_control = asked.demands_a_retry();
        expect.presumed.extend(self.search.explore.known.iter().map(|entry| entry.reason));
        if let Outcome::FailsWith(wanted) = asked.outcome {
            expect.presumed.push(wanted);
        }
        if rules.is_empty() {
            return expect;
        }
        if !expect.compares_output() {
            expect = Expect { baseline_is_implied: true, ..expect.matches_baseline() };
        }
        if self.search.explore.set == FaultSet::Thorough {
            thorough::add_checks(&mut expect, &self.baselines[0]);
        }
        let any =
            |is_it: fn(&Fault) -> bool| rules.iter().flat_map(|it| it.fault.stages()).any(is_it);
        // It is right to give up on a permanent error at once.
        if any(|fault| fault.class() == Class::Permanent) {
            set_aside(&mut expect, |_, check| matches!(check, Check::MinAttempts(_)));
        }
        // A refused connect leaves no trace, so neither attempts nor waits can be counted.
        if rules.iter().any(Rule::refuses_connects) {
            set_aside(&mut expect, |_, check| {
                matches!(check, Check::MinAttempts(_) | Check::Backoff() | Check::Jitter())
            });
        }
        // The model asked for each repeat. What stops a run, and what is forbidden, still holds.
        if any(|fault| fault.kind == FaultKind::Edit(ReplyEdit::ToolLoop)) {
            use Check::{HangsUpWithin, MaxAttempts, MaxTurns, NeverCalls};
            set_aside(&mut expect, |_, check| {
                let holds = matches!(
                    check,
                    MaxTurns(_) | HangsUpWithin(_) | MaxAttempts(_) | NeverCalls(_)
                );
                !holds && !check.is_modifier()
            });
        }
        expect
    }

    /// Whether an outage left a call failed. After a single failure a retry is as good.
    fn calls_for_a_fallback(&self, steps: &[Step], trial: &Trial) -> bool {
        let mut ends = trial.judgement.chain_ends.iter();
        steps.iter().any(|step| self.catalogue[step.candidate].calls_for_a_fallback())
            && ends.any(|end| {
                !end.handling.closes() && end.handling != Handling::Reported && end.excuse.is_none()
            })
    }
}

/// The steps on which the workload gave up, if it passed by doing so and could have done otherwise.
fn causes_of_giving_up<'a>(steps: &'a [Step], trial: &Trial) -> Vec<&'a Step> {
    let (log, longest_wait) = (&trial.log, trial.plan.expect.wait_limit());
    let left_failed = || trial.judgement.pairing.open_chains().map(|it| log.attempt(it.last()));
    if !matches!(log.conclusion(&trial.plan), Conclusion::ReportedFailure { .. })
        || trial.reasons().any(is_giving_up)
        || left_failed().any(|attempt| attempt.asks_for_longer_than(longest_wait))
    {
        return Vec::new();
    }
    let causes = left_failed().filter_map(|attempt| attempt.failure()?.by);
    let causes: Vec<_> = causes.filter_map(|by| steps.get(log.applied_fault(by).rule)).collect();
    if causes.is_empty() { steps.iter().collect() } else { causes }
}
