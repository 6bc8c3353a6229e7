use crate::log::RequestFacts;
use crate::plan::{Dialect, Fault, FaultKind, ReplyEdit};

/// Whether a fault can act on a request, as far as the request alone tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Applies,
    /// The fault is only ever about other requests, so this one is not even counted.
    NoMatch,
    CannotApply(&'static str),
}

pub(crate) fn fit(fault: &Fault, request: &RequestFacts) -> Fit {
    let content = &request.content;
    let to_a_model = fault.provider.is_some() || matches!(request.dialect, Dialect::Model(_));
    match fault.kind {
        _ if request.dialect == Dialect::Tcp => Fit::NoMatch,
        FaultKind::StaleConnection if !request.reused_connection => Fit::NoMatch,
        FaultKind::McpSessionExpired if content.mcp_session.is_none() || !content.has_rpc_id => {
            Fit::NoMatch
        }
        FaultKind::LlmOverloaded
        | FaultKind::LlmQuotaExhausted
        | FaultKind::LlmAuthError
        | FaultKind::LlmContextOverflow
        | FaultKind::Edit(
            ReplyEdit::LengthCutoff | ReplyEdit::Refusal | ReplyEdit::MalformedToolCall,
        ) if !to_a_model => Fit::CannotApply(
            "the request is not to a known model API; target the model, or set `provider`",
        ),
        // The handshake is not what the rule is about.
        FaultKind::McpToolError
            if content.tools.is_empty()
                && (request.dialect == Dialect::Mcp || content.mcp_session.is_some()) =>
        {
            Fit::NoMatch
        }
        FaultKind::McpToolError if content.tools.is_empty() => {
            Fit::CannotApply("the request is not an MCP tools/call; target the MCP server")
        }
        FaultKind::McpRpcError { .. } if !content.has_rpc_id => {
            Fit::CannotApply("the request is not a JSON-RPC call with an id")
        }
        FaultKind::GrpcStatus { .. } if request.dialect != Dialect::Grpc => {
            Fit::CannotApply("the request is not a gRPC call")
        }
        FaultKind::Http2RefusedStream | FaultKind::Http2Goaway if !request.http2 => {
            Fit::CannotApply("the client did not speak HTTP/2")
        }
        _ => Fit::Applies,
    }
}
