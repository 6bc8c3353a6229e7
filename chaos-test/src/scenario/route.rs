//! A route of a `mock` dependency, as a wiremock mock.

use std::borrow::Cow;
use std::cell::OnceCell;

use bytes::Bytes;
use serde_json::Value;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::plan::{JsonBody, Match, Subject, Target};

#[derive(Clone)]
pub(super) struct Route {
    pub(super) target: Target,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Bytes,
}

impl Route {
    pub(super) fn mock(&self) -> Mock {
        let target = self.target.clone();
        let response = ResponseTemplate::new(self.status).set_body_bytes(self.body.to_vec());
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Mock::given(move |request: &Request| target.matches(&Received::of(request)) == Match::Yes)
            .respond_with(response.append_headers(headers))
    }
}

/// Lets a route match exactly as a rule's target does.
struct Received<'a> {
    request: &'a Request,
    path: Cow<'a, str>,
    json: OnceCell<Option<Value>>,
}

impl<'a> Received<'a> {
    fn of(request: &'a Request) -> Self {
        let path = percent_encoding::percent_decode_str(request.url.path()).decode_utf8_lossy();
        Self { request, path, json: OnceCell::new() }
    }

    fn parsed(&self) -> Option<&Value> {
        self.json.get_or_init(|| self.request.body_json().ok()).as_ref()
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
        self.request.method.as_str()
    }

    fn path(&self) -> &str {
        &self.path
    }

    fn has_header(&self, name: &str, value: &str) -> bool {
        self.request.headers.get_all(name).iter().any(|sent| sent == value)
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
