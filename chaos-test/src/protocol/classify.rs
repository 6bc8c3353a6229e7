//! Tells an event's role from the dialect of its stream.

use serde_json::Value;

use super::event_role::EventRole;
use super::sse::Event;
use super::{mcp, model};
use crate::plan::Dialect;

/// `json` is the event's data, which the caller may need too.
pub(super) fn classify(dialect: Dialect, event: &Event, json: &Value) -> EventRole {
    match dialect {
        Dialect::Model(_) if event.is_done() => EventRole::Terminator,
        Dialect::Model(_) | Dialect::Mcp if event.data.trim().is_empty() => EventRole::Skippable,
        Dialect::Model(provider) => model::api(provider).event_role(event.kind(json), json),
        // A message too large to read is a result: notifications are small.
        Dialect::Mcp if event.oversized || mcp::is_response(json) => EventRole::Completes,
        Dialect::Mcp if json["id"].is_null() => EventRole::Skippable,
        _ => EventRole::Content,
    }
}
