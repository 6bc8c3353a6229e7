//! Hands out the stages of a storm or a cascade, in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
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
    /// The latest attempt that each stage took.
    last_of_stage: HashMap<usize, AttemptId>,
    /// Stages that were handed out, and did not fire.
    given_back: BinaryHeap<Reverse<usize>>,
}

impl Sequence {
    /// The schedule has selected a request.
    pub(super) fn start(&mut self) {
        self.started = true;
    }

    /// The stage that is due, once the schedule has selected any request at all.
    pub(super) fn next_stage(&self, fault: &Fault, selected: bool) -> Option<usize> {
        let has_started = self.started || selected;
        let fresh = (has_started && self.stage < fault.stages().len()).then_some(self.stage);
        self.given_back.peek().map(|stage| stage.0).or(fresh)
    }

    /// Spends the due stage on `attempt`, and says whose end it must wait out, and for how long.
    pub(super) fn advance(
        &mut self,
        fault: &Fault,
        attempt: AttemptId,
    ) -> Option<(AttemptId, Duration)> {
        let stage = self.given_back.pop().map(|stage| stage.0).unwrap_or_else(|| {
            let stage = self.stage;
            self.spent += 1;
            if self.spent == fault.stages()[stage].burst() {
                (self.stage, self.spent) = (stage + 1, 0);
            }
            stage
        });
        self.last_of_stage.insert(stage, attempt);
        match fault.kind {
            FaultKind::Cascade { delay_between, .. } if !delay_between.is_zero() => {
                Some((*self.last_of_stage.get(&stage.checked_sub(1)?)?, delay_between))
            }
            _ => None,
        }
    }

    pub(super) fn give_back(&mut self, stage: usize) {
        self.given_back.push(Reverse(stage));
    }
}
