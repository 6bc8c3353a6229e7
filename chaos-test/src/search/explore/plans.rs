//! Which plans are run: pairs, the sample, and shards.

use std::collections::{BTreeMap, HashMap};

use rand_chacha::rand_core::Rng;

use super::step::Step;
use crate::inject::random;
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

/// The `size` plans with the lowest draws, and how many others there were. Each of `all` is the
/// index of a single, and for a pair its second step.
pub(super) fn sample<'a>(
    all: impl Iterator<Item = (usize, Option<&'a Step>)>,
    singles: &[Step],
    seed: u64,
    size: u64,
) -> (Vec<SampledPlan>, u64) {
    let (mut kept, mut left_out) = (BTreeMap::new(), 0);
    for (first, second) in all {
        let (one, other) = (singles[first].key(), second.map_or(0, Step::key));
        let draw = random(seed ^ one.max(other), 0, one.min(other)).next_u64();
        kept.insert(draw, SampledPlan { first, second: second.cloned(), draw });
        if kept.len() as u64 > size {
            kept.pop_last();
            left_out += 1;
        }
    }
    let mut plans: Vec<_> = kept.into_values().collect();
    plans.sort_by_key(|plan| plan.first);
    (plans, left_out)
}

/// Every pair. `follow_ups` is keyed by the index of a single, and lacks those that did not end
/// safely: a pair that holds one would only show the same again.
pub(super) fn pairs<'a>(
    singles: &'a [Step],
    follow_ups: &'a BTreeMap<usize, FollowUps>,
) -> impl Iterator<Item = (usize, Option<&'a Step>)> {
    follow_ups.iter().flat_map(move |(&first, after)| {
        // Whichever of two calls comes first, neither fault may keep the other's from being made.
        let mutual = follow_ups.range(first + 1..).filter_map(move |(&other, theirs)| {
            (after.reached[other] && theirs.reached[first]).then_some(&singles[other])
        });
        mutual.chain(&after.new_steps).map(move |second| (first, Some(second)))
    })
}

/// Where a second fault can go, after a first one.
pub(super) struct FollowUps {
    /// For each single, whether its attempt is still made, and left alone by the first fault.
    reached: Vec<bool>,
    /// Steps at the retries and new calls that the first fault caused.
    new_steps: Vec<Step>,
}

impl FollowUps {
    /// `steps` are at attempts that no fault touched. `index` gives a single's place by its key.
    pub(super) fn new(steps: Vec<Step>, index: &HashMap<u64, usize>) -> Self {
        let mut after = Self { reached: vec![false; index.len()], new_steps: Vec::new() };
        for step in steps {
            match index.get(&step.key()) {
                Some(single) => after.reached[*single] = true,
                None => after.new_steps.push(step),
            }
        }
        after
    }
}
