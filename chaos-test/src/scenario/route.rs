//! A route of a `mock` dependency: a fixed response to the requests that match a target.

use bytes::Bytes;
use http::{Request, Response};
use serde_json::Value;

use crate::log::{LoggedRequest, Method, RequestFacts};
use crate::plan::{JsonBody, Match, Target};
use crate::protocol::responder::Responder;
use crate::protocol::response;

pub(super) struct Route {
    pub(super) target: Target,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Bytes,
}

impl Route {
    /// Matches exactly as a rule's target does.
    fn matches(&self, request: &Request<Bytes>) -> bool {
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let method = Method::Http(request.method().clone());
        let facts = RequestFacts { method, path: path.into(), ..RequestFacts::default() };
        let mut facts = facts.with_headers(request.headers());
        let reads_body = self.target.tool.is_some() || !self.target.json.is_empty();
        let body =
            reads_body.then(|| serde_json::from_slice::<Value>(request.body()).ok()).flatten();
        if let Some(call) = body.as_ref().filter(|body| body["method"] == "tools/call") {
            facts.content.tools.extend(call["params"]["name"].as_str().map(str::to_owned));
        }
        let json = body.as_ref().map_or(JsonBody::NotJson, JsonBody::Parsed);
        self.target.matches(&LoggedRequest { facts: &facts, dependency: "", json }) == Match::Yes
    }
}

impl Responder for Route {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.matches(request).then(|| response::new(self.status, headers, self.body.clone()))
    }
}
