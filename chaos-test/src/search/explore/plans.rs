//! Which plans are run: pairs, the sample, and shards.

use std::collections::{BTreeMap, HashMap};

use chacha20::rand_core::Rng;

use super::step::Step;
use crate::inject::random;
use crate::log::AttemptId;
use crate::plan::Shard;

/// A plan to run.
#[derive(Clone, Debug)]
pub(super) struct Ticket {
    /// The index of its first step among those of the baseline.
    pub(super) first: usize,
    pub(super) second: Option<Step>,
    /// Drawn from the seed and the plan alone. It decides both the sample and the shard.
    lot: u64,
}

impl Ticket {
    pub(super) fn belongs_to(&self, shard: Option<Shard>) -> bool {
        shard.is_none_or(|Shard { index, count }| self.lot % count == index - 1)
    }

    pub(super) fn steps(&self, singles: &[Step]) -> Vec<Step> {
        [&singles[self.first]].into_iter().chain(&self.second).cloned().collect()
    }
}

/// Keeps the plans with the lowest lots, and counts the rest.
pub(super) struct Sample {
    seed: u64,
    size: u64,
    kept: BTreeMap<u64, Ticket>,
    pub(super) left_out: u64,
}

impl Sample {
    pub(super) fn of_singles(seed: u64, size: u64, singles: &[Step]) -> Self {
        let mut sample = Self { seed, size, kept: BTreeMap::new(), left_out: 0 };
        (0..singles.len()).for_each(|first| sample.offer(singles, first, None));
        sample
    }

    /// `aftermaths` has one entry for each single, and none for one that did not end safely: a
    /// pair that holds it would only show the same again.
    pub(super) fn of_pairs(
        seed: u64,
        size: u64,
        singles: &[Step],
        aftermaths: &[Option<Aftermath>],
    ) -> Self {
        let mut sample = Self { seed, size, kept: BTreeMap::new(), left_out: 0 };
        for (first, aftermath) in aftermaths.iter().enumerate() {
            let Some(aftermath) = aftermath else { continue };
            // Whichever of two calls comes first, neither fault may keep the other's from being made.
            let mutual = (first + 1..singles.len()).filter(|&other| {
                let theirs = aftermaths[other].as_ref();
                aftermath.reached[other] && theirs.is_some_and(|theirs| theirs.reached[first])
            });
            for second in mutual.map(|other| &singles[other]).chain(&aftermath.fresh) {
                sample.offer(singles, first, Some(second));
            }
        }
        sample
    }

    fn offer(&mut self, singles: &[Step], first: usize, second: Option<&Step>) {
        let (one, other) = (singles[first].key(), second.map_or(0, Step::key));
        let lot = random(self.seed ^ one.max(other), 0, one.min(other)).next_u64();
        self.kept.insert(lot, Ticket { first, second: second.cloned(), lot });
        if self.kept.len() as u64 > self.size {
            self.kept.pop_last();
            self.left_out += 1;
        }
    }

    pub(super) fn into_tickets(self) -> Vec<Ticket> {
        let mut tickets: Vec<_> = self.kept.into_values().collect();
        tickets.sort_by_key(|ticket| ticket.first);
        tickets
    }
}

/// Where a second fault can go, after a first one.
pub(super) struct Aftermath {
    /// For each single, whether its attempt is still made, and left alone by the first fault.
    reached: Vec<bool>,
    /// Steps at the retries and new calls that the first fault caused.
    fresh: Vec<Step>,
}

impl Aftermath {
    /// `index` gives a single's place by its key. `is_free` says that no fault touched an attempt.
    pub(super) fn new(
        steps: Vec<(AttemptId, Step)>,
        index: &HashMap<u64, usize>,
        is_free: impl Fn(AttemptId) -> bool,
    ) -> Self {
        let mut aftermath = Self { reached: vec![false; index.len()], fresh: Vec::new() };
        for (_, step) in steps.into_iter().filter(|(id, _)| is_free(*id)) {
            match index.get(&step.key()) {
                Some(single) => aftermath.reached[*single] = true,
                None => aftermath.fresh.push(step),
            }
        }
        aftermath
    }
}
