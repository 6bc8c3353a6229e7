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
    /// How many singles with its fault on its route come before it. A pair comes after them all.
    round: usize,
}

impl SampledPlan {
    fn new(first: usize, second: Option<&Step>, singles: &[Step], seed: u64) -> Self {
        let (one, other) = (singles[first].key(), second.map_or(0, Step::key));
        let draw = random(seed ^ one.max(other), 0, one.min(other)).next_u64();
        Self { first, second: second.cloned(), draw, round: usize::MAX }
    }

    /// Whether it is the one plan that has to be run for its fault to have met its route.
    pub(super) fn is_a_first_meeting(&self) -> bool {
        self.round == 0
    }

    pub(super) fn belongs_to(&self, shard: Option<Shard>) -> bool {
        shard.is_none_or(|Shard { index, count }| self.draw % count == index - 1)
    }

    pub(super) fn steps(&self, singles: &[Step]) -> Vec<Step> {
        [&singles[self.first]].into_iter().chain(&self.second).cloned().collect()
    }
}

/// The `size` singles to run, in their order, and the others. Each fault meets each route once
/// before any repeats, so that whatever is cut off the end is most like what has been run.
pub(super) fn sample_singles(singles: &[Step], seed: u64, size: u64) -> [Vec<SampledPlan>; 2] {
    let all = (0..singles.len()).map(|first| SampledPlan::new(first, None, singles, seed));
    let mut plans: Vec<_> = all.collect();
    plans.sort_by_key(|plan| plan.draw);
    let mut meetings = HashMap::new();
    for plan in &mut plans {
        let step = &singles[plan.first];
        let earlier = meetings.entry((&step.site.route, step.candidate)).or_insert(0);
        plan.round = *earlier;
        *earlier += 1;
    }
    plans.sort_by_key(|plan| plan.round);
    let left_out = plans.split_off(size.min(singles.len() as u64) as usize);
    plans.sort_by_key(|plan| (plan.round, plan.first));
    [plans, left_out]
}

/// The `size` pairs with the lowest draws, in that order. `leave_out` is given each of the others.
pub(super) fn sample_pairs(
    singles: &[Step],
    follow_ups: &BTreeMap<usize, FollowUps>,
    seed: u64,
    size: u64,
    mut leave_out: impl FnMut(&SampledPlan),
) -> Vec<SampledPlan> {
    let mut kept = BTreeMap::new();
    for (first, second) in pairs(singles, follow_ups) {
        let plan = SampledPlan::new(first, Some(second), singles, seed);
        // Most pairs are left out, and need not pass through the map.
        if kept.len() as u64 == size && kept.last_key_value().is_none_or(|it| *it.0 < plan.draw) {
            leave_out(&plan);
            continue;
        }
        kept.insert(plan.draw, plan);
        if kept.len() as u64 > size
            && let Some((_, last)) = kept.pop_last()
        {
            leave_out(&last);
        }
    }
    kept.into_values().collect()
}

/// Every pair. `follow_ups` is keyed by the index of a single, and lacks those that did not end
/// safely: a pair that holds one would only show the same again.
fn pairs<'a>(
    singles: &'a [Step],
    follow_ups: &'a BTreeMap<usize, FollowUps>,
) -> impl Iterator<Item = (usize, &'a Step)> {
    follow_ups.iter().flat_map(move |(&first, after)| {
        // Whichever of two calls comes first, neither fault may keep the other's from being made.
        let mutual = follow_ups.range(first + 1..).filter_map(move |(&other, theirs)| {
            (after.reached[other] && theirs.reached[first]).then_some(&singles[other])
        });
        mutual.chain(&after.new_steps).map(move |second| (first, second))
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
