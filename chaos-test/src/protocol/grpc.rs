//! What gRPC looks like on HTTP/2.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response};

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
pub(crate) const RESOURCE_EXHAUSTED: i32 = 8;
pub(crate) const UNAVAILABLE: i32 = 14;
/// The code that a status which cannot be read stands for.
const UNKNOWN: i32 = 2;
/// A flag for compression, then the length.
const PREFIX: usize = 5;

/// gRPC-Web does not count: it keeps its status in the body.
pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    matches!(content_type.strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]))
}

/// The size of a body's first message with its prefix, once the prefix has come.
pub(crate) fn first_message_size(body: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *body.first_chunk::<PREFIX>()?;
    Some(PREFIX.saturating_add(u32::from_be_bytes(length) as usize))
}

/// The status in a call's trailers, or in the head of a reply that has nothing else.
pub(crate) fn status(fields: &HeaderMap) -> Option<i32> {
    let code = fields.get(STATUS)?.to_str().ok().and_then(|code| code.parse().ok());
    Some(code.unwrap_or(UNKNOWN))
}

/// How long the server asks the client to wait before a retry.
pub(crate) fn pushback(fields: &HeaderMap) -> Option<Duration> {
    fields.get(PUSHBACK)?.to_str().ok()?.parse().ok().map(Duration::from_millis)
}

/// A reply that fails a call at once. A negative pushback forbids a retry.
pub(crate) fn failure(code: i32, pushback_ms: Option<i64>) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    response.headers_mut().extend([
        (CONTENT_TYPE, HeaderValue::from_static("application/grpc")),
        (STATUS, code.into()),
        (MESSAGE, HeaderValue::from_static("injected by chaos-test")),
    ]);
    response.headers_mut().extend(pushback_ms.map(|ms| (PUSHBACK, HeaderValue::from(ms))));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: HeaderName, value: &'static str) -> HeaderMap {
        HeaderMap::from_iter([(name, HeaderValue::from_static(value))])
    }

    #[test]
    fn grpc_web_is_not_grpc() {
        let types = ["application/grpc", "application/grpc+proto", "application/grpc-web", ""];
        assert_eq!(
            types.map(|name| is_grpc(&with(CONTENT_TYPE, name))),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_status_that_cannot_be_read_is_no_success() {
        assert_eq!(["0", "14", "ok"].map(|code| status(&with(STATUS, code))), [0, 14, 2].map(Some));
        assert_eq!(status(&HeaderMap::new()), None);
    }

    #[test]
    fn the_first_message_is_measured_by_its_prefix() {
        assert_eq!(first_message_size(&[0, 0, 0, 1]), None);
        assert_eq!(first_message_size(&[1, 0, 0, 1, 2]), Some(263));
    }
}
