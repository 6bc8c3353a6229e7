//! Which plans are run: pairs, the sample, and shards.

use std::collections::{BTreeMap, HashMap};

use rand_chacha::rand_core::Rng;

use super::step::Step;
use crate::inject::random;
use crate::log::AttemptId;
use crate::plan::Shard;

/// A plan to run.
#[derive(Clone, Debug)]
pub(super) struct SampledPlan {
    /// The index of its first step among those of the baseline.
    pub(super) first: usize,
    pub(super) second: Option<Step>,
    /// A random number that depends only on the seed and the plan. It decides sample and shard.
    draw: u64,
}

impl SampledPlan {
    pub(super) fn belongs_to(&self, shard: Option<Shard>) -> bool {
        shard.is_none_or(|Shard { index, count }| self.draw % count == index - 1)
    }

    pub(super) fn steps(&self, singles: &[Step]) -> Vec<Step> {
        [&singles[self.first]].into_iter().chain(&self.second).cloned().collect()
    }
}

/// Keeps the plans with the lowest draws, and counts the rest.
pub(super) struct Sample {
    seed: u64,
    size: u64,
    kept: BTreeMap<u64, SampledPlan>,
    pub(super) left_out: u64,
}

impl Sample {
    pub(super) fn new(seed: u64, size: u64) -> Self {
        Self { seed, size, kept: BTreeMap::new(), left_out: 0 }
    }

    pub(super) fn offer_singles(&mut self, singles: &[Step]) {
        for first in 0..singles.len() {
            self.offer(singles, first, None);
        }
    }

    /// `follow_ups` has one entry for each single, and none for one that did not end safely: a
    /// pair that holds it would only show the same again.
    pub(super) fn offer_pairs(&mut self, singles: &[Step], follow_ups: &[Option<FollowUps>]) {
        for (first, after) in follow_ups.iter().enumerate() {
            let Some(after) = after else { continue };
            // Whichever of two calls comes first, neither fault may keep the other's from being made.
            let mutual = (first + 1..singles.len()).filter(|&other| {
                let theirs = follow_ups[other].as_ref();
                after.reached[other] && theirs.is_some_and(|theirs| theirs.reached[first])
            });
            for second in mutual.map(|other| &singles[other]).chain(&after.new_steps) {
                self.offer(singles, first, Some(second));
            }
        }
    }

    fn offer(&mut self, singles: &[Step], first: usize, second: Option<&Step>) {
        let (one, other) = (singles[first].key(), second.map_or(0, Step::key));
        let draw = random(self.seed ^ one.max(other), 0, one.min(other)).next_u64();
        self.kept.insert(draw, SampledPlan { first, second: second.cloned(), draw });
        if self.kept.len() as u64 > self.size {
            self.kept.pop_last();
            self.left_out += 1;
        }
    }

    pub(super) fn into_plans(self) -> Vec<SampledPlan> {
        let mut plans: Vec<_> = self.kept.into_values().collect();
        plans.sort_by_key(|plan| plan.first);
        plans
    }
}

/// Where a second fault can go, after a first one.
pub(super) struct FollowUps {
    /// For each single, whether its attempt is still made, and left alone by the first fault.
    reached: Vec<bool>,
    /// Steps at the retries and new calls that the first fault caused.
    new_steps: Vec<Step>,
}

impl FollowUps {
    /// `index` gives a single's place by its key. `is_free` says that no fault touched an attempt.
    pub(super) fn new(
        steps: Vec<(AttemptId, Step)>,
        index: &HashMap<u64, usize>,
        is_free: impl Fn(AttemptId) -> bool,
    ) -> Self {
        let mut after = Self { reached: vec![false; index.len()], new_steps: Vec::new() };
        for (_, step) in steps.into_iter().filter(|(id, _)| is_free(*id)) {
            match index.get(&step.key()) {
                Some(single) => after.reached[*single] = true,
                None => after.new_steps.push(step),
            }
        }
        after
    }
}
