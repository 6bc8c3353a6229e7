//! Runs the sampled plans, on as many threads as `jobs` allows, and tallies each.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::Explorer;
use super::plans::{FollowUps, SampledPlan, sample_pairs, sample_singles};
use super::step::Step;
use super::tally::Tally;
use super::trial::{EarlyStop, Trial};
use crate::lock::lock;
use crate::log::WorkloadEnd;
use crate::search::parallel;

impl Explorer<'_> {
    /// Single faults come first, and pairs share what is left of `max_runs`.
    pub(super) fn sweep(&self, tally: &Mutex<Tally>) -> Result<(), EarlyStop> {
        let (explore, singles, seed) = (&self.search.explore, &self.singles, self.plan().seed);
        let [mut plans, left_out] = sample_singles(singles, seed, explore.max_runs);
        let leave_out = |plan: &SampledPlan| lock(tally).leave_out(self, plan);
        left_out.iter().for_each(leave_out);
        if explore.depth > 1 && left_out.is_empty() {
            // Every shard runs every single, since only that tells it which pairs there are.
            let follow_ups = self.find_follow_ups(&plans, tally)?;
            let room = explore.max_runs - plans.len() as u64;
            plans = sample_pairs(singles, &follow_ups, seed, room, leave_out);
        }
        if explore.depth > 1 && (!left_out.is_empty() || lock(tally).ran_out_of_time) {
            // There is no telling which pairs those singles would have led to.
            lock(tally).known_outcomes.doubt_all();
        }
        let (own, others): (Vec<_>, Vec<_>) =
            plans.into_iter().partition(|plan| plan.belongs_to(explore.shard));
        self.run_all(&own, tally, &|_, _| {})?;
        // A check that this shard could not judge is no failure if another shard can.
        // Nor is a known finding gone while it occurs in another.
        let is_needed = |plan: &&[SampledPlan]| {
            let tally = lock(tally);
            !tally.is_conclusive() || tally.known_outcomes.awaits(&plan[0].steps(singles))
        };
        for plan in others.chunks(1).filter(is_needed) {
            self.run_all(plan, tally, &|_, _| {})?;
        }
        Ok(())
    }

    fn find_follow_ups(
        &self,
        plans: &[SampledPlan],
        tally: &Mutex<Tally>,
    ) -> Result<BTreeMap<usize, FollowUps>, EarlyStop> {
        let index: HashMap<_, _> = self.singles.iter().map(Step::key).zip(0..).collect();
        let found = Mutex::new(BTreeMap::new());
        self.run_all(plans, tally, &|plan, trial| {
            if trial.cause().is_none() && trial.applied() {
                let mut steps = self.steps(&trial.log);
                steps.retain(|step| trial.log.attempt(step.attempt).applied_faults.is_empty());
                lock(&found).insert(plan.first, FollowUps::new(steps, &index));
            }
        })?;
        Ok(std::mem::take(&mut lock(&found)))
    }

    fn run_all(
        &self,
        plans: &[SampledPlan],
        tally: &Mutex<Tally>,
        on_trial: &(dyn Fn(&SampledPlan, &Trial) + Sync),
    ) -> Result<(), EarlyStop> {
        lock(tally).runs_due += plans.len() as u64;
        parallel::for_each_index(plans.len(), self.search.jobs(), |index| {
            let (plan, steps) = (&plans[index], plans[index].steps(&self.singles));
            if self.search.explore.budget.is_some_and(|budget| self.started.elapsed() >= budget) {
                lock(tally).run_out_of_time(self, plan);
                return Ok(());
            }
            let trial = self.run_until_met(&steps)?;
            on_trial(plan, &trial);
            let is_own = plan.belongs_to(self.search.explore.shard);
            let cell = (is_own && plan.second.is_none()).then(|| self.cell_run(&trial));
            let looks_crashed = is_own && self.looks_crashed(&trial);
            let mut tally = lock(tally);
            tally.unasked_crashes += u64::from(looks_crashed);
            if trial.log.workload_end() == Some(&WorkloadEnd::TimedOut) {
                tally.obstacle_to_jumps =
                    tally.obstacle_to_jumps.take().or(trial.log.jumps.obstacle.clone());
            }
            tally.cells.extend(cell.map(|run| (plan.first, run)));
            tally.note_coverage(self, &steps, &trial);
            tally.known_outcomes.record(&steps, &trial, is_own);
            if is_own {
                tally.record(self, plan, steps, trial);
            }
            tally.runs_done += 1;
            (self.progress)(tally.runs_done, tally.runs_due, tally.coverage.failed);
            Ok(())
        })
    }
}
