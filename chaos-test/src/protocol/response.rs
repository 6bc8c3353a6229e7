//! Builds whole HTTP responses.

use bytes::Bytes;
use http::Response;
use serde_json::Value;

use super::sse;

/// Panics on an invalid status or header, so those that a user gives must have been validated.
pub(crate) fn new<'a>(
    status: u16,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    body: impl Into<Bytes>,
) -> Response<Bytes> {
    let mut head = Response::builder().status(status);
    for (name, value) in headers {
        head = head.header(name, value);
    }
    head.body(body.into()).expect("the status and the headers are valid")
}

pub(crate) fn json<'a>(
    status: u16,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    body: &Value,
) -> Response<Bytes> {
    new(status, headers.into_iter().chain([("content-type", "application/json")]), body.to_string())
}

pub(crate) fn event_stream(events: String) -> Response<Bytes> {
    new(200, [("cache-control", "no-cache"), ("content-type", sse::MEDIA_TYPE)], events)
}
