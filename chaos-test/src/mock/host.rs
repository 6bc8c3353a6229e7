//! One dependency's mocks, for a workload that can ask for their wiremock server.
//!
//! A server costs a thread, and a connection for each of the client's. So responders are called in
//! this process until the test asks for it. It is then started, and sent the requests so far, since
//! the test may want to read them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use http::{Request, Response};
use socket2::SockRef;

use super::Handlers;
use super::server::Server;
use crate::lock::lock;
use crate::protocol::responder::{Responder, StandIn};

/// Each request to a model holds all the turns before it, so no more than this is kept of them.
const MOST_KEPT: usize = 64 * 1024 * 1024;

pub(crate) struct MockHost {
    address: SocketAddr,
    server: OnceLock<io::Result<Server>>,
    standby: Arc<Standby>,
}

/// Empty once the server has been started.
#[derive(Default)]
struct Standby(Mutex<Option<Unstarted>>);

struct Unstarted {
    listener: TcpListener,
    handlers: Handlers,
    /// Answers as the server would, and from the same state.
    responder: Arc<dyn Responder>,
    requests: Vec<Request<Bytes>>,
    /// How many more bytes of bodies may be kept.
    room: usize,
}

impl MockHost {
    pub(crate) fn new(handlers: Handlers) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // Accepted sockets inherit TCP_NODELAY. A burst of connections needs the longer backlog.
        SockRef::from(&listener).set_tcp_nodelay(true)?;
        SockRef::from(&listener).listen(4096)?;
        let address = listener.local_addr()?;
        let Some(responder) = handlers.in_process() else {
            let server = Ok(Server::start(listener, handlers, &[])?).into();
            return Ok(Self { address, server, standby: Arc::default() });
        };
        let room = if handlers.models.is_empty() { usize::MAX } else { MOST_KEPT };
        let unstarted = Unstarted { listener, handlers, responder, requests: Vec::new(), room };
        let standby = Arc::new(Standby(Mutex::new(Some(unstarted))));
        Ok(Self { address, server: OnceLock::new(), standby })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// The server, for the test's own use. From now on it gets every request.
    pub(crate) fn share(&self) -> Result<&wiremock::MockServer, &io::Error> {
        let start = || {
            // The lock is held throughout, so that no request reaches a server with no mocks yet.
            let mut standby = lock(&self.standby.0);
            let Unstarted { listener, handlers, requests, .. } =
                standby.take().expect("a server is started once");
            Server::start(listener, handlers, &requests)
        };
        self.server.get_or_init(start).as_ref().map(Server::wiremock)
    }

    /// Answers in the server's place until that is started.
    pub(crate) fn stand_in(&self) -> StandIn {
        let standby = Arc::clone(&self.standby);
        Box::new(move || lock(&standby.0).is_some().then(|| Arc::clone(&standby) as _))
    }

    /// One line for each `.expect(n)` that was not met.
    pub(crate) fn unmet_expectations(&self) -> Vec<String> {
        match self.server.get() {
            Some(Ok(server)) => server.unmet_expectations(),
            _ => Vec::new(),
        }
    }
}

impl Responder for Standby {
    /// None if the server has been started since the request began.
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let mut standby = lock(&self.0);
        let Unstarted { responder, requests, room, .. } = standby.as_mut()?;
        if *room > 0 {
            *room = room.saturating_sub(request.body().len());
            requests.push(request.clone());
        }
        responder.respond(request)
    }
}
