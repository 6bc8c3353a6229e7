use std::collections::BTreeSet;
use std::time::Duration;

use crate::log::AttemptId;
use crate::plan::{Fault, FaultKind};

/// How far a storm or cascade has got.
#[derive(Default)]
pub(super) struct Sequence {
    started: bool,
    stage: usize,
    /// How much of the current stage's burst is spent.
    spent: u64,
    /// The last attempt of the previous stage.
    previous: Option<AttemptId>,
    /// Stages that were handed out, and turned out not to apply.
    given_back: BTreeSet<usize>,
}

impl Sequence {
    /// The stage that is due, once the schedule has selected any request at all.
    pub(super) fn next_stage(&mut self, fault: &Fault, selected: bool) -> Option<usize> {
        self.started |= selected;
        let fresh = (self.started && self.stage < fault.stages().len()).then_some(self.stage);
        self.given_back.first().copied().or(fresh)
    }

    /// Spends the due stage on `attempt`, and says whose end it must wait out, and for how long.
    pub(super) fn advance(
        &mut self,
        fault: &Fault,
        attempt: AttemptId,
    ) -> Option<(AttemptId, Duration)> {
        if self.given_back.pop_first().is_some() {
            self.previous = Some(attempt);
            return None;
        }
        let previous = self.previous;
        self.spent += 1;
        if self.spent == fault.stages()[self.stage].burst() {
            (self.stage, self.spent, self.previous) = (self.stage + 1, 0, Some(attempt));
        }
        match fault.kind {
            FaultKind::Cascade { delay_between, .. } if !delay_between.is_zero() => {
                Some((previous?, delay_between))
            }
            _ => None,
        }
    }

    pub(super) fn give_back(&mut self, stage: usize) {
        self.given_back.insert(stage);
    }
}
