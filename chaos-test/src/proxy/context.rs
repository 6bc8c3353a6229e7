//! Which dependency a connection, and each request on it, is for.

use std::sync::Arc;

use http::{Method, Request};

use super::Recorder;
use super::backend::Route;
use super::connections::OpenConnections;
use super::entrance::Entrances;
use super::hosts::{Hosts, origin_of};
use crate::plan::Intercepted;

/// What the requests on a connection share with those on others like it.
#[derive(Clone)]
pub(super) struct ProxyContext {
    pub(super) recorder: Arc<Recorder>,
    pub(super) connections: Arc<OpenConnections>,
    pub(super) entrances: Entrances,
    /// The dependency that the connection was made for. Connection faults go by it.
    pub(super) route: Arc<Route>,
    pub(super) way: Way,
}

/// How a connection came to its dependency.
#[derive(Clone)]
pub(super) enum Way {
    OwnPort,
    /// By a CONNECT to the forward proxy.
    Tunnel(Intercepted),
    /// By the forward proxy, to which each request gives a whole URL of any host.
    Forward(Arc<Hosts>),
}

impl ProxyContext {
    /// The dependency that a request belongs to. None if it is refused, which is logged.
    pub(super) fn route_of<B>(&self, request: &mut Request<B>) -> Option<Arc<Route>> {
        let (route, intercepted) = match &self.way {
            // The client takes this port for a forward proxy. Only a real server could be one.
            Way::OwnPort if request.method() == Method::CONNECT && !self.route.is_real() => {
                self.recorder.lock().note_unexpected_host(origin_of(request.uri())?.authority());
                return None;
            }
            Way::OwnPort => return Some(Arc::clone(&self.route)),
            Way::Tunnel(intercepted) => (Arc::clone(&self.route), Some(intercepted.clone())),
            Way::Forward(hosts) => hosts.find(&self.recorder, origin_of(request.uri())?)?,
        };
        if let Some(intercepted) = intercepted {
            request.extensions_mut().insert(intercepted);
        }
        Some(route)
    }
}
