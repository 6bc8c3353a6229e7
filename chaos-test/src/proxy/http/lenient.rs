//! What hyper reads on HTTP/1: the client's bytes, with each request's target made acceptable.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::request_line::LineScanner;
use super::socket::Socket;
use crate::lock::lock;

pub(super) struct LenientSocket {
    socket: Socket,
    scanner: Arc<Mutex<LineScanner>>,
    /// What the scanner has changed, and hyper has yet to read.
    changed: Bytes,
}

impl LenientSocket {
    pub(super) fn new(socket: Socket, scanner: Arc<Mutex<LineScanner>>) -> Self {
        Self { socket, scanner, changed: Bytes::new() }
    }
}

impl AsyncRead for LenientSocket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (Self { socket, scanner, changed }, known) = (self.get_mut(), buffer.filled().len());
        while changed.is_empty() {
            ready!(Pin::new(&mut *socket).poll_read(cx, buffer))?;
            let Some(other) = lock(scanner).scan(&buffer.filled()[known..]) else {
                return Poll::Ready(Ok(()));
            };
            buffer.set_filled(known);
            *changed = other.into();
        }
        buffer.put_slice(&changed.split_to(changed.len().min(buffer.remaining())));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for LenientSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
