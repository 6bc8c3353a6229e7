//! The protocols that a request can speak.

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
}
