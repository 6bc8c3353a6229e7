//! Checks a request against what a fault requires of it.

use crate::log::RequestFacts;
use crate::plan::{Dialect, Fault, FaultKind, Requirement};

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
    if request.dialect == Dialect::Tcp || request.is_over_stdio() && !fault.applies_to_stdio() {
        return Fit::NoMatch;
    }
    let Some(requirement) = fault.behaviour().needs else { return Fit::Applies };
    let (met, otherwise) = match requirement {
        Requirement::ReusedConnection => (request.reused_connection, Fit::NoMatch),
        Requirement::ResponseBody => (
            !request.has_method(&["HEAD"]),
            Fit::CannotApply("the response to a HEAD request has no body"),
        ),
        Requirement::McpSession => {
            (content.mcp_session.is_some() && content.has_rpc_id, Fit::NoMatch)
        }
        Requirement::Model => (
            to_a_model,
            Fit::CannotApply(
                "the request is not to a known model API; target the model, or set `provider`",
            ),
        ),
        // The other MCP requests, such as the handshake, are not what the rule is about.
        Requirement::McpToolCall
            if request.dialect == Dialect::Mcp || content.mcp_session.is_some() =>
        {
            (!content.tools.is_empty(), Fit::NoMatch)
        }
        Requirement::McpToolCall => (
            !content.tools.is_empty(),
            Fit::CannotApply("the request is not an MCP tools/call; target the MCP server"),
        ),
        Requirement::JsonRpcCall => {
            (content.has_rpc_id, Fit::CannotApply("the request is not a JSON-RPC call with an id"))
        }
        Requirement::Grpc => {
            (request.dialect == Dialect::Grpc, Fit::CannotApply("the request is not a gRPC call"))
        }
        Requirement::Http2 => (request.http2, Fit::CannotApply("the client did not speak HTTP/2")),
        Requirement::Range => match (content.range, &fault.kind) {
            (Some(range), FaultKind::WrongRange { overlap: Some(_) }) => {
                (range.first > 0, Fit::CannotApply("the range starts at the first byte already"))
            }
            (range, _) => {
                (range.is_some(), Fit::CannotApply("the request asks for no range with a start"))
            }
        },
        Requirement::Stdio => (request.is_over_stdio(), Fit::NoMatch),
        Requirement::WebSocket => {
            (content.opens_a_websocket, Fit::CannotApply("the request does not open a WebSocket"))
        }
    };
    if met { Fit::Applies } else { otherwise }
}
