//! Which dependency a URL leads to, for a client that sends everything to the forward proxy.

use std::net::SocketAddr;
use std::sync::Arc;

use http::Uri;

use super::Recorder;
use super::backend::Route;
use crate::plan::{Intercepted, Upstream};

/// Each HTTP dependency's route, with the address of its own proxy.
#[derive(Clone, Default)]
pub(super) struct Hosts(pub(super) Vec<(SocketAddr, Arc<Route>)>);

impl Hosts {
    /// None for a host that nothing names, which is logged.
    pub(super) fn find(
        &self,
        recorder: &Recorder,
        origin: Upstream,
    ) -> Option<(Arc<Route>, Option<Intercepted>)> {
        // Not every client can read a port in `NO_PROXY`.
        let is_own = |own: &SocketAddr| own.port() == origin.port && origin.host == "127.0.0.1";
        if let Some((_, route)) = self.0.iter().find(|(own, _)| is_own(own)) {
            return Some((Arc::clone(route), None));
        }
        let named = self.0.iter().filter_map(|(_, route)| {
            let host = recorder.plan.dependencies[route.dependency].host.as_ref()?;
            Some((host.distance(&origin)?, route))
        });
        let nearest = named.min_by_key(|(distance, _)| *distance);
        if nearest.is_none() {
            recorder.lock().note_unexpected_host(origin.authority());
        }
        Some((Arc::clone(nearest?.1), Some(Intercepted(origin))))
    }
}

/// The server that a whole URL or a CONNECT names. The latter counts as https until it shows otherwise.
pub(super) fn origin_of(uri: &Uri) -> Option<Upstream> {
    let scheme = match uri.scheme_str() {
        Some("http" | "ws") => "http",
        _ => "https",
    };
    let origin = Upstream::parse(&format!("{scheme}://{}", uri.authority()?)).ok()?;
    Some(Upstream { credentials: None, ..origin })
}
