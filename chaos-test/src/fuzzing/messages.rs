//! Reads an input as a request and its response.
//!
//! ```text
//! POST /v1/messages?beta=true
//! content-type: application/json
//!
//! {"model":"m"}
//! ===
//! content-type: text/plain
//!
//! Hello.
//! ```

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};

/// None unless the first line is a method and a path.
pub(super) fn read(input: &[u8]) -> Option<(Request<Bytes>, Response<Bytes>)> {
    let (request, response) = split(input, "\n===");
    let (line, rest) = request.split_at(memchr::memchr(b'\n', request).unwrap_or(request.len()));
    let (method, target) = split(line, " ");
    let request = Request::builder().method(method).uri(target);
    let ((request_headers, body), (response_headers, reply)) = (message(rest), message(response));
    let (mut request, mut response) = (request.body(body).ok()?, Response::new(reply));
    (*request.headers_mut(), *response.headers_mut()) = (request_headers, response_headers);
    target.starts_with(b"/").then_some((request, response))
}

/// A line of the head that is no header is skipped.
fn message(bytes: &[u8]) -> (HeaderMap, Bytes) {
    let (head, body) = split(bytes, "\n\n");
    let header = |line| {
        let (name, value) = split(line, ": ");
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value).ok())
    };
    (head.split(|byte| *byte == b'\n').filter_map(header).collect(), Bytes::copy_from_slice(body))
}

fn split<'a>(bytes: &'a [u8], separator: &str) -> (&'a [u8], &'a [u8]) {
    match memchr::memmem::find(bytes, separator.as_bytes()) {
        Some(at) => (&bytes[..at], &bytes[at + separator.len()..]),
        None => (bytes, &[]),
    }
}
