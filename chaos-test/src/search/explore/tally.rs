//! What is kept of each run: a count and a mark. Only each cause's smallest plan keeps its log.

use super::Explorer;
use super::plans::SampledPlan;
use super::step::Step;
use super::trial::Trial;
use crate::plan::Reason;
use crate::report::exploration::rows::{Coverage, Mark};

#[derive(Default)]
pub(super) struct Tally {
    /// These two include the runs of other shards' plans.
    pub(super) runs_done: u64,
    pub(super) runs_due: u64,
    pub(super) coverage: Coverage,
    /// One for each single. Until the end, a failure's number is an index into `groups`.
    pub(super) marks: Vec<Mark>,
    pub(super) groups: Vec<Group>,
    /// The test's checks, by index, that no run has given enough to judge.
    pub(super) undecided: Vec<usize>,
    /// Some plan has failed, if only in another shard.
    has_failed: bool,
    /// A run that ended safely, or failing that, one whose fault did not apply.
    pub(super) best_safe_run: Option<Trial>,
}

/// The plans that failed for one cause.
pub(super) struct Group {
    pub(super) reason: Reason,
    pub(super) plans: u64,
    pub(super) steps: Vec<Step>,
    pub(super) trial: Trial,
}

impl Group {
    /// The finding's rank, and the route of the last call that was faulted.
    pub(super) fn cause(&self) -> (usize, &str) {
        (self.reason.rank(), self.steps.last().map_or("", |step| &step.site.route))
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
            ..Self::default()
        }
    }

    /// Whether a plan has failed, or else a fault has applied and every check has been judged.
    pub(super) fn is_conclusive(&self) -> bool {
        let applied = self.best_safe_run.as_ref().is_some_and(Trial::applied);
        self.has_failed || (applied && self.undecided.is_empty())
    }

    /// Notes which checks a run has judged, even if it is another shard's.
    pub(super) fn note_coverage(&mut self, explorer: &Explorer<'_>, trial: &Trial) {
        self.has_failed |= trial.cause().is_some();
        if self.is_conclusive() {
            return;
        }
        if trial.applied() {
            let lacks = |trial: &Trial| trial.judgement.has(Reason::CheckInconclusive);
            self.undecided.retain(|&i| {
                explorer.passed_untested(trial, i)
                    || (lacks(trial) && lacks(&explorer.with_only(trial, &[i])))
            });
        }
        // It is kept to explain an inconclusive check, and the busiest run explains that best.
        let rank = |trial: &Trial| (trial.applied(), trial.log.attempts.len());
        if self.best_safe_run.as_ref().is_none_or(|best| rank(best) < rank(trial)) {
            self.best_safe_run = Some(trial.clone());
        }
    }

    pub(super) fn record(&mut self, plan: &SampledPlan, steps: Vec<Step>, trial: Trial) {
        let mark = match trial.cause() {
            Some(reason) => Mark::Failed(self.add(Group { reason, plans: 1, steps, trial })),
            None => trial.mark(),
        };
        let coverage = &mut self.coverage;
        *match mark {
            Mark::Recovered | Mark::Resumed => &mut coverage.recovered,
            Mark::GaveUp => &mut coverage.gave_up,
            Mark::CarriedOn | Mark::FellBack | Mark::Reported => &mut coverage.carried_on,
            Mark::NotApplied | Mark::NotRun => &mut coverage.not_applied,
            Mark::Failed(_) | Mark::FailedInPair(_) => &mut coverage.failed,
        } += 1;
        let shown = self.marks[plan.first];
        self.marks[plan.first] = match (&plan.second, mark, shown) {
            (None, ..) => mark,
            (_, Mark::Failed(new), Mark::FailedInPair(old)) => {
                let cause = |group: &usize| self.groups[*group].cause();
                Mark::FailedInPair(std::cmp::min_by_key(old, new, cause))
            }
            (_, Mark::Failed(group), _) => Mark::FailedInPair(group),
            _ => shown,
        };
    }

    /// Returns the index of the group that it joins.
    fn add(&mut self, found: Group) -> usize {
        let index = self.groups.iter().take_while(|group| group.cause() != found.cause()).count();
        match self.groups.get_mut(index) {
            None => self.groups.push(found),
            Some(group) if found.size() < group.size() => {
                *group = Group { plans: group.plans + 1, ..found };
            }
            Some(group) => group.plans += 1,
        }
        index
    }
}
