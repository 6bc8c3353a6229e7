//! What the injector decides for one request.

use std::time::Duration;

use crate::log::{AppliedFaultId, AttemptId, Token};
pub(crate) use crate::plan::Action;
use crate::plan::Fault;

/// What to do with one request: wait, then apply a fault or forward it.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    /// Wait until each of these attempts has been over for that long.
    pub(crate) pauses: Vec<(AttemptId, Duration)>,
    /// The sum of the latencies.
    pub(crate) delay: Duration,
    pub(crate) delayed_by: Vec<AppliedFaultId>,
    pub(crate) chosen: Option<ChosenFault>,
    /// A notification in an expired MCP session: answer 404, and expect no retry.
    pub(crate) session_is_gone: bool,
    /// A rule may want this request's reply again, so it is to be kept under this route.
    pub(crate) keep_reply_as: Option<Token>,
}

#[derive(Debug)]
pub(crate) struct ChosenFault {
    pub(crate) applied: AppliedFaultId,
    pub(crate) fault: Fault,
    pub(crate) action: Action,
}

impl Action {
    pub(super) fn of(fault: &Fault) -> Self {
        fault.behaviour().action.expect("latency, cascades and tcp_* faults have no action")
    }
}
