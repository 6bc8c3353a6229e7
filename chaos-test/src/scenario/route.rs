//! A route of a `mock` dependency: a fixed response to the requests that match a target.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;

use crate::mock::Handler;
use crate::plan::{JsonBody, Match, Subject, Target};
use crate::protocol::responder::Responder;
use crate::protocol::response;

#[derive(Clone)]
pub(super) struct Route {
    pub(super) target: Target,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Bytes,
}

impl Route {
    pub(super) fn mock(&self) -> Handler {
        Handler::Responder(Arc::new(self.clone()))
    }
}

impl Responder for Route {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        (self.target.matches(&Received { request, path, json: OnceCell::new() }) == Match::Yes)
            .then(|| response::new(self.status, headers, self.body.clone()))
    }
}

/// Lets a route match exactly as a rule's target does.
struct Received<'a> {
    request: &'a Request<Bytes>,
    path: Cow<'a, str>,
    json: OnceCell<Option<Value>>,
}

impl Received<'_> {
    fn parsed(&self) -> Option<&Value> {
        self.json.get_or_init(|| serde_json::from_slice(self.request.body()).ok()).as_ref()
    }
}

impl Subject for Received<'_> {
    fn call_name(&self) -> Option<&str> {
        None
    }

    fn dependency(&self) -> &str {
        ""
    }

    fn method(&self) -> &str {
        self.request.method().as_str()
    }

    fn path(&self) -> &str {
        &self.path
    }

    fn has_header(&self, name: &str, value: &str) -> bool {
        self.request.headers().get_all(name).iter().any(|sent| sent == value)
    }

    fn json(&self) -> JsonBody<'_> {
        self.parsed().map_or(JsonBody::NotJson, JsonBody::Parsed)
    }

    fn calls_tool(&self, name: &str) -> Match {
        let calls = |body: &Value| body["method"] == "tools/call" && body["params"]["name"] == name;
        Match::of(self.parsed().is_some_and(calls))
    }

    fn fingerprint_starts_with(&self, _: &str) -> bool {
        false
    }
}
