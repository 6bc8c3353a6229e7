use std::time::Duration;

use crate::log::{AppliedFaultId, AttemptId};
use crate::plan::{Fault, FaultKind};

/// What to do with one request: wait, then strike or forward.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    /// Wait until each of these attempts has been over for that long.
    pub(crate) pauses: Vec<(AttemptId, Duration)>,
    /// The sum of the latencies.
    pub(crate) delay: Duration,
    pub(crate) delayed_by: Vec<AppliedFaultId>,
    pub(crate) strike: Option<Strike>,
    /// It belongs to an expired MCP session, but is no call: answer 404 and open no chain.
    pub(crate) session_is_gone: bool,
}

#[derive(Debug)]
pub(crate) struct Strike {
    pub(crate) applied: AppliedFaultId,
    pub(crate) fault: Fault,
    pub(crate) action: Action,
}

/// The few things that the proxy can do, to which every request fault comes down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Make up a response.
    Answer,
    /// Say nothing for that long, then close.
    Close {
        after: Duration,
    },
    Reset,
    Hang,
    /// Forward, read the whole response, then close.
    LoseResponse,
    /// Forward, and act on the response's body.
    Transform,
    RefuseStream,
    GoAway,
}

impl Action {
    pub(super) fn of(fault: &Fault) -> Self {
        match fault.kind {
            FaultKind::Error { .. }
            | FaultKind::RateLimit { .. }
            | FaultKind::MalformedJson
            | FaultKind::ErrorPage { .. }
            | FaultKind::AuthExpired
            | FaultKind::Storm { .. }
            | FaultKind::LlmOverloaded
            | FaultKind::LlmQuotaExhausted
            | FaultKind::LlmAuthError
            | FaultKind::LlmContextOverflow
            | FaultKind::McpToolError
            | FaultKind::McpRpcError { .. }
            | FaultKind::McpSessionExpired
            | FaultKind::GrpcStatus { .. } => Self::Answer,
            FaultKind::Disconnect | FaultKind::StaleConnection => {
                Self::Close { after: Duration::ZERO }
            }
            FaultKind::TokenTimeout { hang } => Self::Close { after: hang },
            FaultKind::Reset => Self::Reset,
            FaultKind::Hang => Self::Hang,
            FaultKind::LostResponse => Self::LoseResponse,
            FaultKind::TruncatedBody { .. } | FaultKind::Stream(_) | FaultKind::Edit(_) => {
                Self::Transform
            }
            FaultKind::Http2RefusedStream => Self::RefuseStream,
            FaultKind::Http2Goaway => Self::GoAway,
            FaultKind::Latency { .. }
            | FaultKind::Cascade { .. }
            | FaultKind::Connection { .. } => {
                unreachable!("{} never strikes a request itself", fault.name())
            }
        }
    }
}
