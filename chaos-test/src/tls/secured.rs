//! A client's TLS connection, made to behave as a bare socket does.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::ClientStream;

pub(super) struct Secured {
    stream: TlsStream<Box<dyn ClientStream>>,
    /// Bytes that rustls has taken, and that count as written only once the socket has them.
    buffered: usize,
}

impl Secured {
    pub(super) fn new(stream: TlsStream<Box<dyn ClientStream>>) -> Self {
        // A client with Nagle's algorithm holds its request until its last handshake message is
        // acknowledged, and a virtual clock would jump in that time.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(stream.get_ref().0.socket()).set_tcp_quickack(true);
        Self { stream, buffered: 0 }
    }
}

impl ClientStream for Secured {
    fn socket(&self) -> &TcpStream {
        self.stream.get_ref().0.socket()
    }
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(Pin::new(&mut self.stream).poll_read(cx, buffer)) {
            // Many clients close with no word of TLS.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}

impl AsyncWrite for Secured {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// After `Pending`, the caller must offer the same bytes again. Nothing needs a flush then.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.buffered == 0 {
            self.buffered = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, slices))?;
        }
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        let written = self.buffered.min(slices.iter().map(|slice| slice.len()).sum());
        self.buffered -= written;
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// A close is announced, or a strict client would take it for an attack. A reset is not.
impl Drop for Secured {
    fn drop(&mut self) {
        let (stream, connection) = self.stream.get_mut();
        let socket = SockRef::from(stream.socket());
        if socket.linger().is_ok_and(|linger| linger != Some(Duration::ZERO)) {
            connection.send_close_notify();
            _ = connection.write_tls(&mut &*socket);
        }
    }
}
