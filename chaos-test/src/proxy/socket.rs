//! The client's socket, wrapped so that a fault can reach it while hyper owns it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::Recorder;
use super::clock::RealTimer;

/// How long a client that has stopped reading may hold the virtual clock, in real time.
const READER_PATIENCE: Duration = Duration::from_millis(100);

/// Ends a connection from outside.
#[derive(Default)]
pub(super) struct Wire {
    cut: Notify,
    reset: AtomicBool,
    cut_after_flush: AtomicBool,
}

impl Wire {
    pub(super) fn close(&self) {
        self.cut.notify_one();
    }

    pub(super) fn reset(&self) {
        self.reset.store(true, Ordering::Relaxed);
        self.close();
    }

    /// Closing at once would lose what hyper has buffered, the head included.
    pub(super) fn close_after_flush(&self) {
        self.cut_after_flush.store(true, Ordering::Relaxed);
    }

    pub(super) async fn was_cut(&self) {
        self.cut.notified().await;
    }
}

pub(super) struct Socket {
    stream: TcpStream,
    wire: Arc<Wire>,
    recorder: Arc<Recorder>,
    /// While the socket is full, the kernel is at work and the runtime only seems idle.
    backlog: Option<RealTimer>,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, wire: Arc<Wire>, recorder: Arc<Recorder>) -> Self {
        Self { stream, wire, recorder, backlog: None }
    }

    fn watch_backlog<T>(&mut self, written: Poll<T>) -> Poll<T> {
        if written.is_ready() {
            self.backlog = None;
        } else if self.backlog.is_none() {
            self.backlog = self.recorder.clock.hold_at_most(READER_PATIENCE);
        }
        written
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.wire.reset.load(Ordering::Relaxed) {
            _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch_backlog(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.watch_backlog(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(Pin::new(&mut self.stream).poll_flush(context));
        if self.wire.cut_after_flush.load(Ordering::Relaxed) {
            self.wire.close();
        }
        Poll::Ready(flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
