use std::sync::Arc;

use super::Recorder;
use super::backend::Route;
use super::connections::OpenConnections;
use super::entrance::Entrances;

/// What the connections to one port share.
pub(super) struct ProxyContext {
    pub(super) recorder: Arc<Recorder>,
    pub(super) connections: Arc<OpenConnections>,
    pub(super) entrances: Entrances,
    /// The dependency whose port this is. Connection faults go by it.
    pub(super) route: Arc<Route>,
}

impl ProxyContext {
    /// The dependency that a request belongs to. Nothing else may assume that it is the port's.
    pub(super) fn route_of(&self, _request: &http::request::Parts) -> Arc<Route> {
        Arc::clone(&self.route)
    }
}
