//! Whether a run gave one of the test's checks enough to judge.

use super::Explorer;
use super::trial::Trial;
use crate::judge::CheckResult;
use crate::plan::{Check, Reason};

impl Explorer<'_> {
    /// For the check at this index, in a run that did not fail.
    pub(super) fn leaves_undecided(&self, trial: &Trial, index: usize) -> bool {
        let judgement = &trial.judgement;
        match (judgement.checks.get(index), &self.plan().expect.checks[index]) {
            (Some(CheckResult::Failed), _) => false,
            // It fails by stopping the run.
            (_, Check::HangsUpWithin(_)) if judgement.has(Reason::NoTimeout) => false,
            (Some(CheckResult::Passed), _) => self.passed_untested(trial, index),
            (Some(CheckResult::Unjudged) | None, _) => true,
        }
    }

    /// Whether the test's check at this index passed only since the run never put it to the test.
    pub(super) fn passed_untested(&self, trial: &Trial, index: usize) -> bool {
        match &self.plan().expect.checks[index] {
            Check::MinAttempts(least @ 2..) => {
                let in_force = matches!(&trial.plan.expect.checks[index], Check::MinAttempts(own) if own == least);
                let mut ends = trial.judgement.chain_ends.iter();
                !(in_force && ends.any(|end| end.attempts as u64 >= *least))
            }
            Check::FallsBackTo(_) => matches!(trial.plan.expect.checks[index], Check::SetAside),
            Check::ErrorContains(_) => trial.output().is_some(),
            _ => false,
        }
    }
}
