//! What the proxy can report of an attempt.

use std::time::Duration;

use super::{Failure, Origin, Reach};
use crate::log::{AppliedFaultId, RequestFacts, Token};
use crate::plan::{Interim, Loss, Match};

#[derive(Clone, Debug)]
pub(crate) enum AttemptEvent {
    /// The client is about to be sent a head. `body_fault` has yet to find its place in the body.
    Head {
        status: u16,
        origin: Origin,
        body_fault: Option<AppliedFaultId>,
    },
    /// The reply is complete, or the failure certain. Reported before the client can see that.
    Finished {
        failure: Option<Failure>,
        client_left: bool,
    },
    /// The last of the reply is about to be written, out of the reach of connection faults.
    Delivered,
    /// A fault ends the connection that it is on.
    Cut {
        by: AppliedFaultId,
        head_withheld: bool,
        client_left: bool,
    },
    /// The client has closed its connection or cancelled its stream.
    ClientLeft,
    /// The work on it was dropped unfinished, as happens when its client has gone.
    Dropped,
    WorkloadEnded,
    /// The log is about to be frozen.
    RunEnded,

    /// A fault is to blame if the client leaves from now on. It replaces its layer's last hold.
    Held(Hold),
    Released(Layer),
    /// Its connection has a fault, which can keep even a failure from the client.
    ConnectionFaulted,

    FaultApplied(AppliedFaultId),
    /// The request's body has ended, and this replaces what was known from its start.
    RequestRead(Box<RequestFacts>, Vec<(usize, Match)>),
    /// That many connections or streams are open to its dependency.
    Peers(usize),
    Reached(Reach),
    /// Whether its connection has carried bytes both ways, or its gRPC call has got a message.
    TwoWay(bool),
    /// Whether the rest of a body of stated length is being awaited from the upstream.
    UpstreamSilent(bool),
    /// The upstream's reply is a `text/event-stream`.
    Streamed,
    JsonBody,
    BodyLength(u64),
    /// The length of the whole that its reply is a range of.
    WholeLength(u64),
    EventDamaged(Loss),
    GrpcStatus(i32),
    /// The upstream's error says outright that it is not to be retried.
    RetryForbidden,
    /// The server has sent that many messages on its WebSocket.
    Messages(u64),
    ReplyRead(ReplyFacts),
}

/// A fault that stands between the client and its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) by: AppliedFaultId,
    pub(crate) kind: HoldKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HoldKind {
    /// It has taken the request, but has not made the client wait.
    Claim,
    Delay,
    /// It has kept bytes back on the connection since that tick.
    Bytes {
        since: u64,
        head_withheld: bool,
    },
}

/// Where a fault acts. The later is nearer to the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    Request,
    Connection,
}

impl Hold {
    pub(super) fn layer(self) -> Layer {
        match self.kind {
            HoldKind::Claim | HoldKind::Delay => Layer::Request,
            HoldKind::Bytes { .. } => Layer::Connection,
        }
    }
}

/// What a reply's body has told so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReplyFacts {
    pub(crate) tokens: Option<u64>,
    pub(crate) estimated_tokens: u64,
    pub(crate) last_event_id: Option<Token>,
    pub(crate) hint: Option<Duration>,
    /// How it says, behind a good status, that it has failed.
    pub(crate) flaw: Option<&'static str>,
    pub(crate) interim: Option<Interim>,
    pub(crate) said: Option<Token>,
    pub(crate) tool_calls: usize,
    pub(crate) is_cut_off: bool,
    pub(crate) tool_hints: ToolHints,
}

/// The tools that an MCP server's listing marks, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ToolHints {
    pub(crate) read_only: Vec<String>,
    pub(crate) idempotent: Vec<String>,
}
