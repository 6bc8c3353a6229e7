//! What each event of a stream means for the reply that it carries.

use serde_json::Value;

use super::sse::Event;
use super::{mcp, model};
use crate::plan::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// A client may skip it unread, as with a ping.
    Filler,
    Content,
    /// Some or all of the JSON text of a tool call's arguments.
    Arguments {
        text: String,
        completes: bool,
    },
    /// It marks the reply complete.
    Completes,
    /// `[DONE]`, which completes a reply only where nothing before it has.
    Terminator,
    /// The server says that the reply has failed.
    Fails,
}

impl Meaning {
    pub(crate) fn of(dialect: Dialect, event: &Event, json: &Value) -> Self {
        match dialect {
            Dialect::Model(_) if event.data.trim() == "[DONE]" => Self::Terminator,
            Dialect::Model(_) | Dialect::Mcp if event.data.trim().is_empty() => Self::Filler,
            Dialect::Model(provider) => {
                let kind = json["type"].as_str().or(event.name.as_deref()).unwrap_or_default();
                model::api(provider).meaning(kind, json)
            }
            // A message too large to read is a result: notifications are small.
            Dialect::Mcp if event.oversized || mcp::is_response(json) => Self::Completes,
            Dialect::Mcp if json["id"].is_null() => Self::Filler,
            _ => Self::Content,
        }
    }

    /// What an event means that may hold `arguments` and may finish the reply.
    pub(super) fn of_delta(arguments: String, completes: bool) -> Self {
        match (arguments.is_empty(), completes) {
            (false, _) => Self::Arguments { text: arguments, completes },
            (true, true) => Self::Completes,
            (true, false) => Self::Content,
        }
    }

    pub(crate) fn completes(&self) -> bool {
        matches!(self, Self::Completes | Self::Arguments { completes: true, .. })
    }
}
