//! Where each HTTP dependency's proxy listens, and how a URL names the server behind it.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use memchr::memmem::Finder;

use crate::lock::lock;
use crate::plan::{Scheme, Upstream};

#[derive(Clone)]
pub(super) struct Entrance {
    pub(super) dependency: usize,
    pub(super) proxy: SocketAddr,
    pub(super) upstream: Upstream,
    pub(super) root: Root,
    /// Finds what any URL of the upstream must hold. Every reply is searched with it.
    pub(super) sign: Finder<'static>,
}

/// How the proxy's `/` is spelt to an upstream with a base path: `/v1/`, or `/v1` if its last link
/// there had no slash. A server that redirects from one to the other would else do so for ever.
#[derive(Clone, Default)]
pub(super) struct Root(Arc<AtomicBool>);

impl Root {
    pub(super) fn set_bare(&self, is_bare: bool) {
        self.0.store(is_bare, Ordering::Relaxed);
    }

    /// What follows the base path, for a request with this path and query.
    pub(super) fn below_base<'a>(&self, target: &'a [u8]) -> &'a [u8] {
        match target {
            [b'/'] | [b'/', b'?', ..] if self.0.load(Ordering::Relaxed) => &target[1..],
            _ => target,
        }
    }
}

/// Those of one run, since one dependency may well link to another.
#[derive(Clone, Default)]
pub(super) struct Entrances(Arc<Mutex<Arc<[Entrance]>>>);

impl Entrances {
    pub(super) fn add(&self, entrance: Entrance) {
        let mut all = lock(&self.0);
        *all = all.iter().cloned().chain([entrance]).collect();
    }

    pub(super) fn all(&self) -> Arc<[Entrance]> {
        Arc::clone(&lock(&self.0))
    }
}

impl Entrance {
    pub(super) fn new(
        dependency: usize,
        proxy: SocketAddr,
        upstream: Upstream,
        root: Root,
    ) -> Self {
        // A local server has several names, and one port.
        let sign = match upstream.scheme.default_port() == Some(upstream.port) {
            true => upstream.host.clone(),
            false => format!(":{}", upstream.port),
        };
        Self { dependency, proxy, upstream, root, sign: Finder::new(&sign).into_owned() }
    }

    /// Whether a URL with this scheme and this `host:port` leads to the upstream.
    pub(super) fn is_behind(&self, scheme: Scheme, authority: &str) -> bool {
        let (host, port) = host_and_port(authority);
        let own = &self.upstream;
        scheme == own.scheme
            && port.or(scheme.default_port()) == Some(own.port)
            && (host.eq_ignore_ascii_case(&own.host) || is_local(host) && is_local(&own.host))
    }

    /// The proxy by the name that the client gave it, so that a link does not change its origin.
    pub(super) fn proxy_as<'a>(&self, client_host: &'a str) -> Option<&'a str> {
        let (host, port) = host_and_port(client_host);
        (is_local(host) && port == Some(self.proxy.port())).then_some(client_host)
    }
}

fn host_and_port(authority: &str) -> (&str, Option<u16>) {
    let with_port =
        authority.rsplit_once(':').and_then(|(host, it)| Some((host, it.parse().ok()?)));
    let (host, port) = with_port.map_or((authority, None), |(host, port)| (host, Some(port)));
    (host.trim_matches(['[', ']']), port)
}

/// The names that a server on this machine gives itself.
fn is_local(host: &str) -> bool {
    ["localhost", "127.0.0.1", "::1"].iter().any(|name| host.eq_ignore_ascii_case(name))
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified())
}
