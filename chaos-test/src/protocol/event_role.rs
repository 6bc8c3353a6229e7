//! What each event of a stream means for the reply that it carries.

use super::json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EventRole {
    /// A client may skip it unread, as with a ping.
    Skippable,
    Content,
    /// Some or all of a tool call's arguments.
    Arguments {
        are_whole: bool,
        completes: bool,
    },
    /// It marks the reply complete.
    Completes,
    /// `[DONE]`, which completes a reply only where nothing before it has.
    Terminator,
    /// The server says that the reply has failed.
    Fails,
}

impl EventRole {
    /// The role of an event that may hold the JSON text of `arguments` and may finish the reply.
    pub(super) fn of_delta(arguments: &str, completes: bool) -> Self {
        match (arguments.is_empty(), completes) {
            (false, _) => Self::Arguments { are_whole: json::is_valid(arguments), completes },
            (true, true) => Self::Completes,
            (true, false) => Self::Content,
        }
    }

    /// The same for a tool that takes free text, which does not show where it ends.
    pub(super) fn of_text_delta(input: &str, completes: bool) -> Self {
        match Self::of_delta(input, completes) {
            Self::Arguments { .. } => Self::Arguments { are_whole: false, completes },
            other => other,
        }
    }

    pub(crate) fn completes(&self) -> bool {
        matches!(self, Self::Completes | Self::Arguments { completes: true, .. })
    }

    /// Whether a client that has seen it takes the stream as whole.
    pub(crate) fn is_final(&self) -> bool {
        self.completes() || *self == Self::Terminator
    }
}
