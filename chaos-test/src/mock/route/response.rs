//! One response of a route.

use std::fmt;

use bytes::Bytes;
use http::header::{ACCEPT_RANGES, CONTENT_RANGE, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde_json::Value;

use super::events::{self, MockEvent};
use super::range;
use crate::plan::Error;
use crate::plan::error::{require, response_header, within};
use crate::protocol::transform::media_type;
use crate::protocol::{response, sse};

/// What a [`MockRoute`](crate::MockRoute) answers: by default, 200 with no body.
///
/// ```
/// use chaos_test::prelude::*;
/// use chaos_test::{MockEvent, MockResponse};
///
/// let created = MockResponse::new().status(201).json(json!({ "id": 7 }));
/// let file = MockResponse::new().header("etag", "\"v1\"").body("abcdef");
/// let feed = MockResponse::new().sse([MockEvent::data("a").id("1"), MockEvent::data("b").id("2")]);
/// ```
#[derive(Clone)]
#[must_use]
pub struct MockResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    None,
    Whole { bytes: Bytes, content_type: &'static str },
    Events(Vec<MockEvent>),
}

impl MockResponse {
    pub(crate) const JSON: &str = "application/json";
    pub(crate) const TEXT: &str = "text/plain; charset=utf-8";
    pub(crate) const BINARY: &str = "application/octet-stream";

    /// 200, with no body.
    pub fn new() -> Self {
        Self { status: 200, headers: Vec::new(), body: Body::None }
    }

    /// Its status, from 200 to 599.
    pub fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// Adds a header. A `content-type` replaces the one that the body implies.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// A JSON body.
    pub fn json(self, body: impl Into<Value>) -> Self {
        self.typed_body(body.into().to_string().into(), Self::JSON)
    }

    /// A body of text or bytes. A GET may ask for a `Range` of it.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let content_type = if str::from_utf8(&body).is_ok() { Self::TEXT } else { Self::BINARY };
        self.typed_body(body.into(), content_type)
    }

    /// An event stream. A request with a `Last-Event-ID` gets the rest, or 204 if there is none.
    pub fn sse(mut self, events: impl IntoIterator<Item = impl Into<MockEvent>>) -> Self {
        self.body = Body::Events(events.into_iter().map(Into::into).collect());
        self
    }

    pub(crate) fn typed_body(mut self, bytes: Bytes, content_type: &'static str) -> Self {
        self.body = Body::Whole { bytes, content_type };
        self
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        within("status", self.status.into(), 200..=599)?;
        self.headers.iter().try_for_each(|(name, value)| response_header(name, value))?;
        let fits = matches!(self.body, Body::None) || !matches!(self.status, 204 | 304);
        require(fits, "status", "a response with this status has no body")?;
        if let Body::Events(events) = &self.body { events::validate(events) } else { Ok(()) }
    }

    pub(super) fn answer(&self, request: &Request<Bytes>) -> Response<Bytes> {
        match &self.body {
            Body::None => self.with_no_body(self.status),
            Body::Events(events) => {
                let last_id = request.headers().get("last-event-id").map(HeaderValue::as_bytes);
                match events::stream(events, last_id) {
                    Some(stream) => self.holding(stream.into(), sse::MEDIA_TYPE),
                    // This tells an `EventSource` to stop reconnecting.
                    None => self.with_no_body(204),
                }
            }
            Body::Whole { bytes, content_type } => {
                let mut whole = self.holding(bytes.clone(), content_type);
                if !can_be_served_in_part(request, &whole) {
                    return whole;
                }
                // A file server says so, and an API does not.
                if *content_type != Self::JSON {
                    let bytes = HeaderValue::from_static("bytes");
                    whole.headers_mut().entry(ACCEPT_RANGES).or_insert(bytes);
                }
                range::serve(request, whole)
            }
        }
    }

    fn with_no_body(&self, status: u16) -> Response<Bytes> {
        response::new(status, self.headers.iter().map(|(name, value)| (&**name, &**value)), "")
    }

    fn holding(&self, body: Bytes, content_type: &'static str) -> Response<Bytes> {
        let mut response = self.with_no_body(self.status).map(|_| body);
        let implied = HeaderValue::from_static(content_type);
        response.headers_mut().entry(CONTENT_TYPE).or_insert(implied);
        response
    }
}

fn can_be_served_in_part(request: &Request<Bytes>, whole: &Response<Bytes>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
        && whole.status() == StatusCode::OK
        && !whole.headers().contains_key(CONTENT_RANGE)
        && media_type(whole.headers()) != sse::MEDIA_TYPE
}

impl Default for MockResponse {
    fn default() -> Self {
        Self::new()
    }
}

/// Its headers and body may hold secrets.
impl fmt::Debug for MockResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MockResponse").field("status", &self.status).finish_non_exhaustive()
    }
}
