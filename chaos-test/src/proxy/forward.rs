//! The forward proxy, through which a client reaches a dependency by its real URL.
//!
//! It finds the dependency, ends TLS, and hands the connection to the HTTP front end.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use super::connections::OpenConnections;
use super::context::{ProxyContext, Way};
use super::entrance::Entrances;
use super::hosts::{Hosts, origin_of};
use super::link::{self, CloseKind};
use super::{Recorder, http};
use crate::log::Handshake;
use crate::plan::{Intercepted, Scheme, Upstream};
use crate::tls::{Authority, ClientStream, HandshakeError};

const LONGEST_HEAD: usize = 128 * 1024;
/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";
const REFUSED: &[u8] = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub(super) struct ForwardProxy {
    pub(super) recorder: Arc<Recorder>,
    pub(super) connections: Arc<OpenConnections>,
    pub(super) entrances: Entrances,
    pub(super) hosts: Arc<Hosts>,
    pub(super) authority: Option<Arc<Authority>>,
}

impl ForwardProxy {
    pub(super) async fn serve(self: Arc<Self>, socket: TcpStream) {
        if let Some((context, stream)) = self.open(socket).await {
            http::serve(&Arc::new(context), stream).await;
        }
    }

    /// None if the client has left, or has been refused.
    async fn open(&self, socket: TcpStream) -> Option<(ProxyContext, Box<dyn ClientStream>)> {
        let mut client = ReadAhead { bytes: BytesMut::new(), socket };
        let head_length = client.read_head().await?;
        let mut words = client.bytes[..].split(|byte| *byte == b' ');
        let is_a_tunnel = words.next()? == b"CONNECT";
        let origin = words.next().and_then(origin_in);
        let Some((route, intercepted)) = origin.and_then(|it| self.hosts.find(&self.recorder, it))
        else {
            client.socket.write_all(REFUSED).await.ok()?;
            link::end(client.socket, CloseKind::Close, &self.recorder.clock).await;
            return None;
        };
        let (way, stream): (_, Box<dyn ClientStream>) = match is_a_tunnel {
            false => (Way::Forward(Arc::clone(&self.hosts)), Box::new(client)),
            true => {
                client.bytes.advance(head_length);
                self.enter_tunnel(client, route.dependency, intercepted).await?
            }
        };
        let (recorder, connections) = (Arc::clone(&self.recorder), Arc::clone(&self.connections));
        let entrances = self.entrances.clone();
        Some((ProxyContext { recorder, connections, entrances, route, way }, stream))
    }

    async fn enter_tunnel(
        &self,
        mut client: ReadAhead,
        dependency: usize,
        intercepted: Option<Intercepted>,
    ) -> Option<(Way, Box<dyn ClientStream>)> {
        client.socket.write_all(ESTABLISHED).await.ok()?;
        let Some(Intercepted(mut origin)) = intercepted else {
            return Some((Way::OwnPort, Box::new(client)));
        };
        if client.bytes.is_empty() {
            client.read_more().await?;
        }
        // Node asks for a tunnel for `http://` too.
        if client.bytes[0] != TLS_RECORD {
            origin.scheme = Scheme::Http;
            return Some((Way::Tunnel(Intercepted(origin)), Box::new(client)));
        }
        self.note_handshake(dependency, origin.authority(), false);
        match self.authority.as_ref()?.accept(&origin.host, Box::new(client)).await {
            Ok(secured) => return Some((Way::Tunnel(Intercepted(origin)), secured)),
            Err(HandshakeError::Rejected) => {
                self.note_handshake(dependency, origin.authority(), true)
            }
            Err(HandshakeError::Other) => {}
        }
        None
    }

    fn note_handshake(&self, dependency: usize, host: String, was_rejected: bool) {
        if let Some(log) = self.recorder.lock().interception()
            && (was_rejected || !log.handshakes.contains_key(&dependency))
        {
            log.handshakes.insert(dependency, Handshake { host, was_rejected });
        }
    }
}

/// Reads no further than the host, since a path may hold bytes that a URI must not.
fn origin_in(target: &[u8]) -> Option<Upstream> {
    let start = memmem::find(target, b"://").map_or(0, |at| at + 3);
    let length = target[start..].iter().position(|byte| b"/?#".contains(byte));
    origin_of(&target[..length.map_or(target.len(), |length| start + length)].try_into().ok()?)
}

/// A socket, and the bytes that have been read from it but not yet used.
struct ReadAhead {
    bytes: BytesMut,
    socket: TcpStream,
}

impl ReadAhead {
    async fn read_more(&mut self) -> Option<()> {
        self.bytes.reserve(4096);
        self.socket.read_buf(&mut self.bytes).await.ok().filter(|count| *count > 0).map(drop)
    }

    /// Gives the length of the first request's head.
    async fn read_head(&mut self) -> Option<usize> {
        while self.bytes.len() < LONGEST_HEAD {
            self.read_more().await?;
            let end = |blank: &[u8]| Some(memmem::find(&self.bytes, blank)? + blank.len());
            if let Some(length) = [&b"\n\r\n"[..], b"\n\n"].into_iter().filter_map(end).min() {
                return Some(length);
            }
        }
        Some(self.bytes.len())
    }
}

impl ClientStream for ReadAhead {
    fn socket(&self) -> &TcpStream {
        &self.socket
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.bytes.is_empty() {
            return Pin::new(&mut self.socket).poll_read(cx, buffer);
        }
        let count = self.bytes.len().min(buffer.remaining());
        buffer.put_slice(&self.bytes.split_to(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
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

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
