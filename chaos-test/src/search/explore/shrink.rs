//! Shrinks a failing plan to the smallest that fails alike, and checks that it fails again.

use std::sync::Arc;

use super::Explorer;
use super::replay::{Addressing, Replay};
use super::step::Step;
use super::tally::Group;
use super::trial::{EarlyStop, Trial};
use crate::report::exploration::rows::Confirmation;

/// How often the plan that is printed must fail again.
const REPEATS: usize = 2;

impl Explorer<'_> {
    /// A hang is shrunk under a shorter deadline. Only the result has to sit through the whole one.
    pub(super) fn shrink(&self, group: &mut Group) -> Result<(), EarlyStop> {
        let Some(quick) = self.with_a_shorter_deadline(group) else { return self.reduce(group) };
        let mut smaller = group.clone();
        quick.reduce(&mut smaller)?;
        if !Arc::ptr_eq(&smaller.trial.log, &group.trial.log) {
            self.keep_if_same_reason(group, smaller.steps)?;
        }
        Ok(())
    }

    /// Drops a fault that is not needed, then shortens each outage.
    fn reduce(&self, group: &mut Group) -> Result<(), EarlyStop> {
        if let [first, second] = group.steps.clone().as_slice() {
            let sooner = Step { from: second.from.saturating_sub(1).max(1), ..second.clone() };
            let was_a_retry = first.site.identity == second.site.identity;
            for alone in [first, if was_a_retry { &sooner } else { second }] {
                if self.keep_if_same_reason(group, vec![alone.clone()])? {
                    break;
                }
            }
        }
        (0..group.steps.len()).try_for_each(|index| self.shorten(group, index))
    }

    fn shorten(&self, group: &mut Group, index: usize) -> Result<(), EarlyStop> {
        // If the client retried until it was stopped, the endless outage is the clearest plan.
        // So it is if the client had to survive it, which no number of retries does.
        let Group { steps, trial, .. } = &*group;
        if steps[index].count.is_some() || trial.log.stop.is_some() || trial.was_not_to_give_up() {
            return Ok(());
        }
        let (mut low, mut high) = (1, group.trial.judgement.progress[index].fired.len() as u64);
        while low < high {
            let mut steps = group.steps.clone();
            let count = *steps[index].count.insert(low.midpoint(high));
            if self.keep_if_same_reason(group, steps)? { high = count } else { low = count + 1 }
        }
        Ok(())
    }

    /// Makes these steps the group's, if they fail for its reason.
    fn keep_if_same_reason(&self, group: &mut Group, steps: Vec<Step>) -> Result<bool, EarlyStop> {
        let trial = self.run_steps(&steps)?;
        let is_same = trial.cause() == Some(group.reason);
        if is_same {
            (group.steps, group.trial) = (steps, trial);
        }
        Ok(is_same)
    }

    /// Reruns the plan that will be printed: the plain form if that fails again, else the exact one.
    pub(super) fn confirm(&self, group: &mut Group) -> Result<(Replay, Confirmation), EarlyStop> {
        let [plain, exact] =
            [Addressing::Plain, Addressing::Exact].map(|addressing| self.replay(group, addressing));
        // Only a plain form that relies on the calls' order gets a second try, which could hide a flake.
        if plain.counts_other_calls && self.repeats(group, &plain)? {
            return Ok((plain, Confirmation::Repeated));
        }
        let replay = if plain.counts_other_calls { exact } else { plain };
        let repeats = self.repeats(group, &replay)?;
        Ok((replay, if repeats { Confirmation::Repeated } else { Confirmation::Flaky }))
    }

    fn repeats(&self, group: &mut Group, replay: &Replay) -> Result<bool, EarlyStop> {
        let quick = self.with_a_shorter_deadline(group);
        for _ in 0..REPEATS {
            // The run that is shown stays one that had the whole deadline.
            if let Some(quick) = &quick
                && quick.fails_again(group, replay)?.is_some()
            {
                continue;
            }
            let Some(trial) = self.fails_again(group, replay)? else { return Ok(false) };
            group.trial = trial;
        }
        Ok(true)
    }

    fn fails_again(&self, group: &Group, replay: &Replay) -> Result<Option<Trial>, EarlyStop> {
        let trial = self.run(replay.rules.clone(), replay.expect.clone())?;
        let trial = self.accept_known(&group.steps, trial);
        Ok((trial.cause() == Some(group.reason)).then_some(trial))
    }
}
