//! Counts model requests while the run goes on, so that a loop with no end can be stopped.

use crate::log::{AttemptId, Log};
use crate::plan::{Dialect, FaultKind, Plan, ReplyEdit};

#[derive(Default)]
pub(crate) struct TurnCounter(u64);

impl TurnCounter {
    /// Counts a new attempt, and gives the cap if it is past that.
    pub(crate) fn count(&mut self, plan: &Plan, log: &Log, id: AttemptId) -> Option<u64> {
        if !matches!(log.attempt(id).request.dialect, Dialect::Model(_)) {
            return None;
        }
        self.0 += 1;
        let mut stages = log.rules.iter().flat_map(|record| record.rule.fault.stages());
        let may_loop = stages.any(|stage| stage.kind == FaultKind::Edit(ReplyEdit::ToolLoop));
        plan.turn_cap(may_loop).filter(|cap| self.0 > *cap)
    }
}
