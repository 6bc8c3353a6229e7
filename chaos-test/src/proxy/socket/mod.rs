//! What hyper reads and writes: the client's socket, or a link once a connection fault is attached.

mod passage;
mod reply;
mod wire;

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, DuplexStream, ReadBuf};

use super::client::Client;
use super::frames::PREFACE;
use super::link::Endpoint;
pub(super) use reply::{Pass, Reply};
pub(super) use wire::{HangUp, Standing, Wire};

const PIPE_SIZE: usize = 64 * 1024;
const FIRST_READ: usize = 4096;

pub(super) struct Socket {
    client: Client,
    pipe: DuplexStream,
    wire: Arc<Wire>,
    /// Read to tell the protocol, and not yet by hyper.
    opening: Bytes,
}

/// The link's end of a socket's pipe.
pub(super) struct Pipe(DuplexStream, Arc<Wire>);

impl Socket {
    pub(super) fn new(client: Client, wire: &Arc<Wire>) -> (Self, Pipe) {
        let (pipe, far_end) = tokio::io::duplex(PIPE_SIZE);
        let socket = Self { client, pipe, wire: Arc::clone(wire), opening: Bytes::new() };
        (socket, Pipe(far_end, Arc::clone(wire)))
    }

    /// Waits until the client has shown whether it speaks HTTP/2.
    pub(super) async fn opens_with_http2(&mut self) -> io::Result<bool> {
        let mut opening = Vec::with_capacity(FIRST_READ);
        while opening.len() < PREFACE.len()
            && PREFACE.starts_with(&opening)
            && self.read_buf(&mut opening).await? > 0
        {}
        self.opening = opening.into();
        Ok(self.opening.starts_with(PREFACE))
    }

    fn stream(&mut self) -> Pin<&mut dyn Endpoint> {
        if self.wire.is_linked() { Pin::new(&mut self.pipe) } else { Pin::new(&mut self.client) }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.opening.has_remaining() {
            let count = self.opening.len().min(buffer.remaining());
            buffer.put_slice(&self.opening[..count]);
            self.opening = self.opening.slice(count..);
            return Poll::Ready(Ok(()));
        }
        self.stream().poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.stream().poll_write_vectored(context, slices))?;
        self.wire.wrote(slices, count);
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.wire.flushed();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}

impl Endpoint for Pipe {}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        let reset = buffer.filled().is_empty() && self.1.hang_up_asked() == Some(HangUp::Reset);
        Poll::Ready(if reset { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(()) })
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Bytes that come after hyper has finished must not turn its close into a reset.
        Pin::new(&mut self.0).poll_write(context, bytes).map(|written| written.or(Ok(bytes.len())))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
