//! The few changes that a head needs on its way through. Everything else passes as it came.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, CONNECTION, COOKIE, HOST, TE, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version, request};

use crate::plan::Upstream;

/// Drops what describes only the connection that a message came on.
///
/// `Transfer-Encoding` stays: hyper chunks the body anew, and other codings are not undone.
pub(super) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<HeaderName> = listed
        .flat_map(|list| list.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    let wants_trailers = headers
        .get_all(TE)
        .iter()
        .any(|value| value.to_str().is_ok_and(|te| te.contains("trailers")));
    for name in named.iter().chain(&[CONNECTION, TE, UPGRADE]) {
        headers.remove(name);
    }
    headers.remove("keep-alive");
    headers.remove("proxy-connection");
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

/// Puts the upstream's name where the protocol that it speaks has it.
///
/// Any other host is lost here, so that the proxy reaches nothing but its upstream.
pub(super) fn address<B>(request: &mut Request<B>, upstream: &Upstream, http2: bool) {
    let (authority, from_http2) = (upstream.authority(), request.version() == Version::HTTP_2);
    if let Some(target) = request.uri().path_and_query().cloned() {
        let origin = Uri::builder().scheme(upstream.scheme.name()).authority(authority.as_str());
        let absolute = http2.then(|| origin.path_and_query(target.clone()).build().ok());
        *request.uri_mut() = absolute.flatten().unwrap_or_else(|| target.into());
    }
    *request.version_mut() = if http2 { Version::HTTP_2 } else { Version::HTTP_11 };
    let headers = request.headers_mut();
    if http2 {
        headers.remove(HOST);
    } else if let Ok(host) = HeaderValue::try_from(authority) {
        headers.insert(HOST, host);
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
pub(super) fn rebase(head: &mut request::Parts, upstream: &Upstream) {
    if let Some(target) = head.uri.path_and_query().filter(|target| target.path().starts_with('/'))
        && !upstream.base_path.is_empty()
        && let Ok(uri) = Uri::try_from(format!("{}{target}", upstream.base_path))
    {
        head.uri = uri;
    }
    if let Some(credentials) = &upstream.credentials
        && let Ok(basic) = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(credentials)))
    {
        head.headers.entry(AUTHORIZATION).or_insert(basic);
    }
}
