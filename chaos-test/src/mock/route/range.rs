//! Answers a `Range` request from a whole response, as RFC 9110 describes.

use std::ops::Range;

use bytes::Bytes;
use http::header::{ACCEPT_RANGES, CONTENT_RANGE, ETAG, IF_RANGE, LAST_MODIFIED};
use http::{HeaderMap, Method, Request, Response, StatusCode};

use crate::mock::request::header;
use crate::protocol::response;

/// A header that is not one valid range of bytes is ignored, as a server may do.
pub(super) fn serve(request: &Request<Bytes>, mut whole: Response<Bytes>) -> Response<Bytes> {
    let length = whole.body().len();
    let is_declined = whole.headers().get(ACCEPT_RANGES).is_some_and(|units| units != "bytes");
    let applies = request.method() == Method::GET
        && !is_declined
        && is_unchanged(request.headers(), whole.headers());
    let asked = header(request, "range").filter(|_| applies);
    let Some(range) = asked.and_then(|header| selected(header, length)) else { return whole };
    if range.is_empty() {
        return response::new(416, [("content-range", &*format!("bytes */{length}"))], "");
    }
    let stated = format!("bytes {}-{}/{length}", range.start, range.end - 1);
    whole.headers_mut().insert(CONTENT_RANGE, stated.try_into().expect("it is ASCII"));
    *whole.status_mut() = StatusCode::PARTIAL_CONTENT;
    whole.map(|body| body.slice(range))
}

/// Whether any `If-Range` names this version of the body. A weak tag names none.
fn is_unchanged(request: &HeaderMap, response: &HeaderMap) -> bool {
    request.get(IF_RANGE).is_none_or(|version| {
        !version.as_bytes().starts_with(b"W/")
            && [ETAG, LAST_MODIFIED].iter().any(|name| response.get(name) == Some(version))
    })
}

/// The bytes that the header selects, which are none if it cannot be satisfied.
fn selected(header: &str, length: usize) -> Option<Range<usize>> {
    let (unit, range) = header.split_once('=')?;
    if !unit.eq_ignore_ascii_case("bytes") {
        return None;
    }
    match range.trim().split_once('-')? {
        // No 206 can describe the end of an empty body.
        ("", _) if length == 0 => None,
        ("", count) => Some(length.saturating_sub(position(count)?)..length),
        (first, "") => Some(position(first)?..length),
        (first, last) => {
            let (first, last) = (position(first)?, position(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(length))
        }
    }
}

/// A number may have any count of digits.
fn position(digits: &str) -> Option<usize> {
    let is_a_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    is_a_number.then(|| digits.parse().unwrap_or(usize::MAX))
}
