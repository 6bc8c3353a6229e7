//! One client's connection to an HTTP dependency, in HTTP/1 or in HTTP/2 with prior knowledge.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::client::Client;
use super::detour::{Ends, supervise};
use super::exchange::exchange;
use super::listener::{Peer, Port, Spawner};
use super::socket::{Pass, Socket, Wire};
use super::tunnel::Tunnel;
use super::upstream::Forwarder;
use super::{frames, lock};
use crate::log::Arrival;

pub(super) const MOST_HEADERS: usize = 256;
pub(super) const LARGEST_HTTP2_HEAD: u32 = 1024 * 1024;
/// Far above a stream's window, so that streams which a fault holds do not stall the others.
pub(super) const HTTP2_CONNECTION_WINDOW: u32 = 64 * 1024 * 1024;

pub(super) struct Connection {
    pub(super) port: Arc<Port>,
    pub(super) wire: Arc<Wire>,
    pub(super) forwarder: Forwarder,
    /// What the connection becomes after an upgrade.
    pub(super) tunnel: Mutex<Option<Tunnel>>,
    accepted: u64,
    used: AtomicBool,
    _peer: Peer,
}

impl Connection {
    fn receive(&self) -> (Pass, Arrival) {
        let pass = Pass::new(&self.wire, &self.port);
        let connected = (!self.used.swap(true, Ordering::Relaxed)).then_some(self.accepted);
        let arrival = Arrival { began: pass.began, connected, peers: self.port.peers() };
        (pass, arrival)
    }
}

/// Counts the connection at once, and gives the work of serving it.
pub(super) fn serve(port: &Arc<Port>, stream: TcpStream) -> impl Future<Output = ()> + use<> {
    let recorder = Arc::clone(&port.recorder);
    let wire = Wire::new(&recorder);
    let client = Client::new(stream, &recorder, Some(Arc::clone(&wire)));
    let (enrolment, changes) = recorder.enrol(port.route.dependency, None, client.probe());
    let (socket, pipe) = Socket::new(client.clone(), &wire);
    let connection = Arc::new(Connection {
        port: Arc::clone(port),
        wire: Arc::clone(&wire),
        forwarder: Forwarder::default(),
        tunnel: Mutex::default(),
        accepted: recorder.now().tick,
        used: AtomicBool::new(false),
        _peer: port.count_peer(),
    });
    let ends = Ends { client, pipe, changes, enrolment };
    let serving = Box::pin(speak(connection, socket));
    async move { supervise(&recorder, &wire, ends, serving).await }
}

/// A client's malformed request is answered by hyper, and its hang-up logged by the ticket.
async fn speak(connection: Arc<Connection>, mut socket: Socket) {
    let Ok(is_http2) = socket.opens_with_http2().await else { return };
    let service = service_fn(|request| {
        let (pass, arrival) = connection.receive();
        exchange(Arc::clone(&connection), pass, arrival, request)
    });
    let wire = &connection.wire;
    if is_http2 {
        let serving = http2::Builder::new(Spawner(Arc::clone(&connection.port.recorder)))
            .auto_date_header(false)
            .max_concurrent_streams(None)
            .max_pending_accept_reset_streams(usize::MAX)
            .max_header_list_size(LARGEST_HTTP2_HEAD)
            .initial_connection_window_size(HTTP2_CONNECTION_WINDOW)
            .serve_connection(TokioIo::new(&mut socket), service);
        tokio::select! { biased; _ = Box::pin(serving) => {} () = wire.was_hung_up() => {} }
        if let Some(last_stream) = wire.go_away_after() {
            _ = socket.write_all(&frames::go_away(last_stream)).await;
        }
        return;
    }
    let serving = http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_headers(MOST_HEADERS)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades();
    tokio::select! { biased; _ = Box::pin(serving) => {} () = wire.was_hung_up() => {} }
    let tunnel = lock(&connection.tunnel).take();
    if let Some(tunnel) = tunnel {
        Box::pin(tunnel.carry(wire)).await;
    }
}
