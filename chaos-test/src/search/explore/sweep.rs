//! Runs the sampled plans, on as many threads as `jobs` allows, and tallies each.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::plans::{FollowUps, Sample, SampledPlan};
use super::step::Step;
use super::tally::Tally;
use super::trial::{EarlyStop, Trial};
use super::{Explorer, ProgressCallback};
use crate::search::parallel;

pub(super) struct Sweep<'a> {
    explorer: &'a Explorer<'a>,
    singles: &'a [Step],
    tally: Mutex<&'a mut Tally>,
    progress: ProgressCallback<'a>,
    done: AtomicU64,
    planned: AtomicU64,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(
        explorer: &'a Explorer<'a>,
        singles: &'a [Step],
        tally: &'a mut Tally,
        progress: ProgressCallback<'a>,
    ) -> Self {
        let (done, planned) = Default::default();
        Self { explorer, singles, tally: Mutex::new(tally), progress, done, planned }
    }

    /// Single faults come first, and pairs share what is left of `max_runs`.
    pub(super) fn run(&self) -> Result<(), EarlyStop> {
        let explore = &self.explorer.search.explore;
        let is_own = |plan: &SampledPlan| plan.belongs_to(explore.shard);
        let mut plans = self.sample(explore.max_runs, |sample| sample.offer_singles(self.singles));
        let room = explore.max_runs - plans.len() as u64;
        if explore.depth > 1 && self.singles.len() as u64 <= explore.max_runs {
            // Every shard runs every single, since only that tells it which pairs there are.
            let follow_ups = self.find_follow_ups(&plans)?;
            plans = self.sample(room, |sample| sample.offer_pairs(self.singles, &follow_ups));
        }
        let (own, others): (Vec<_>, Vec<_>) = plans.into_iter().partition(is_own);
        self.run_all(&own, |_, _| {})?;
        // A check that this shard could not judge is no failure if another shard can.
        for plan in others.chunks(1) {
            if lock(&self.tally).is_conclusive() {
                break;
            }
            self.run_all(plan, |_, _| {})?;
        }
        Ok(())
    }

    fn sample(&self, size: u64, fill: impl FnOnce(&mut Sample)) -> Vec<SampledPlan> {
        let mut sample = Sample::new(self.explorer.plan().seed, size);
        fill(&mut sample);
        lock(&self.tally).coverage.left_out += sample.left_out;
        sample.into_plans()
    }

    fn find_follow_ups(&self, plans: &[SampledPlan]) -> Result<Vec<Option<FollowUps>>, EarlyStop> {
        let index: HashMap<_, _> = self.singles.iter().map(Step::key).zip(0..).collect();
        let found = Mutex::new(Vec::from_iter(self.singles.iter().map(|_| None)));
        self.run_all(plans, |plan, trial| {
            if trial.cause().is_none() && trial.applied() {
                let is_free = |id| trial.log.attempt(id).applied_faults.is_empty();
                let after = FollowUps::new(self.explorer.steps(&trial.log), &index, is_free);
                lock(&found)[plan.first] = Some(after);
            }
        })?;
        Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn run_all(
        &self,
        plans: &[SampledPlan],
        on_trial: impl Fn(&SampledPlan, &Trial) + Sync,
    ) -> Result<(), EarlyStop> {
        self.planned.fetch_add(plans.len() as u64, Ordering::Relaxed);
        parallel::for_each_index(plans.len(), self.explorer.search.jobs(), |index| {
            let (plan, steps) = (&plans[index], plans[index].steps(self.singles));
            let trial = self.explorer.run_steps(&steps)?;
            on_trial(plan, &trial);
            let mut tally = lock(&self.tally);
            tally.note_coverage(self.explorer, &trial);
            if plan.belongs_to(self.explorer.search.explore.shard) {
                tally.record(plan, steps, trial);
            }
            let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
            (self.progress)(done, self.planned.load(Ordering::Relaxed), tally.coverage.failed);
            Ok(())
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
