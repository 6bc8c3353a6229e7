//! Who answers a dependency's requests: a server on the network, a responder in this process, a
//! recording, or a stdio server.

mod any_host;
mod headers;
mod network;
mod previous;
mod raw_target;
pub(super) mod replay;
mod stdio;
#[cfg(all(test, feature = "tls"))]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};

use any_host::AnyHost;
pub(super) use headers::{HTTP2_CONNECTION_WINDOW, LARGEST_HTTP2_HEAD, MOST_HEADERS, client_host};
use network::Server;
pub(super) use network::UpstreamPool;
use previous::PreviousReplies;
pub(super) use raw_target::RawTarget;
pub(crate) use stdio::{ServerExit, StartedServer, StdioProgram, StdioServer};

use super::Recorder;
use super::entrance::Entrance;
use super::peers::Peers;
use crate::log::{AttemptId, Origin};
use crate::plan::{Error, Intercepted, Upstream};
use crate::protocol::http::{MockMark, take_mock_mark};
use crate::protocol::responder::{Responder, StandIn};
use crate::recording::{Capture, Replay};
use crate::tls::Tls;
use crate::tolerances::{QUIET_TURNS, TIME_TO_CONNECT};

pub(super) type RequestBody = UnsyncBoxBody<Bytes, hyper::Error>;
/// Its error says how the back end broke off.
pub(super) type BackendBody = UnsyncBoxBody<Bytes, String>;
/// To be called once the request may take effect.
pub(super) type OnSent<'a> = &'a (dyn Fn() + Sync);

/// Where one dependency's traffic goes.
pub(crate) struct Route {
    /// An index into the plan's dependencies.
    pub(crate) dependency: usize,
    /// Its open connections and streams.
    pub(super) peers: Peers,
    pub(super) previous: PreviousReplies,
    /// Set while a recording is made.
    pub(crate) capture: Option<Capture>,
    backend: Backend,
}

enum Backend {
    Upstream(Server),
    /// Our own wiremock server.
    MockServer(Server, StandIn),
    InProcess(Arc<dyn Responder>),
    Replay(Box<Replay>),
    AnyHost(AnyHost),
}

/// Why there is no response.
pub(super) struct NoResponse {
    /// It holds nothing of the request.
    pub(super) cause: String,
    /// The code with which the upstream reset this stream alone.
    pub(super) reset: Option<u32>,
}

impl Route {
    pub(crate) fn upstream(dependency: usize, upstream: Upstream, tls: Option<Tls>) -> Self {
        Self::new(dependency, Backend::Upstream(Server::new(upstream, tls)))
    }

    pub(crate) fn mock_server(dependency: usize, address: SocketAddr, stand_in: StandIn) -> Self {
        let server = Server::new(Upstream::plain_http(address), None);
        Self::new(dependency, Backend::MockServer(server, stand_in))
    }

    /// `responder` must answer every request.
    pub(crate) fn in_process(dependency: usize, responder: Arc<dyn Responder>) -> Self {
        Self::new(dependency, Backend::InProcess(responder))
    }

    pub(crate) fn replay(dependency: usize, replay: Replay) -> Self {
        Self::new(dependency, Backend::Replay(Box::new(replay)))
    }

    pub(crate) fn any_host(dependency: usize, tls: Result<Tls, Error>) -> Self {
        Self::new(dependency, Backend::AnyHost(AnyHost { tls, servers: Default::default() }))
    }

    pub(super) fn is_real(&self) -> bool {
        matches!(self.backend, Backend::Upstream(_) | Backend::AnyHost(_))
    }

    fn new(dependency: usize, backend: Backend) -> Self {
        Self {
            dependency,
            peers: Peers::default(),
            previous: PreviousReplies::default(),
            capture: None,
            backend,
        }
    }

    /// None if it is answered in this process.
    pub(crate) fn address(&self) -> Option<&Upstream> {
        match &self.backend {
            Backend::Upstream(server) | Backend::MockServer(server, _) => Some(&server.upstream),
            Backend::InProcess(_) | Backend::Replay(_) | Backend::AnyHost(_) => None,
        }
    }

    /// For the proxy that listens at this address. None if it is answered in this process.
    pub(super) fn entrance(&self, proxy: SocketAddr) -> Option<Entrance> {
        let (Backend::Upstream(server) | Backend::MockServer(server, _)) = &self.backend else {
            return None;
        };
        let (upstream, root) = (server.upstream.clone(), server.root.clone());
        Some(Entrance::new(self.dependency, proxy, upstream, root))
    }

    fn stand_in(&self) -> Option<Arc<dyn Responder>> {
        if let Backend::MockServer(_, stand_in) = &self.backend { stand_in() } else { None }
    }

    /// Opens a connection for a TCP dependency.
    pub(super) async fn connect(
        &self,
        recorder: &Recorder,
    ) -> Result<tokio::net::TcpStream, NoResponse> {
        let upstream = self.address().expect("a TCP dependency has an upstream");
        network::dial(recorder, upstream).await.map_err(network::unreachable)
    }

    pub(super) async fn send(
        &self,
        recorder: &Arc<Recorder>,
        pool: &UpstreamPool,
        attempt: AttemptId,
        mut request: Box<Request<RequestBody>>,
        on_sent: OnSent<'_>,
    ) -> Result<(Response<BackendBody>, Origin), NoResponse> {
        let is_ours = !self.is_real();
        if is_ours {
            // wiremock is hyper too, and takes a target only escaped.
            request.extensions_mut().remove::<RawTarget>();
        }
        let stand_in = self.stand_in();
        let is_in_process = self.address().is_none() && is_ours || stand_in.is_some();
        if is_in_process && pool.is_first_use() && !recorder.clock.is_paused() {
            recorder.clock.sleep(TIME_TO_CONNECT).await;
        }
        let mut response = match &self.backend {
            Backend::Upstream(server) | Backend::MockServer(server, _) => match stand_in {
                Some(responder) => {
                    Box::pin(call_in_process(&*responder, *request, on_sent)).await?
                }
                None => server.send(recorder, pool, request, on_sent).await?,
            },
            Backend::InProcess(responder) => {
                Box::pin(call_in_process(&**responder, *request, on_sent)).await?
            }
            Backend::Replay(replay) => {
                let request = Box::pin(gather(*request, on_sent)).await?;
                let answer = replay::answer(replay, recorder, attempt, &request);
                return Ok((replay::response(answer), Origin::Upstream));
            }
            Backend::AnyHost(hosts) => {
                let server = hosts.server_for(&request)?;
                Box::pin(server.send(recorder, pool, request, on_sent)).await?
            }
        };
        let origin = match is_ours.then(|| take_mock_mark(response.headers_mut())).flatten() {
            Some(MockMark::DefaultAnswer) => Origin::DefaultAnswer,
            Some(MockMark::Unmatched) => Origin::Unmatched,
            None => Origin::Upstream,
        };
        Ok((response, origin))
    }
}

async fn call_in_process(
    responder: &dyn Responder,
    request: Request<RequestBody>,
    on_sent: OnSent<'_>,
) -> Result<Response<BackendBody>, NoResponse> {
    let mut request = gather(request, on_sent).await?;
    // A route must match here as it does on a server, which sees only an intercepted client's `Host`.
    headers::strip_all_but_an_upgrade(request.headers_mut());
    if request.extensions().get::<Intercepted>().is_none() {
        request.headers_mut().remove(http::header::HOST);
    }
    let response = responder.respond(&request);
    let mut response = response.expect("a route's responder answers every request");
    headers::strip_hop_by_hop(response.headers_mut());
    Ok(response.map(whole))
}

pub(super) fn whole<E>(body: Bytes) -> UnsyncBoxBody<Bytes, E> {
    Full::new(body).map_err(|never| match never {}).boxed_unsync()
}

/// The whole request, for a back end in this process.
async fn gather(
    request: Request<RequestBody>,
    on_sent: OnSent<'_>,
) -> Result<Request<Bytes>, NoResponse> {
    let (head, body) = request.into_parts();
    on_sent();
    let body = body.collect().await.map_err(|error| network::no_response(&error))?.to_bytes();
    // As with a server, requests that were sent together overlap in the log, and a fault can cut
    // the connection before the next one of a pipeline is read.
    for _ in 0..QUIET_TURNS {
        tokio::task::yield_now().await;
    }
    Ok(Request::from_parts(head, body))
}
