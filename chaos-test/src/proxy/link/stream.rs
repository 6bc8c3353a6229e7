//! A client's stream with its connection faults around it.
//!
//! While no fault is on and nothing is queued, reads and writes go straight to the client. Otherwise
//! they go through the link's lanes. The owner hears the same of its writes either way.
//!
//! One task must do all the polling, and poll the server after each [`FaultyStream::poll`].

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::lane::Mode;
use super::{Changes, CloseKind, Endpoint, Link, LinkEnd, LinkEvent, Side};
use crate::plan::Direction::Downstream;
use crate::proxy::RunClock;

/// The faults pass no more on while this much is unread.
const INBOX_SIZE: usize = 64 * 1024;

pub(in crate::proxy) struct FaultyStream<C> {
    link: Link<C, Inbox>,
    /// How the server has ended the connection.
    server_end: Option<CloseKind>,
    link_has_ended: bool,
}

/// What has passed the faults, and waits for the server to read it.
#[derive(Default)]
struct Inbox {
    bytes: BytesMut,
    is_closed: bool,
}

impl<C: Endpoint> FaultyStream<C> {
    /// A request that a fault drops still reaches the server, as after [`log_only`](Self::log_only).
    pub(in crate::proxy) fn new(client: C, changes: Changes, clock: RunClock) -> Self {
        let mut link = Link::new(client, Inbox::default(), changes, clock);
        link.up.mode = Mode::LogsDrops;
        Self { link, server_end: None, link_has_ended: false }
    }

    fn is_idle(&self) -> bool {
        let Link { up, down, changes, .. } = &self.link;
        let is_whole = !self.link_has_ended && up.mode != Mode::LogOnly;
        is_whole && up.is_idle() && down.is_idle() && changes.0.is_empty()
    }

    /// Lets the faults act. Ready when the connection is over, which the client is yet to be told.
    pub(in crate::proxy) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        observe: &mut dyn FnMut(LinkEvent),
    ) -> Poll<LinkEnd> {
        self.link.apply_changes(cx, observe);
        match self.server_end {
            None if self.is_idle() => return Poll::Pending,
            Some(CloseKind::Close) if self.is_idle() => return Poll::Ready(LinkEnd::Closed),
            Some(CloseKind::Reset) if self.is_idle() => {
                return Poll::Ready(LinkEnd::Broken(Side::Server));
            }
            Some(kind) => self.link.down.end_source(self.link.clock.elapsed(), kind),
            None => {}
        }
        let end = self.link.poll(cx, observe);
        self.link_has_ended |= end.is_ready();
        // Nobody reads any more, and unread bytes would turn the close into a reset.
        if self.server_end.is_some() && !self.link.server.bytes.split().is_empty() {
            cx.waker().wake_by_ref();
        }
        end
    }

    /// The server is done with the connection. What it has written still passes the faults.
    pub(in crate::proxy) fn end(&mut self, cx: &Context<'_>, kind: CloseKind) {
        self.server_end = Some(kind);
        cx.waker().wake_by_ref();
    }

    /// From now on the server gets all that the client sends at once, and the client gets nothing.
    /// No close is passed on, and only a fault ends the link.
    pub(in crate::proxy) fn log_only(&mut self) {
        self.link.up.mode = Mode::LogOnly;
    }

    /// Puts bytes back, to be read again.
    pub(in crate::proxy) fn unread(&mut self, mut bytes: BytesMut) {
        bytes.unsplit(self.link.server.bytes.split());
        self.link.server.bytes = bytes;
    }

    pub(in crate::proxy) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let is_idle = self.is_idle();
        let Inbox { bytes, is_closed } = &mut self.link.server;
        if bytes.is_empty() && !*is_closed {
            return if is_idle {
                Pin::new(&mut self.link.client).poll_read(cx, buffer)
            } else {
                Poll::Pending
            };
        }
        if bytes.len() >= INBOX_SIZE {
            cx.waker().wake_by_ref();
        }
        buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
        Poll::Ready(Ok(()))
    }

    /// Whether so much waits that the client is no longer read, which hides its close.
    pub(in crate::proxy) fn is_backed_up(&self) -> bool {
        let up = &self.link.up;
        !(up.has_room() || up.source_has_ended() || up.mode == Mode::LogOnly)
    }

    /// Whether [`write`](Self::write) may be called.
    pub(in crate::proxy) fn has_room(&self) -> bool {
        self.link.down.has_room() && !self.link.down.has_released_bytes()
    }

    /// Takes all of the bytes. If no fault is on, none that comes later can touch them, as if they
    /// were in the kernel's buffer. So the owner knows before the client does that they will arrive.
    pub(in crate::proxy) fn write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
        observe: &mut dyn FnMut(LinkEvent),
    ) -> usize {
        let (total, is_idle, mut written) =
            (slices.iter().map(|slice| slice.len()).sum(), self.is_idle(), 0);
        observe(LinkEvent::Received(Downstream, total));
        if is_idle {
            observe(LinkEvent::Releasing(Downstream, total));
            // An error shows again when the lane writes the rest.
            if let Poll::Ready(Ok(count)) =
                Pin::new(&mut self.link.client).poll_write_vectored(cx, slices)
            {
                observe(LinkEvent::Delivered(Downstream, count));
                written = count;
            }
        }
        if written < total {
            let mut rest =
                Bytes::from(Vec::from_iter(slices.iter().map(|slice| &**slice)).concat());
            rest.advance(written);
            self.link.down.enqueue(rest, self.link.clock.elapsed(), is_idle);
            cx.waker().wake_by_ref();
        }
        total
    }

    pub(in crate::proxy) fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_idle() {
            ready!(Pin::new(&mut self.link.client).poll_shutdown(cx))?;
        } else {
            self.link.down.end_source(self.link.clock.elapsed(), CloseKind::Close);
            cx.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }
}

impl Endpoint for Inbox {}

/// What the server writes goes into the lane directly.
impl AsyncRead for Inbox {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

impl AsyncWrite for Inbox {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.bytes.len() >= INBOX_SIZE {
            return Poll::Pending;
        }
        self.bytes.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_closed = true;
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
    use tokio::runtime::Handle;
    use tokio::time::Instant;

    use super::*;
    use crate::plan::Direction::Upstream;
    use crate::plan::{ConnectionFault, Direction, secs};
    use crate::proxy::link::{Attachment, Controls, controls};

    /// Gives the client's end of a server that echoes, over a pipe that holds that many bytes.
    fn echo(capacity: usize) -> (DuplexStream, Controls) {
        let ((client, near), (controls, changes)) = (duplex(capacity), controls());
        let mut stream = FaultyStream::new(
            near,
            changes,
            RunClock::of_paused(&Handle::current(), Default::default()),
        );
        tokio::spawn(poll_fn(move |cx| {
            while stream.poll(cx, &mut |_| {}).is_pending() {
                let mut space = [0; 4096];
                let mut buffer = ReadBuf::new(&mut space);
                if !stream.has_room() || stream.poll_read(cx, &mut buffer).is_pending() {
                    return Poll::Pending;
                }
                match buffer.filled() {
                    [] => stream.end(cx, CloseKind::Close),
                    bytes => _ = stream.write(cx, &[IoSlice::new(bytes)], &mut |_| {}),
                }
            }
            Poll::Ready(())
        }));
        (client, controls)
    }

    fn latency(direction: Direction) -> Attachment {
        let fault = ConnectionFault::Latency { latency: secs(3), jitter: Duration::ZERO };
        Attachment { id: 0, fault, direction, seed: 1 }
    }

    async fn round_trip(client: &mut DuplexStream) -> Duration {
        let started = Instant::now();
        client.write_u32(7).await.unwrap();
        assert_eq!(client.read_u32().await.unwrap(), 7);
        started.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_fault_acts_only_while_it_is_on() {
        for direction in [Upstream, Downstream] {
            let (mut client, controls) = echo(64);
            assert_eq!(round_trip(&mut client).await, Duration::ZERO);
            controls.attach(latency(direction));
            assert_eq!(round_trip(&mut client).await, secs(3));
            controls.detach(0);
            assert_eq!(round_trip(&mut client).await, Duration::ZERO);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn bytes_keep_their_order_while_faults_come_and_go() {
        let sent: Vec<u8> = (0..20_000_u32).flat_map(u32::to_be_bytes).collect();
        for direction in [Upstream, Downstream] {
            let (client, controls) = echo(100);
            let (mut reader, mut writer) = tokio::io::split(client);
            let send = async {
                for (index, piece) in sent.chunks(777).enumerate() {
                    match index % 5 {
                        1 => controls.attach(latency(direction)),
                        3 => controls.detach(0),
                        _ => {}
                    }
                    writer.write_all(piece).await.unwrap();
                }
            };
            let mut received = vec![0; sent.len()];
            tokio::join!(send, reader.read_exact(&mut received)).1.unwrap();
            assert!(received == sent, "the bytes differ under a fault {direction:?}");
        }
    }
}
