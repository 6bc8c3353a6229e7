//! Whether a run gave one of the test's checks enough to judge.

use super::Explorer;
use super::trial::Trial;
use crate::plan::{Check, Expect, Outcome, Reason};

impl Explorer<'_> {
    /// For the check at this index, in a run that did not fail.
    pub(super) fn leaves_undecided(&self, trial: &Trial, index: usize) -> bool {
        let lacks = |trial: &Trial| trial.judgement.has(Reason::CheckInconclusive);
        if trial.accepted.is_empty() {
            return self.passed_untested(trial, index)
                || lacks(trial) && lacks(&self.with_only(trial, &[index]));
        }
        // Any finding keeps the judge from calling a check inconclusive, a known one included.
        let excused = self.excused(trial);
        let [without, with] = [&[][..], &[index]].map(|checks| self.with_only(&excused, checks));
        let findings = |trial: &Trial| trial.complaints().count();
        if findings(&with) > findings(&without) {
            return false;
        }
        if self.passed_untested(trial, index) {
            return true;
        }
        match (findings(&without), &self.plan().expect.checks[index]) {
            (0, _) => lacks(&with),
            (_, Check::HangsUpWithin(_)) => !trial.judgement.has(Reason::NoTimeout),
            // The run broke off. It still counts for a check that needs no fault to be judged.
            _ => {
                let baseline = self.excused(&trial.with_log(self.baselines[0].clone()));
                lacks(&self.with_only(&baseline, &[index]))
            }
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

    /// The trial, with nothing held against it that a test can lift.
    fn excused(&self, trial: &Trial) -> Trial {
        let outcome =
            if trial.output().is_some() { Outcome::CarriesOn } else { Outcome::EndsSafely };
        let allowed = Reason::ON_BY_DEFAULT.to_vec();
        self.rejudge(trial, Expect { outcome, allowed, ..trial.plan.expect.clone() })
    }
}
