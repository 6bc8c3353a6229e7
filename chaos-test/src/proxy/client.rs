//! The socket of a client, which hyper, a link and `Chaos::inject` all need to reach.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::clock::RealTimer;
use super::link::Endpoint;
use super::socket::Wire;
use super::{Recorder, RunClock, lock};

/// How long a client that has stopped reading may hold the virtual clock, in real time.
const READER_PATIENCE: Duration = Duration::from_millis(100);
/// How long a probe waits for the proxy to read up to a close that unread bytes may hide.
const PROBE_PATIENCE: Duration = Duration::from_millis(100);

/// Clones share the socket.
#[derive(Clone)]
pub(super) struct Client {
    shared: Arc<Mutex<Shared>>,
    recorder: Arc<Recorder>,
    /// Hears all that the client sends, as it comes.
    wire: Option<Arc<Wire>>,
}

struct Shared {
    stream: TcpStream,
    /// While the socket is full, the kernel is at work and the runtime only seems idle.
    backlog: Option<RealTimer>,
}

/// Looks at a client's socket from any thread.
#[derive(Clone)]
pub(super) struct Probe(Weak<Mutex<Shared>>);

impl Probe {
    /// On the virtual clock the proxy shares the caller's thread, so waiting would not help.
    pub(super) fn deadline(clock: &RunClock) -> Instant {
        Instant::now() + if clock.is_virtual() { Duration::ZERO } else { PROBE_PATIENCE }
    }

    /// Whether the client has closed, though the proxy may not have noticed yet.
    pub(super) fn has_left(&self, deadline: Instant) -> bool {
        while let Some(shared) = self.0.upgrade() {
            let peeked = SockRef::from(&lock(&shared).stream).peek(&mut [MaybeUninit::uninit()]);
            match peeked {
                Ok(0) => break,
                Ok(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
                Ok(_) => return false,
                Err(error) => return error.kind() != io::ErrorKind::WouldBlock,
            }
        }
        true
    }
}

impl Client {
    pub(super) fn new(
        stream: TcpStream,
        recorder: &Arc<Recorder>,
        wire: Option<Arc<Wire>>,
    ) -> Self {
        let shared = Arc::new(Mutex::new(Shared { stream, backlog: None }));
        Self { shared, recorder: Arc::clone(recorder), wire }
    }

    pub(super) fn probe(&self) -> Probe {
        Probe(Arc::downgrade(&self.shared))
    }

    fn write<T>(&self, write: impl FnOnce(Pin<&mut TcpStream>) -> Poll<T>) -> Poll<T> {
        let mut shared = lock(&self.shared);
        let written = write(Pin::new(&mut shared.stream));
        if written.is_ready() {
            shared.backlog = None;
        } else if shared.backlog.is_none() {
            shared.backlog = self.recorder.clock.hold_at_most(READER_PATIENCE);
        }
        written
    }
}

impl Endpoint for Client {
    fn reset_on_drop(&mut self) {
        lock(&self.shared).stream.reset_on_drop();
    }

    fn was_refused(&mut self) -> bool {
        lock(&self.shared).stream.was_refused()
    }
}

impl AsyncRead for Client {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        ready!(Pin::new(&mut lock(&self.shared).stream).poll_read(context, buffer))?;
        if let Some(wire) = &self.wire {
            wire.hear(&buffer.filled()[known..]);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Client {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write(|stream| stream.poll_shutdown(context))
    }
}
