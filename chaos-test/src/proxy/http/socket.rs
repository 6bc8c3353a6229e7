//! What hyper reads and writes: the client's stream with its faults, watched by the connection's state.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::frames::{PREFACE, closing_go_away};
use super::state::SharedState;
use crate::lock::lock;
use crate::proxy::client::ClientSocket;
use crate::proxy::executor::HangUp;
use crate::proxy::link::{CloseKind, FaultyStream, LinkEnd};

const FIRST_READ: usize = 4096;

/// Clones share the stream, and must stay in one task.
#[derive(Clone)]
pub(super) struct Socket {
    stream: Arc<Mutex<FaultyStream<ClientSocket>>>,
    pub(super) state: SharedState,
}

impl Socket {
    pub(super) fn new(stream: FaultyStream<ClientSocket>, state: SharedState) -> Self {
        Self { stream: Arc::new(stream.into()), state }
    }

    /// Waits until the client has shown whether it speaks HTTP/2.
    pub(super) async fn opens_with_http2(&mut self) -> io::Result<bool> {
        let mut opening = BytesMut::with_capacity(FIRST_READ);
        while opening.len() < PREFACE.len()
            && PREFACE.starts_with(&opening)
            && self.read_buf(&mut opening).await? > 0
        {}
        let is_http2 = opening.starts_with(PREFACE);
        lock(&self.stream).unread(opening);
        Ok(is_http2)
    }

    pub(super) fn poll_faults(&self, cx: &mut Context<'_>) -> Poll<LinkEnd> {
        lock(&self.stream).poll(cx, &mut |event| self.state.lock().note(event))
    }

    pub(super) fn is_backed_up(&self) -> bool {
        lock(&self.stream).is_backed_up()
    }

    pub(super) fn log_only(&self) {
        lock(&self.stream).log_only();
    }

    /// hyper is done with the connection.
    pub(super) fn end(&self, cx: &Context<'_>) {
        self.state.lock().flushed();
        let resets = self.state.lock().hang_up_asked() == Some(HangUp::Reset);
        lock(&self.stream).end(cx, if resets { CloseKind::Reset } else { CloseKind::Close });
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        ready!(lock(&self.stream).poll_read(cx, buffer))?;
        // If hyper read the client's goodbye together with such requests, it would drop them unlogged.
        if let Some(size) = closing_go_away(&buffer.filled()[known..])
            && self.state.lock().has_unseen_lost_streams()
        {
            buffer.set_filled(buffer.filled().len() - size);
            if buffer.filled().len() == known {
                return self.poll_read(cx, buffer);
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut stream = lock(&self.stream);
        if !stream.has_room() {
            return Poll::Pending;
        }
        let mut state = self.state.lock();
        state.writing(slices);
        Poll::Ready(Ok(stream.write(cx, slices, &mut |event| state.note(event))))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.state.lock().flushed();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.stream).poll_shutdown(cx)
    }
}
