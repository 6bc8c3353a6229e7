//! Faults as data. What one does on the wire is decided in `inject` and `protocol`.

mod arguments;
mod connection;
mod http;
mod model;
mod options;
mod stream;
mod validate;

use std::time::Duration;

pub(crate) use arguments::{Argument, ArgumentValue};
pub(crate) use connection::ConnectionFault;
pub use connection::Direction;
pub use http::RetryHint;
pub(crate) use model::ReplyEdit;
pub use model::{Poison, Provider};
pub use stream::StreamAt;
pub(crate) use stream::StreamFault;
pub(crate) use validate::response_header;

use super::Error;

/// One way for a dependency to fail.
///
/// A fault is *transient* (the call failed and needs recovery), *permanent* (sending it again
/// unchanged is wrong) or *degrading* (the call completes, unless the client hangs up).
///
/// ```
/// use chaos_test::prelude::*;
///
/// let unavailable = Fault::http_error(503).retry_after(secs(5));
/// let slow = Fault::http_latency(millis(800)).jitter(millis(200));
/// let bad_day = Fault::cascade([unavailable, slow, Fault::http_reset()]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) retryable: Option<bool>,
    pub(crate) provider: Option<Provider>,
    /// Builder methods cannot fail, so the first misuse waits here for validation.
    misuse: Option<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FaultKind {
    Latency {
        latency: Duration,
        jitter: Duration,
    },
    Error {
        status: u16,
        body: Option<String>,
        headers: Vec<(String, String)>,
        retry_after: Option<Duration>,
    },
    RateLimit {
        retry_after: Duration,
        hint: RetryHint,
    },
    MalformedJson,
    Disconnect,
    Reset,
    Hang,
    LostResponse,
    TruncatedBody {
        bytes: u64,
    },
    ErrorPage {
        status: u16,
        size: u64,
    },
    StaleConnection,
    AuthExpired,
    Storm {
        burst_count: u64,
        retry_after: Option<Duration>,
    },
    TokenTimeout {
        hang: Duration,
    },
    Cascade {
        stages: Vec<Fault>,
        delay_between: Duration,
    },
    Stream(StreamFault),
    LlmOverloaded,
    LlmQuotaExhausted,
    LlmAuthError,
    LlmContextOverflow,
    Edit(ReplyEdit),
    McpToolError,
    McpRpcError {
        code: i64,
    },
    McpSessionExpired,
    Connection {
        fault: ConnectionFault,
        direction: Direction,
    },
    GrpcStatus {
        code: i32,
    },
    Http2RefusedStream,
    Http2Goaway,
}

/// What a fault asks of the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Transient,
    Permanent,
    Degrading,
}

impl Class {
    fn transient_if(transient: bool) -> Self {
        if transient { Self::Transient } else { Self::Permanent }
    }

    pub(crate) fn of_status(status: u16) -> Self {
        Self::transient_if(matches!(status, 408 | 409 | 423 | 425 | 429 | 499..))
    }

    /// DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED and UNAVAILABLE are transient.
    pub(crate) fn of_grpc_code(code: i32) -> Self {
        Self::transient_if(matches!(code, 4 | 8 | 10 | 14))
    }
}

impl Fault {
    fn of(kind: FaultKind) -> Self {
        Self { kind, retryable: None, provider: None, misuse: None }
    }

    /// The constructor's name, which is also the YAML `type` and the name in reports.
    pub(crate) fn name(&self) -> &'static str {
        match &self.kind {
            FaultKind::Latency { .. } => "http_latency",
            FaultKind::Error { .. } => "http_error",
            FaultKind::RateLimit { .. } => "http_rate_limit",
            FaultKind::MalformedJson => "http_malformed_json",
            FaultKind::Disconnect => "http_disconnect",
            FaultKind::Reset => "http_reset",
            FaultKind::Hang => "http_hang",
            FaultKind::LostResponse => "http_lost_response",
            FaultKind::TruncatedBody { .. } => "http_truncated_body",
            FaultKind::ErrorPage { .. } => "http_error_page",
            FaultKind::StaleConnection => "http_stale_connection",
            FaultKind::AuthExpired => "http_auth_expired",
            FaultKind::Storm { .. } => "rate_limit_storm",
            FaultKind::TokenTimeout { .. } => "token_timeout",
            FaultKind::Cascade { .. } => "cascade",
            FaultKind::Stream(fault) => fault.name(),
            FaultKind::LlmOverloaded => "llm_overloaded",
            FaultKind::LlmQuotaExhausted => "llm_quota_exhausted",
            FaultKind::LlmAuthError => "llm_auth_error",
            FaultKind::LlmContextOverflow => "llm_context_overflow",
            FaultKind::Edit(edit) => edit.name(),
            FaultKind::McpToolError => "mcp_tool_error",
            FaultKind::McpRpcError { .. } => "mcp_rpc_error",
            FaultKind::McpSessionExpired => "mcp_session_expired",
            FaultKind::Connection { fault, .. } => fault.name(),
            FaultKind::GrpcStatus { .. } => "grpc_status",
            FaultKind::Http2RefusedStream => "http2_refused_stream",
            FaultKind::Http2Goaway => "http2_goaway",
        }
    }

    pub(crate) fn class(&self) -> Class {
        self.retryable.map_or_else(|| self.kind.class(), Class::transient_if)
    }

    /// The stages of a cascade, or the fault itself.
    pub(crate) fn stages(&self) -> &[Fault] {
        match &self.kind {
            FaultKind::Cascade { stages, .. } => stages,
            _ => std::slice::from_ref(self),
        }
    }

    /// How many requests this fault takes as one stage.
    pub(crate) fn burst(&self) -> u64 {
        match self.kind {
            FaultKind::Storm { burst_count, .. } => burst_count,
            _ => 1,
        }
    }

    /// Whether it starts once and then takes the requests that follow, until it is spent.
    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.kind, FaultKind::Storm { .. } | FaultKind::Cascade { .. })
    }

    pub(crate) fn acts_on_connections(&self) -> bool {
        matches!(self.kind, FaultKind::Connection { .. })
    }

    /// Whether the client gets a well-formed reply that says something else.
    pub(crate) fn changes_content(&self) -> bool {
        matches!(self.kind, FaultKind::Edit(_) | FaultKind::McpToolError)
    }

    /// Whether it can stand in for the result of a future given to `Chaos::call`.
    pub(crate) fn applies_to_futures(&self) -> bool {
        self.stages().iter().all(|stage| {
            matches!(
                stage.kind,
                FaultKind::Latency { .. }
                    | FaultKind::Error { .. }
                    | FaultKind::RateLimit { .. }
                    | FaultKind::Hang
                    | FaultKind::Storm { .. }
                    | FaultKind::TokenTimeout { .. }
            )
        })
    }
}

impl FaultKind {
    fn class(&self) -> Class {
        match self {
            Self::Latency { .. } | Self::Edit(_) | Self::McpToolError => Class::Degrading,
            Self::Error { status, .. } | Self::ErrorPage { status, .. } => {
                Class::of_status(*status)
            }
            Self::AuthExpired
            | Self::LlmQuotaExhausted
            | Self::LlmAuthError
            | Self::LlmContextOverflow => Class::Permanent,
            Self::McpRpcError { code } => Class::transient_if(*code == -32603),
            Self::GrpcStatus { code } => Class::of_grpc_code(*code),
            Self::Stream(fault) => fault.class(),
            Self::Connection { fault, .. } => fault.class(),
            Self::RateLimit { .. }
            | Self::MalformedJson
            | Self::Disconnect
            | Self::Reset
            | Self::Hang
            | Self::LostResponse
            | Self::TruncatedBody { .. }
            | Self::StaleConnection
            | Self::Storm { .. }
            | Self::TokenTimeout { .. }
            | Self::Cascade { .. }
            | Self::LlmOverloaded
            | Self::McpSessionExpired
            | Self::Http2RefusedStream
            | Self::Http2Goaway => Class::Transient,
        }
    }
}
