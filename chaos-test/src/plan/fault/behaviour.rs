//! What a row of the table of faults says about how its fault acts.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct Behaviour {
    pub(super) class: Class,
    /// `None` for a fault that only delays a request, or acts on a connection.
    pub(crate) action: Option<Action>,
    pub(crate) needs: Option<Requirement>,
    /// The client gets a well-formed reply that says something else.
    pub(super) changes_content: bool,
}

/// What a fault asks of the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Transient,
    Permanent,
    Degrading,
}

impl Class {
    pub(super) fn by(self, action: impl Into<Option<Action>>) -> Behaviour {
        Behaviour { class: self, action: action.into(), needs: None, changes_content: false }
    }

    pub(super) fn transient_if(transient: bool) -> Self {
        if transient { Self::Transient } else { Self::Permanent }
    }

    pub(crate) fn of_status(status: u16) -> Self {
        Self::transient_if(matches!(status, 408 | 409 | 421 | 423 | 425 | 429 | 498..))
    }

    /// DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED and UNAVAILABLE are transient.
    pub(crate) fn of_grpc_code(code: i32) -> Self {
        Self::transient_if(matches!(code, 4 | 8 | 10 | 14))
    }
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
    /// Forward, read the whole response, and pass it on only after that long, if ever.
    HoldResponse {
        delay: Option<Duration>,
    },
    /// Answer with the route's previous reply.
    Replay,
    /// Forward a request for other bytes than the client asked for.
    ChangeRange {
        overlap: Option<u64>,
    },
    /// Forward an upgrade, and end the WebSocket early.
    CloseWebSocket(WebSocketClose),
    StopWorkload(WorkloadFault),
    /// Forward, and act on the response's body.
    Transform,
    /// Forward, and have the front end write something else before the response.
    Disturb,
    RefuseStream,
    GoAway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WebSocketClose {
    pub(crate) code: u16,
    pub(crate) after_messages: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkloadFault {
    Killed,
    Cancelled,
}

/// What a request must be for a fault to act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Requirement {
    ReusedConnection,
    ResponseBody,
    Model,
    McpSession,
    McpToolCall,
    JsonRpcCall,
    Grpc,
    Http2,
    Range,
    WebSocket,
    Stdio,
}

impl Behaviour {
    pub(super) fn needs(self, requirement: Requirement) -> Self {
        Self { needs: Some(requirement), ..self }
    }

    pub(super) fn changing_content(self) -> Self {
        Self { changes_content: true, ..self }
    }
}
