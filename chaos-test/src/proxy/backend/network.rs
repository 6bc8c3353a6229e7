//! Sends requests to a server. It never retries: that would be a retry that the client did not make.

use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::headers::{self, HTTP2_CONNECTION_WINDOW, LARGEST_HTTP2_HEAD, MOST_HEADERS};
use super::raw_target::{NextLine, Respelt};
use super::{BackendBody, NoResponse, OnSent, RequestBody};
use crate::lock::lock;
use crate::plan::{Intercepted, Upstream};
use crate::proxy::clock::ClockGuard;
use crate::proxy::entrance::Root;
use crate::proxy::tasks::{Spawner, spawn};
use crate::proxy::{Recorder, RunClock, descriptors};
use crate::tls::{Alpn, Tls};
use crate::tolerances::TIME_TO_ANSWER;

pub(super) struct Server {
    /// Tells its connections from those to other servers.
    id: u64,
    pub(super) upstream: Upstream,
    pub(super) root: Root,
    tls: Option<Tls>,
    /// As a `Host` header has it.
    host: Option<HeaderValue>,
}

/// One client connection's own connections to servers, opened when they are first needed.
///
/// They speak what the client speaks, except to a TLS upstream that declines HTTP/2.
#[derive(Default)]
pub(in crate::proxy) struct UpstreamPool {
    http1: Mutex<Vec<(u64, Http1Sender)>>,
    http2: tokio::sync::Mutex<HashMap<u64, http2::SendRequest<RequestBody>>>,
    is_used: AtomicBool,
}

impl UpstreamPool {
    /// For a back end that needs no connection. Only the first to ask is told so.
    pub(super) fn is_first_use(&self) -> bool {
        !self.is_used.swap(true, Ordering::Relaxed)
    }
}

struct Http1Sender {
    requests: http1::SendRequest<RequestBody>,
    next_line: NextLine,
}

enum Sender {
    Http1(Http1Sender),
    Http2(http2::SendRequest<RequestBody>),
}

impl Server {
    pub(super) fn new(upstream: Upstream, tls: Option<Tls>) -> Self {
        static SERVERS: AtomicU64 = AtomicU64::new(0);
        let host = upstream.authority().try_into().ok();
        Self {
            id: SERVERS.fetch_add(1, Ordering::Relaxed),
            upstream,
            root: Root::default(),
            tls,
            host,
        }
    }

    pub(super) async fn send(
        &self,
        recorder: &Arc<Recorder>,
        pool: &UpstreamPool,
        mut request: Box<Request<RequestBody>>,
        on_sent: OnSent<'_>,
    ) -> Result<Response<BackendBody>, NoResponse> {
        headers::strip_all_but_an_upgrade(request.headers_mut());
        let keeps_host =
            self.upstream.keeps_host || request.extensions().get::<Intercepted>().is_some();
        let kept = keeps_host.then(|| headers::client_host(&request)).flatten();
        let host = kept.as_ref().or(self.host.as_ref());
        headers::rebase(&mut request, &self.upstream, &self.root);
        let wants_http2 = request.version() == Version::HTTP_2;
        let mut response = loop {
            let (sender, reused) = match self.idle(pool) {
                Some(idle) => (Sender::Http1(idle), true),
                None => {
                    Box::pin(self.open(recorder, pool, wants_http2)).await.map_err(unreachable)?
                }
            };
            let is_http2 = matches!(sender, Sender::Http2(_));
            headers::address(&mut request, &self.upstream, host, is_http2);
            on_sent();
            let sent = match sender {
                Sender::Http2(mut sender) => sender.try_send_request(*request).await,
                Sender::Http1(mut sender) => {
                    sender.next_line.prepare(&request);
                    let sent = sender.requests.try_send_request(*request).await;
                    lock(&pool.http1).extend(sent.is_ok().then_some((self.id, sender)));
                    sent
                }
            };
            match sent {
                Ok(response) => break response,
                // The upstream had closed the idle connection, and not a byte was sent on it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if reused => *request = unsent,
                    _ => return Err(no_response(&error.into_error())),
                },
            }
        };
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => {
                headers::strip_all_but_an_upgrade(response.headers_mut())
            }
            _ => headers::strip_hop_by_hop(response.headers_mut()),
        }
        *response.version_mut() = Version::HTTP_11;
        let clock = recorder.clock.clone();
        Ok(response.map(|incoming| UpstreamBody { incoming, clock, hold: None }.boxed_unsync()))
    }

    fn idle(&self, pool: &UpstreamPool) -> Option<Http1Sender> {
        let mut senders = lock(&pool.http1);
        senders.retain(|(_, sender)| !sender.requests.is_closed());
        let index =
            senders.iter().position(|(id, sender)| *id == self.id && sender.requests.is_ready())?;
        Some(senders.swap_remove(index).1)
    }

    /// Also says whether the connection has been used before.
    async fn open(
        &self,
        recorder: &Arc<Recorder>,
        pool: &UpstreamPool,
        wants_http2: bool,
    ) -> io::Result<(Sender, bool)> {
        if !wants_http2 {
            return Ok((self.connect(recorder, false).await?, false));
        }
        let mut shared = pool.http2.lock().await;
        if let Some(open) = shared.get(&self.id).filter(|sender| !sender.is_closed()) {
            return Ok((Sender::Http2(open.clone()), true));
        }
        let sender = self.connect(recorder, true).await?;
        if let Sender::Http2(sender) = &sender {
            shared.insert(self.id, sender.clone());
        }
        Ok((sender, false))
    }

    async fn connect(&self, recorder: &Arc<Recorder>, wants_http2: bool) -> io::Result<Sender> {
        let socket = dial(recorder, &self.upstream).await?;
        let Some(tls) = &self.tls else { return handshake(recorder, socket, wants_http2).await };
        let offer = if wants_http2 { Alpn::Either } else { Alpn::Http1 };
        let secured = tls.connect(&self.upstream.host, socket, offer).await?;
        handshake(recorder, secured.stream, secured.http2).await
    }
}

pub(super) async fn dial(recorder: &Recorder, upstream: &Upstream) -> io::Result<TcpStream> {
    // The number of an OS error differs between systems and says nothing more.
    let without_code = |error: io::Error| match error.raw_os_error() {
        Some(_) => error.kind().into(),
        None => error,
    };
    let socket = TcpStream::connect((upstream.host.as_str(), upstream.port)).await;
    descriptors::check(recorder, &socket);
    let socket = socket.map_err(without_code)?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// A connection's errors reach whoever waits for a response or reads a body.
async fn handshake(
    recorder: &Arc<Recorder>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
) -> io::Result<Sender> {
    if is_http2 {
        let mut builder = http2::Builder::new(Spawner(Arc::clone(recorder)));
        builder
            .max_header_list_size(LARGEST_HTTP2_HEAD)
            .initial_connection_window_size(HTTP2_CONNECTION_WINDOW);
        let (sender, connection) =
            builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        spawn(recorder, async move { _ = connection.await });
        return Ok(Sender::Http2(sender));
    }
    let mut builder = http1::Builder::new();
    builder.preserve_header_case(true).max_headers(MOST_HEADERS);
    // Old servers send both, and their clients read them.
    builder.allow_obsolete_multiline_headers_in_responses(true);
    builder.allow_spaces_after_header_name_in_responses(true);
    let next_line = NextLine::default();
    let stream = TokioIo::new(Respelt { stream, next_line: next_line.clone() });
    let (requests, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
    spawn(recorder, async move { _ = connection.with_upgrades().await });
    Ok(Sender::Http1(Http1Sender { requests, next_line }))
}

pub(super) fn unreachable(cause: io::Error) -> NoResponse {
    NoResponse { cause: format!("upstream unreachable: {cause}"), reset: None }
}

pub(super) fn no_response(error: &hyper::Error) -> NoResponse {
    let io = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let http2 = error.source().and_then(|source| source.downcast_ref::<h2::Error>());
    let cause = match (io, http2.and_then(h2::Error::reason)) {
        (Some(io), _) => io.kind().to_string(),
        (None, Some(reason)) => format!("{reason:?}"),
        (None, None) => error.to_string(),
    };
    let reset = http2.filter(|error| error.is_reset()).and_then(h2::Error::reason);
    NoResponse { cause: format!("upstream broke off: {cause}"), reset: reset.map(u32::from) }
}

/// While it is awaited, the virtual clock stands still.
struct UpstreamBody {
    incoming: Incoming,
    clock: RunClock,
    hold: Option<ClockGuard>,
}

impl Body for UpstreamBody {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        let frame = Pin::new(&mut self.incoming).poll_frame(cx);
        if frame.is_ready() {
            self.hold = None;
        } else if self.hold.is_none() {
            // A body of unknown length may be a stream that is meant to stay open.
            self.hold = Some(match self.incoming.size_hint().exact() {
                Some(_) => self.clock.hold(),
                None => self.clock.hold_at_most(self.clock.patience(TIME_TO_ANSWER)),
            });
        }
        frame.map_err(|error| no_response(&error).cause)
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
