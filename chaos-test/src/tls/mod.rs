//! TLS to an `https://` upstream. Certificates are always verified.

#[cfg(not(feature = "tls"))]
mod absent;
#[cfg(feature = "tls")]
mod present;
#[cfg(all(test, feature = "tls"))]
mod tests;

#[cfg(not(feature = "tls"))]
pub(crate) use absent::{Tls, TlsStream};
#[cfg(feature = "tls")]
pub(crate) use present::{Tls, TlsStream};

/// The protocols to offer the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alpn {
    Http1,
    Either,
}

/// A connection whose handshake is done.
pub(crate) struct TlsConnection {
    pub(crate) stream: TlsStream,
    /// Whether the upstream chose HTTP/2.
    pub(crate) http2: bool,
}
