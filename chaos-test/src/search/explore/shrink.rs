//! From a plan that failed to the smallest that fails alike, and whether that repeats.

use super::Explorer;
use super::replay::{Addressing, Replay};
use super::step::Step;
use super::tally::Group;
use super::trial::Halt;
use crate::report::exploration::rows::Confirmation;

/// How often the plan that is printed must fail again.
const REPEATS: usize = 2;

impl Explorer<'_> {
    /// Drops a fault that is not needed, then shortens each outage.
    pub(super) fn shrink(&self, group: &mut Group) -> Result<(), Halt> {
        if let [first, second] = group.steps.clone().as_slice() {
            let sooner = Step { from: second.from.saturating_sub(1).max(1), ..second.clone() };
            let was_a_retry = first.site.identity == second.site.identity;
            for alone in [first, if was_a_retry { &sooner } else { second }] {
                if self.adopt(group, vec![alone.clone()])? {
                    break;
                }
            }
        }
        (0..group.steps.len()).try_for_each(|index| self.shorten(group, index))
    }

    fn shorten(&self, group: &mut Group, index: usize) -> Result<(), Halt> {
        // A client that never stops reads best as one that meets an outage that never ends.
        if group.steps[index].count.is_some() || group.trial.log.stop.is_some() {
            return Ok(());
        }
        let (mut low, mut high) = (1, group.trial.judgement.progress[index].fired.len() as u64);
        while low < high {
            let mut steps = group.steps.clone();
            let count = *steps[index].count.insert(low.midpoint(high));
            if self.adopt(group, steps)? { high = count } else { low = count + 1 }
        }
        Ok(())
    }

    /// Makes these steps the group's, if they fail for its reason.
    fn adopt(&self, group: &mut Group, steps: Vec<Step>) -> Result<bool, Halt> {
        let trial = self.attempt(&steps)?;
        let alike = trial.cause() == Some(group.reason);
        if alike {
            (group.steps, group.trial) = (steps, trial);
        }
        Ok(alike)
    }

    /// Runs the very plan that will be printed: in its plainest words, if those hold up.
    pub(super) fn confirm(&self, group: &mut Group) -> Result<(Replay, Confirmation), Halt> {
        let [plain, exact] =
            [Addressing::Plain, Addressing::Exact].map(|addressing| self.replay(group, addressing));
        // If order cannot be what made the plain one pass, a second chance would hide a flake.
        if plain.counts_other_calls && self.repeats(group, &plain)? {
            return Ok((plain, Confirmation::Repeated));
        }
        let replay = if plain.counts_other_calls { exact } else { plain };
        let repeats = self.repeats(group, &replay)?;
        Ok((replay, if repeats { Confirmation::Repeated } else { Confirmation::Flaky }))
    }

    fn repeats(&self, group: &mut Group, replay: &Replay) -> Result<bool, Halt> {
        for _ in 0..REPEATS {
            let trial = self.run(replay.rules.clone(), replay.expect.clone())?;
            if trial.cause() != Some(group.reason) {
                return Ok(false);
            }
            group.trial = trial;
        }
        Ok(true)
    }
}
