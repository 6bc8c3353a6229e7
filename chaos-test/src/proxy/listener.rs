use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::tls::Tls;
use super::{Recorder, connection, link};
use crate::plan::{Reason, Upstream};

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
    pub(super) open_connections: AtomicUsize,
}

/// Listens on a free loopback port, and serves it on the current runtime until the log is frozen.
pub(crate) fn listen(recorder: &Arc<Recorder>, route: Route) -> io::Result<SocketAddr> {
    let listener = link::listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = listener.local_addr()?;
    let port = Arc::new(Port {
        recorder: Arc::clone(recorder),
        route,
        open_connections: AtomicUsize::new(0),
    });
    spawn(recorder, async move {
        loop {
            let socket = link::accept(&listener).await;
            spawn(&port.recorder, connection::serve(&port, socket));
        }
    });
    Ok(address)
}

/// Runs a task of the proxy until the log is frozen. A panic in it fails the run, which could
/// otherwise pass on a log with a hole in it.
pub(super) fn spawn(recorder: &Arc<Recorder>, task: impl Future<Output = ()> + Send + 'static) {
    let watch = PanicWatch(Arc::clone(recorder));
    tokio::spawn(async move {
        let watch = watch;
        tokio::select! { biased; () = task => {} () = watch.0.frozen() => {} }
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
