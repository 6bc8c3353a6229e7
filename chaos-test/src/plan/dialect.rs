//! The protocols that a request can speak, and what the log must know of each.

use std::borrow::Cow;

use super::Provider;

/// What a request speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Http,
    Model(Provider),
    /// Any JSON-RPC. MCP is the only kind whose methods are understood.
    Mcp,
    Grpc,
    /// A whole connection, whose requests are not seen.
    Tcp,
    /// A future given to `Chaos::call`.
    Future,
}

impl Dialect {
    /// The `protocol` of an event.
    pub(crate) fn protocol(self) -> &'static str {
        match self {
            Self::Http | Self::Model(_) | Self::Mcp => "http",
            Self::Grpc => "grpc",
            Self::Tcp => "tcp",
            Self::Future => "call",
        }
    }

    /// The path without the request for a stream, which Gemini makes there and others in the body.
    pub(crate) fn unstreamed_path(self, path: &str) -> Cow<'_, str> {
        match (self, path.strip_suffix(":streamGenerateContent")) {
            (Self::Model(Provider::Gemini), Some(model)) => {
                format!("{model}:generateContent").into()
            }
            _ => path.into(),
        }
    }

    /// Whether this query parameter only chooses how a stream is framed.
    pub(crate) fn is_stream_parameter(self, name: &[u8]) -> bool {
        self == Self::Model(Provider::Gemini) && name == b"alt"
    }

    /// Where the server says how long to wait, if that is not in `Retry-After`.
    pub(crate) fn hint_location(self) -> Option<&'static str> {
        (self == Self::Model(Provider::Gemini))
            .then_some("which Gemini gives as RetryInfo in the error's body")
    }
}

/// A flaw in the history that a model request carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Orphan {
    CallWithoutResult,
    ResultWithoutCall,
}

/// How an MCP reply with a good status leaves its request without a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interim {
    /// Its stream has held no response.
    NoResponse,
    InputRequired,
}

impl Interim {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::NoResponse => "no JSON-RPC response",
            Self::InputRequired => "input_required",
        }
    }
}

/// What a client loses if it skips one event of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Loss {
    /// Content, or the mark that the reply is complete.
    #[default]
    Content,
    /// Content that another event of the stream holds too.
    Repeated,
    Nothing,
}
