//! The few changes that a head needs on its way through. Everything else passes as it came.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, CONNECTION, COOKIE, HOST, TE, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version};

use super::RawTarget;
use crate::plan::Upstream;
use crate::proxy::entrance::Root;

// The same limits hold towards the client and towards the upstream.
pub(in crate::proxy) const MOST_HEADERS: usize = 256;
pub(in crate::proxy) const LARGEST_HTTP2_HEAD: u32 = 1024 * 1024;
/// Far above a stream's window, so that streams which a fault holds do not stall the others.
pub(in crate::proxy) const HTTP2_CONNECTION_WINDOW: u32 = 64 * 1024 * 1024;

/// Drops what describes only the connection that a message came on.
///
/// `Transfer-Encoding` stays: hyper chunks the body anew, and other codings are not undone.
pub(super) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let (mut named, mut wants_trailers) = (Vec::<HeaderName>::new(), false);
    for (name, value) in &*headers {
        let text = || value.to_str().unwrap_or_default();
        if name == CONNECTION && value != "keep-alive" {
            named.extend(text().split(',').flat_map(|name| name.trim().parse()));
        }
        wants_trailers |= name == TE && text().contains("trailers");
    }
    for name in named {
        headers.remove(name);
    }
    let is_of_the_hop = |name: &&HeaderName| {
        matches!(name.as_str(), "connection" | "te" | "upgrade" | "keep-alive" | "proxy-connection")
    };
    while let Some(name) = headers.keys().find(is_of_the_hop).cloned() {
        headers.remove(name);
    }
    if wants_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
}

/// Strips as [`strip_hop_by_hop`] does, but keeps an upgrade.
///
/// An offer of `h2c` is declined, or the requests that follow would be hidden in a tunnel.
pub(super) fn strip_all_but_an_upgrade(headers: &mut HeaderMap) {
    let protocol = headers.get(UPGRADE).filter(|protocol| *protocol != "h2c").cloned();
    strip_hop_by_hop(headers);
    let Some(protocol) = protocol else { return };
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
}

/// The name by which the client has addressed the proxy.
pub(in crate::proxy) fn client_host<B>(request: &Request<B>) -> Option<HeaderValue> {
    let in_uri = || request.uri().authority()?.as_str().try_into().ok();
    request.headers().get(HOST).cloned().or_else(in_uri)
}

/// Puts the upstream's name where the protocol that it speaks has it.
///
/// Any other host is lost here, so that the proxy reaches nothing but its upstream.
pub(super) fn address<B>(
    request: &mut Request<B>,
    upstream: &Upstream,
    host: Option<&HeaderValue>,
    http2: bool,
) {
    let from_http2 = request.version() == Version::HTTP_2;
    if let Some(target) = request.uri().path_and_query().cloned() {
        let absolute = host.filter(|_| http2).and_then(|host| {
            let origin = Uri::builder().scheme(upstream.scheme.name());
            origin.authority(host.as_bytes()).path_and_query(target.clone()).build().ok()
        });
        *request.uri_mut() = absolute.unwrap_or_else(|| target.into());
    }
    *request.version_mut() = if http2 { Version::HTTP_2 } else { Version::HTTP_11 };
    let headers = request.headers_mut();
    if http2 {
        headers.remove(HOST);
    } else if let Some(host) = host {
        headers.insert(HOST, host.clone());
    }
    // Only HTTP/2 may split the cookie header.
    if from_http2 && !http2 && headers.contains_key(COOKIE) {
        let crumbs: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        if let Ok(whole) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..])) {
            headers.insert(COOKIE, whole);
        }
    }
}

/// Gives a request the upstream's base path and credentials. Its path and query keep their exact
/// escaping.
pub(super) fn rebase<B>(request: &mut Request<B>, upstream: &Upstream, root: &Root) {
    let based = |target: &[u8]| [upstream.base_path.as_bytes(), root.below_base(target)].concat();
    if !upstream.base_path.is_empty()
        && let Some(target) = request.uri().path_and_query()
        && target.path().starts_with('/')
        && let Ok(uri) = Uri::try_from(based(target.as_str().as_bytes()))
    {
        *request.uri_mut() = uri;
        if let Some(RawTarget(raw)) = request.extensions_mut().get_mut()
            && raw.starts_with(b"/")
        {
            *raw = based(raw);
        }
    }
    if let Some(credentials) = &upstream.credentials
        && let Ok(basic) = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(credentials)))
    {
        request.headers_mut().entry(AUTHORIZATION).or_insert(basic);
    }
}
