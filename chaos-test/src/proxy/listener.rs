use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::HeaderValue;

use super::door::Door;
use super::{Recorder, connection, tcp};
use crate::plan::{Reason, Scheme, Upstream};
use crate::tls::Tls;

/// Where one dependency's traffic goes.
pub(crate) struct Route {
    /// An index into the plan's dependencies.
    pub(crate) dependency: usize,
    pub(crate) upstream: Upstream,
    pub(crate) tls: Option<Tls>,
    /// The upstream is our own wiremock server.
    pub(crate) mocked: bool,
}

/// What the connections to one dependency share.
pub(super) struct Port {
    pub(super) recorder: Arc<Recorder>,
    pub(super) route: Route,
    /// The upstream's, as a `Host` header has it.
    pub(super) host: Option<HeaderValue>,
    peers: AtomicUsize,
}

/// Counts as one open connection or stream, until it is dropped.
pub(super) struct Peer(Arc<Port>);

impl Port {
    pub(super) fn count_peer(self: &Arc<Self>) -> Peer {
        self.peers.fetch_add(1, Ordering::Relaxed);
        Peer(Arc::clone(self))
    }

    pub(super) fn peers(&self) -> usize {
        self.peers.load(Ordering::Relaxed)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.peers.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Listens on a free loopback port, and serves it for as long as the current runtime lives.
pub(crate) fn listen(recorder: &Arc<Recorder>, route: Route) -> io::Result<SocketAddr> {
    let door = Arc::new(Door::open()?);
    let address = door.address;
    recorder.add_door(route.dependency, &door);
    let (host, peers) = (route.upstream.authority().try_into().ok(), AtomicUsize::new(0));
    let port = Arc::new(Port { recorder: Arc::clone(recorder), route, host, peers });
    spawn(recorder, async move {
        loop {
            let socket = door.accept().await;
            match port.route.upstream.scheme {
                Scheme::Tcp => spawn(&port.recorder, tcp::serve(&port, socket)),
                _ => spawn(&port.recorder, connection::serve(&port, socket)),
            }
        }
    });
    Ok(address)
}

/// Runs hyper's tasks as [`spawn`] does.
#[derive(Clone)]
pub(super) struct Spawner(pub(super) Arc<Recorder>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        spawn(&self.0, task);
    }
}

/// Runs a task of the proxy. A panic in it fails the run, which could otherwise pass on a log with
/// a hole in it.
pub(super) fn spawn(recorder: &Arc<Recorder>, task: impl Future<Output = ()> + Send + 'static) {
    // One type of task is quicker to compile, and a box is cheaper to move than a large future.
    spawn_boxed(PanicWatch(Arc::clone(recorder)), Box::pin(task));
}

fn spawn_boxed(watch: PanicWatch, task: Pin<Box<dyn Future<Output = ()> + Send>>) {
    tokio::spawn(async move {
        let _watch = watch;
        task.await;
    });
}

struct PanicWatch(Arc<Recorder>);

impl Drop for PanicWatch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fail(
                Reason::InternalError,
                "the proxy, or a SameCall::by function, panicked".to_owned(),
            );
        }
    }
}
