//! A client's socket, which its connection's task uses and `Chaos::inject` looks at.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::RunClock;
use super::clock::ClockGuard;
use super::link::Endpoint;
use crate::lock::lock;
use crate::tls::ClientStream;
use crate::tolerances::TIME_TO_READ;

/// Told of all that the client sends, as it comes.
type OnRead = Box<dyn Fn(&[u8]) + Send + Sync>;

/// Clones share the socket.
#[derive(Clone)]
pub(super) struct ClientSocket(Arc<Shared>);

struct Shared {
    socket: Mutex<Socket>,
    was_read: Condvar,
    clock: RunClock,
    on_read: OnRead,
}

struct Socket {
    stream: Box<dyn ClientStream>,
    /// While the socket is full, the kernel is at work and the runtime only seems idle.
    backlog: Option<ClockGuard>,
    /// Whether a probe waits for the next read.
    is_probed: bool,
}

/// Looks at a client's socket from any thread.
#[derive(Clone)]
pub(super) struct Probe(Weak<Shared>);

impl Probe {
    /// Whether the client has closed, though the proxy may not have noticed yet. Unread bytes can
    /// hide a close, so it waits until `deadline` for the proxy to read them.
    pub(super) fn has_left(&self, deadline: Instant) -> bool {
        let Some(shared) = self.0.upgrade() else { return true };
        let mut socket = lock(&shared.socket);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match SockRef::from(socket.stream.socket()).peek(&mut [MaybeUninit::uninit()]) {
                Ok(0) => return true,
                Ok(_) if left.is_zero() => return false,
                Ok(_) => socket.is_probed = true,
                Err(error) => return error.kind() != io::ErrorKind::WouldBlock,
            }
            let woken = shared.was_read.wait_timeout(socket, left);
            socket = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl ClientSocket {
    pub(super) fn new(stream: Box<dyn ClientStream>, clock: RunClock, on_read: OnRead) -> Self {
        let socket = Mutex::new(Socket { stream, backlog: None, is_probed: false });
        Self(Arc::new(Shared { socket, was_read: Condvar::new(), clock, on_read }))
    }

    pub(super) fn probe(&self) -> Probe {
        Probe(Arc::downgrade(&self.0))
    }

    /// The client's port and ours. None once the client has reset the connection.
    pub(super) fn ports(&self) -> Option<(u16, u16)> {
        let socket = lock(&self.0.socket);
        let stream = socket.stream.socket();
        Some((stream.peer_addr().ok()?.port(), stream.local_addr().ok()?.port()))
    }

    fn write<T>(&self, write: impl FnOnce(Pin<&mut Box<dyn ClientStream>>) -> Poll<T>) -> Poll<T> {
        let mut socket = lock(&self.0.socket);
        let written = write(Pin::new(&mut socket.stream));
        if written.is_ready() {
            socket.backlog = None;
        } else if socket.backlog.is_none() {
            socket.backlog = Some(self.0.clock.hold_at_most(TIME_TO_READ));
        }
        written
    }
}

impl Endpoint for ClientSocket {
    fn reset_on_drop(&mut self) {
        // It fails only on a socket that is dead already.
        _ = lock(&self.0.socket).stream.socket().set_zero_linger();
    }

    fn was_refused(&mut self) -> bool {
        !matches!(lock(&self.0.socket).stream.socket().take_error(), Ok(None))
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (known, mut socket) = (buffer.filled().len(), lock(&self.0.socket));
        let read = ready!(Pin::new(&mut socket.stream).poll_read(cx, buffer));
        if std::mem::take(&mut socket.is_probed) {
            self.0.was_read.notify_all();
        }
        // A client may keep its next bytes back until these are acknowledged, and seem idle meanwhile.
        #[cfg(target_os = "linux")]
        if self.0.clock.shifted_time().is_some() {
            _ = SockRef::from(socket.stream.socket()).set_tcp_quickack(true);
        }
        drop(socket);
        (self.0.on_read)(&buffer.filled()[known..]);
        Poll::Ready(read)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write_vectored(cx, slices))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write(|stream| stream.poll_shutdown(cx))
    }
}
