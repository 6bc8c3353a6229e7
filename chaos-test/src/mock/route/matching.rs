//! Shows a target the request that a route has received.

use std::borrow::Cow;
use std::cell::OnceCell;

use bytes::Bytes;
use http::Request;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::mock::request::decoded_body;
use crate::plan::{JsonBody, Match, Subject, Target};

pub(super) fn matches(target: &Target, request: &Request<Bytes>) -> bool {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    target.matches(&Received { request, path, json: OnceCell::new() }).is_yes()
}

struct Received<'a> {
    request: &'a Request<Bytes>,
    path: Cow<'a, str>,
    /// Parsed only if the target asks for it.
    json: OnceCell<Option<Value>>,
}

impl Received<'_> {
    fn parsed(&self) -> Option<&Value> {
        let parse = || serde_json::from_slice(&decoded_body(self.request).ok()?).ok();
        self.json.get_or_init(parse).as_ref()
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

    fn query(&self) -> &str {
        self.request.uri().query().unwrap_or_default()
    }

    fn has_header(&self, name: &str, value: &str) -> bool {
        self.request.headers().get_all(name).iter().any(|sent| sent == value)
    }

    fn json(&self) -> JsonBody<'_> {
        self.parsed().map_or(JsonBody::NotJson, JsonBody::Parsed)
    }

    fn calls_tool(&self, name: &str) -> Match {
        let is_its_call = |it: &Value| it["method"] == "tools/call" && it["params"]["name"] == name;
        Match::of(self.parsed().is_some_and(is_its_call))
    }

    fn fingerprint_starts_with(&self, _: &str) -> bool {
        false
    }
}
