//! What is kept of each run: a count, a mark and some text. Only each cause's smallest plan keeps
//! its log.

use std::collections::BTreeMap;

use super::Explorer;
use super::known::Sighting;
use super::known_outcomes::KnownOutcomes;
use super::plans::SampledPlan;
use super::step::Step;
use super::trial::Trial;
use crate::judge::{MissingEvidence, doubt_about_bans};
use crate::plan::Reason;
use crate::report::exploration::cell::CellRun;
use crate::report::exploration::rows::{Coverage, Mark};
use crate::report::wording::bypass_note;

#[derive(Default)]
pub(super) struct Tally {
    /// These two include the runs of other shards' plans.
    pub(super) runs_done: u64,
    pub(super) runs_due: u64,
    pub(super) coverage: Coverage,
    /// One for each single. Until the end, a failure's number is an index into `groups`.
    pub(super) marks: Vec<Mark>,
    /// By the index of a single.
    pub(super) cells: BTreeMap<usize, CellRun>,
    pub(super) groups: Vec<Group>,
    /// The test's checks, by index, that no run has given enough to judge.
    pub(super) undecided: Vec<usize>,
    /// The `must_survive` entries, by index, whose faults have applied in no run.
    pub(super) undemanded: Vec<usize>,
    /// A finding that some run may have had. No other run makes up for that.
    pub(super) doubt: Option<MissingEvidence>,
    /// The note on a link that led past the proxy in some run.
    pub(super) bypass: Option<String>,
    pub(super) known_outcomes: KnownOutcomes,
    /// The budget kept a plan from being run, if only one of another shard.
    pub(super) ran_out_of_time: bool,
    /// The runs that passed as giving up, and that `no_crash` would fail.
    pub(super) unasked_crashes: u64,
    pub(super) obstacle_to_jumps: Option<String>,
    /// Some plan has failed, if only in another shard.
    has_failed: bool,
    /// A run that ended safely, or failing that, one whose fault did not apply.
    pub(super) best_safe_run: Option<Trial>,
}

/// The plans that failed for one cause.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) reason: Reason,
    pub(super) plans: u64,
    /// Those of all its plans, since an entry for the smallest alone would not accept the others.
    pub(super) sightings: Vec<Sighting>,
    pub(super) steps: Vec<Step>,
    pub(super) trial: Trial,
}

impl Group {
    /// The finding's rank, and the route of the last call that was faulted. An unread stderr looks
    /// like a missing timeout, and is another bug.
    pub(super) fn cause(&self) -> (usize, &str, bool) {
        let route = self.steps.last().map_or("", |step| &step.site.route);
        (self.reason.rank(), route, self.trial.has_a_flood())
    }

    /// Takes in the plans of a group with the same cause, and keeps the smallest.
    pub(super) fn absorb(&mut self, mut other: Self) {
        if other.size() < self.size() {
            std::mem::swap(self, &mut other);
        }
        self.plans += other.plans;
        for sighting in other.sightings {
            if !self.sightings.contains(&sighting) {
                self.sightings.push(sighting);
            }
        }
    }

    /// A total order, so that the order in which runs end plays no part.
    pub(super) fn size(&self) -> impl Ord + use<> {
        let each = |step: &Step| (step.count.unwrap_or(u64::MAX), step.candidate, step.from);
        let first_hit = self.trial.log.applied_faults.first().map(|applied| applied.attempt);
        let keys: Vec<_> = self.steps.iter().map(Step::key).collect();
        (self.steps.len(), self.steps.iter().map(each).collect::<Vec<_>>(), first_hit, keys)
    }
}

impl Tally {
    pub(super) fn new(explorer: &Explorer<'_>) -> Self {
        let explore = &explorer.search.explore;
        let shard = explore.shard.map(|shard| (shard.index, shard.count));
        Self {
            coverage: Coverage { depth: explore.depth, shard, ..Coverage::default() },
            marks: vec![Mark::NotRun; explorer.singles.len()],
            undecided: (0..explorer.plan().expect.checks.len()).collect(),
            undemanded: (0..explore.must_survive.len()).collect(),
            known_outcomes: KnownOutcomes::new(&explore.known),
            ..Self::default()
        }
    }

    /// Whether a plan has failed, or else a fault has applied and every check has been judged.
    pub(super) fn is_conclusive(&self) -> bool {
        let applied = self.best_safe_run.as_ref().is_some_and(Trial::applied);
        self.has_failed || (applied && self.undecided.is_empty() && self.undemanded.is_empty())
    }

    /// Notes a plan that is past `max_runs`.
    pub(super) fn leave_out(&mut self, explorer: &Explorer<'_>, plan: &SampledPlan) {
        self.coverage.left_out += 1;
        *self.coverage.unmet.get_or_insert(0) += u64::from(plan.is_a_first_meeting());
        self.known_outcomes.doubt([&explorer.singles[plan.first]].into_iter().chain(&plan.second));
    }

    /// Notes a plan that the budget left no time for.
    pub(super) fn run_out_of_time(&mut self, explorer: &Explorer<'_>, plan: &SampledPlan) {
        self.ran_out_of_time = true;
        self.runs_due -= 1;
        self.known_outcomes.doubt(&plan.steps(&explorer.singles));
        if plan.belongs_to(explorer.search.explore.shard) {
            self.coverage.out_of_time += 1;
            *self.coverage.unmet.get_or_insert(0) += u64::from(plan.is_a_first_meeting());
        }
    }

    /// Notes which checks a run has judged, even if it is another shard's.
    pub(super) fn note_coverage(&mut self, explorer: &Explorer<'_>, steps: &[Step], trial: &Trial) {
        self.has_failed |= trial.cause().is_some();
        self.bypass = self.bypass.take().max(bypass_note(&trial.plan, &trial.log));
        let ban =
            doubt_about_bans(&trial.plan, &trial.log).map(|MissingEvidence { what, help }| {
                let what = format!("never_calls could not be judged under a fault: {what}");
                MissingEvidence { what, help }
            });
        let doubts = [self.doubt.take(), ban, trial.judgement.doubt.clone()];
        self.doubt = doubts.into_iter().flatten().min_by(|one, other| one.what.cmp(&other.what));
        if self.is_conclusive() {
            return;
        }
        if trial.applied() {
            self.undecided.retain(|index| explorer.leaves_undecided(trial, *index));
            self.undemanded.retain(|index| steps.iter().all(|it| !it.must_survive.contains(index)));
        }
        // It is kept to explain an inconclusive check, and the busiest run explains that best.
        let rank =
            |trial: &Trial| (trial.applied(), trial.accepted.is_empty(), trial.log.attempts.len());
        if self.best_safe_run.as_ref().is_none_or(|best| rank(best) < rank(trial)) {
            self.best_safe_run = Some(trial.clone());
        }
    }

    pub(super) fn record(
        &mut self,
        explorer: &Explorer<'_>,
        plan: &SampledPlan,
        steps: Vec<Step>,
        trial: Trial,
    ) {
        let mark = match trial.cause() {
            Some(reason) => {
                let sightings = explorer.sightings_in(&steps, &trial);
                Mark::Failed(self.add(Group { reason, plans: 1, sightings, steps, trial }))
            }
            None => trial.mark(),
        };
        let coverage = &mut self.coverage;
        *match mark {
            Mark::Recovered | Mark::Resumed => &mut coverage.recovered,
            Mark::GaveUp => &mut coverage.gave_up,
            Mark::CarriedOn | Mark::FellBack | Mark::Reported => &mut coverage.carried_on,
            Mark::NotApplied | Mark::NotRun => &mut coverage.not_applied,
            Mark::NotRecorded => &mut coverage.not_recorded,
            Mark::Failed(_) | Mark::FailedInPair(_) => &mut coverage.failed,
            Mark::Known(_) | Mark::KnownInPair(_) => &mut coverage.known,
        } += 1;
        let shown = self.marks[plan.first];
        self.marks[plan.first] = match (&plan.second, mark, shown) {
            (None, ..) => mark,
            (_, Mark::Failed(new), Mark::FailedInPair(old)) => {
                let cause = |group: &usize| self.groups[*group].cause();
                Mark::FailedInPair(std::cmp::min_by_key(old, new, cause))
            }
            (_, Mark::Failed(group), _) => Mark::FailedInPair(group),
            (_, Mark::Known(new), Mark::KnownInPair(old)) => Mark::KnownInPair(old.min(new)),
            (_, _, Mark::FailedInPair(_) | Mark::Known(_)) => shown,
            // A finding that the second fault has by itself is in that fault's own cell.
            (Some(second), Mark::Known(entry), _) if !explorer.is_known_alone(second) => {
                Mark::KnownInPair(entry)
            }
            _ => shown,
        };
    }

    /// Returns the index of the group that it joins.
    fn add(&mut self, found: Group) -> usize {
        let index = self.groups.iter().take_while(|group| group.cause() != found.cause()).count();
        match self.groups.get_mut(index) {
            None => self.groups.push(found),
            Some(group) => group.absorb(found),
        }
        index
    }
}
