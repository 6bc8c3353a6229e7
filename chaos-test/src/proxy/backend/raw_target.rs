//! Sends a request's target as the client spelt it, where hyper can hold it only escaped.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::Request;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::lock::lock;

/// An extension of such a request.
#[derive(Clone)]
pub(in crate::proxy) struct RawTarget(pub(in crate::proxy) Vec<u8>);

impl RawTarget {
    /// A client gives a forward proxy the whole URL, of which a server wants only the path on.
    pub(in crate::proxy) fn without_origin(mut target: Vec<u8>) -> Self {
        if let Some(rest) = target.strip_prefix(b"http://") {
            let path = rest.iter().position(|byte| *byte == b'/').unwrap_or(rest.len());
            target = rest[path..].to_vec();
        }
        Self(target)
    }
}

/// How the next request on one connection is to start.
#[derive(Clone, Default)]
pub(super) struct NextLine(Arc<Mutex<Option<Respelling>>>);

struct Respelling {
    escaped: String,
    /// What is yet to be written in its place.
    raw: Bytes,
}

impl NextLine {
    /// To be called with each request, just before hyper is given it.
    pub(super) fn prepare<B>(&self, request: &Request<B>) {
        let raw = request.extensions().get::<RawTarget>().filter(|raw| raw.0.starts_with(b"/"));
        *lock(&self.0) = raw.map(|RawTarget(target)| Respelling {
            escaped: format!("{} {}", request.method(), request.uri()),
            raw: [format!("{} ", request.method()).as_bytes(), target].concat().into(),
        });
    }
}

/// A connection to a server, in HTTP/1.
pub(super) struct Respelt<S> {
    pub(super) stream: S,
    pub(super) next_line: NextLine,
}

impl<S: AsyncWrite + Unpin> Respelt<S> {
    /// If these bytes start the escaped line, writes the raw one and says how many that stands for.
    fn poll_respell(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<Option<usize>>> {
        let mut next = lock(&self.next_line.0);
        let Some(line) = next.as_mut().filter(|it| bytes.starts_with(it.escaped.as_bytes())) else {
            return Poll::Ready(Ok(None));
        };
        while !line.raw.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &line.raw))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => line.raw.advance(count),
            }
        }
        Poll::Ready(Ok(next.take().map(|line| line.escaped.len())))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Respelt<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match ready!(self.poll_respell(cx, slices.first().map_or(&[], |first| first)))? {
            Some(count) => Poll::Ready(Ok(count)),
            None => Pin::new(&mut self.stream).poll_write_vectored(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Respelt<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}
