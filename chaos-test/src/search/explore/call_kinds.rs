//! The kinds of call by which an exploration picks its faults.

use crate::log::AttemptRecord;
use crate::plan::{Dialect, Provider};

/// An MCP notification, or the session's own GET or DELETE. No client owes these a retry.
pub(super) fn is_housekeeping(call: &AttemptRecord) -> bool {
    let content = &call.request.content;
    !content.has_rpc_id && (content.rpc_method.is_some() || content.mcp_session.is_some())
}

pub(super) fn is_tcp(call: &AttemptRecord) -> bool {
    call.request.dialect == Dialect::Tcp
}

pub(super) fn is_request(call: &AttemptRecord) -> bool {
    !is_tcp(call)
}

pub(super) fn has_status(call: &AttemptRecord) -> bool {
    is_http(call) || call.request.dialect == Dialect::Future
}

pub(super) fn is_http(call: &AttemptRecord) -> bool {
    matches!(call.request.dialect, Dialect::Http | Dialect::Model(_) | Dialect::Mcp)
}

pub(super) fn is_model(call: &AttemptRecord) -> bool {
    matches!(call.request.dialect, Dialect::Model(_))
}

/// An MCP reply is often a stream of one event.
pub(super) fn is_long_stream(call: &AttemptRecord) -> bool {
    is_http(call) && call.request.dialect != Dialect::Mcp
}

pub(super) fn has_plain_body(call: &AttemptRecord) -> bool {
    is_http(call) && !call.streamed && has_body(call)
}

pub(super) fn has_body(call: &AttemptRecord) -> bool {
    !call.request.has_method(&["HEAD"]) && !matches!(call.status, Some(204 | 304))
}

pub(super) fn speaks(call: &AttemptRecord, provider: Provider) -> bool {
    call.request.dialect == Dialect::Model(provider)
}
