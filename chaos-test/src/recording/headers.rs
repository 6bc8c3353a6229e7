//! Which headers a recording keeps.

use http::{HeaderMap, HeaderName, HeaderValue};

use super::Headers;

/// These choose what a request does, so it is matched by them. No other request header is stored,
/// but for the type of its body.
pub(super) const MATCHED: [&str; 9] = [
    "content-range",
    "last-event-id",
    "range",
    "soapaction",
    "x-acs-action",
    "x-amz-target",
    "x-http-method-override",
    "x-ms-range",
    "x-tc-action",
];

/// These describe one transfer, and would be untrue in a replay.
const OF_THE_TRANSFER: [&str; 8] = [
    "alt-svc",
    "connection",
    "content-encoding",
    "content-length",
    "keep-alive",
    "strict-transport-security",
    "transfer-encoding",
    "upgrade",
];
/// A header with one of these in its name differs each time, and would make noise in a review.
const VOLATILE: [&str; 14] = [
    "cf-",
    "correlation",
    "latency",
    "organization",
    "processing",
    "ratelimit",
    "request-id",
    "requestid",
    "response-time",
    "service-time",
    "timing",
    "trace",
    "x-amz-id",
    "x-cache",
];

pub(super) fn all(headers: &HeaderMap) -> Headers {
    collect(
        headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))),
    )
}

pub(super) fn collect<'a>(pairs: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> Headers {
    let mut headers = Headers::new();
    for (name, value) in pairs {
        let value = value.as_ref();
        let add = |known: &mut String| *known += &format!("\n{value}");
        headers
            .entry(name.to_ascii_lowercase())
            .and_modify(add)
            .or_insert_with(|| value.to_owned());
    }
    headers
}

pub(super) fn is_kept_of_a_request(name: &str) -> bool {
    name == "content-type" || MATCHED.contains(&name)
}

pub(super) fn is_kept_of_a_response(name: &str, method: &str) -> bool {
    is_replayed(name, method)
        && !["age", "date", "expires", "nel", "report-to", "server", "via"].contains(&name)
        && !VOLATILE.iter().any(|part| name.contains(part))
}

/// The answer to a HEAD has no body from which to tell its length.
pub(super) fn is_replayed(name: &str, method: &str) -> bool {
    !OF_THE_TRANSFER.contains(&name) || name == "content-length" && method == "HEAD"
}

/// What HTTP does not allow is left out.
pub(super) fn to_map<'a>(
    headers: impl IntoIterator<Item = (&'a String, impl AsRef<str>)>,
) -> HeaderMap {
    let mut map = HeaderMap::new();
    for (name, values) in headers {
        for value in values.as_ref().split('\n') {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                _ = map.try_append(name, value);
            }
        }
    }
    map
}

pub(super) fn is_an_event_stream(headers: &Headers) -> bool {
    let media_type = headers.get("content-type").map(|it| it.to_ascii_lowercase());
    media_type.is_some_and(|it| it.starts_with(crate::protocol::sse::MEDIA_TYPE))
}
