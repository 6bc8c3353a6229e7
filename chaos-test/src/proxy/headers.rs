//! The few changes that a head needs on its way through. Everything else passes as it came.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, CONNECTION, HOST, TE, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, Version, request};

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

/// Readdresses a request to the upstream. Its path and query keep their exact escaping.
pub(super) fn readdress(head: &mut request::Parts, upstream: &Upstream) {
    strip_hop_by_hop(&mut head.headers);
    head.version = Version::HTTP_11;
    // An absolute URL loses its host here, so that the proxy reaches nothing but its upstream.
    if let Some(target) = head.uri.path_and_query().filter(|target| target.path().starts_with('/'))
        && (head.uri.authority().is_some() || !upstream.base_path.is_empty())
        && let Ok(uri) = Uri::try_from(format!("{}{target}", upstream.base_path))
    {
        head.uri = uri;
    }
    if let Ok(host) = HeaderValue::try_from(upstream.authority()) {
        head.headers.insert(HOST, host);
    }
    if let Some(credentials) = &upstream.credentials
        && let Ok(basic) = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(credentials)))
    {
        head.headers.entry(AUTHORIZATION).or_insert(basic);
    }
}
