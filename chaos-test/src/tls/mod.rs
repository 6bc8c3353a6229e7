//! TLS to an `https://` upstream, whose certificate is always verified, and to an intercepted client.

#[cfg(not(feature = "tls"))]
mod absent;
#[cfg(feature = "tls")]
mod authority;
#[cfg(feature = "tls")]
mod present;
#[cfg(feature = "tls")]
mod secured;
#[cfg(all(test, feature = "tls"))]
mod tests;

#[cfg(not(feature = "tls"))]
pub(crate) use absent::{Authority, Tls, TlsStream};
#[cfg(feature = "tls")]
pub(crate) use authority::Authority;
#[cfg(feature = "tls")]
pub(crate) use present::{Tls, TlsStream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

/// A client's connection, with or without TLS.
pub(crate) trait ClientStream: AsyncRead + AsyncWrite + Unpin + Send {
    fn socket(&self) -> &TcpStream;
}

impl ClientStream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

/// Why a client's handshake did not finish.
#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub(crate) enum HandshakeError {
    /// It said that it does not trust the certificate.
    Rejected,
    Other,
}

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
