//! What each event of a stream means for the reply that it carries.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EventRole {
    /// A client may skip it unread, as with a ping.
    Skippable,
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

impl EventRole {
    /// The role of an event that may hold `arguments` and may finish the reply.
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

    /// Whether a client that has seen it takes the stream as whole.
    pub(crate) fn is_final(&self) -> bool {
        self.completes() || *self == Self::Terminator
    }
}
