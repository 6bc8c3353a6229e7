use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::exchange::exchange;
use super::listener::Port;
use super::socket::{Socket, Wire};
use super::upstream::Forwarder;
use crate::log::Arrival;

const MOST_HEADERS: usize = 1000;

/// One client's connection to an HTTP dependency.
pub(super) struct Connection {
    pub(super) port: Arc<Port>,
    pub(super) wire: Arc<Wire>,
    pub(super) forwarder: Forwarder,
    accepted: u64,
    used: AtomicBool,
}

impl Connection {
    fn arrival(&self) -> Arrival {
        let first = !self.used.swap(true, Ordering::Relaxed);
        Arrival {
            began: self.port.recorder.now(),
            connected: first.then_some(self.accepted),
            peers: self.peers(),
        }
    }

    pub(super) fn peers(&self) -> usize {
        self.port.open_connections.load(Ordering::Relaxed)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.port.open_connections.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Counts the connection at once, and gives the work of serving it.
pub(super) fn serve(port: &Arc<Port>, stream: TcpStream) -> impl Future<Output = ()> + use<> {
    port.open_connections.fetch_add(1, Ordering::Relaxed);
    let wire = Arc::new(Wire::default());
    let socket = Socket::new(stream, Arc::clone(&wire), Arc::clone(&port.recorder));
    let connection = Arc::new(Connection {
        port: Arc::clone(port),
        wire: Arc::clone(&wire),
        forwarder: Forwarder::default(),
        accepted: port.recorder.now().tick,
        used: AtomicBool::new(false),
    });
    async move {
        let service =
            service_fn(|request| exchange(Arc::clone(&connection), connection.arrival(), request));
        let serving = http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .max_headers(MOST_HEADERS)
            .serve_connection(TokioIo::new(socket), service);
        // A client's malformed request is answered by hyper, and its hang-up logged by the ticket.
        tokio::select! { biased; _ = serving => {} () = wire.was_cut() => {} }
    }
}
