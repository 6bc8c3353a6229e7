use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Method, Uri, Version, request};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::log::{BodyDigest, Identity, KeptBody, RequestContent, RequestFacts};
use crate::plan::{Plan, RequestView};
use crate::protocol::facts::{self, Asked};

/// Works out a request's facts as its body passes.
pub(in crate::proxy) struct RequestReading {
    dependency: usize,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    http2: bool,
    reused_connection: bool,
    body: BodyDigest,
}

impl RequestReading {
    pub(in crate::proxy) fn new(
        dependency: usize,
        head: &request::Parts,
        reused_connection: bool,
    ) -> Self {
        Self {
            dependency,
            method: head.method.clone(),
            uri: head.uri.clone(),
            headers: head.headers.clone(),
            http2: head.version == Version::HTTP_2,
            reused_connection,
            body: BodyDigest::new(&head.headers),
        }
    }

    pub(in crate::proxy) fn push(&mut self, chunk: &[u8]) {
        self.body.push(chunk);
    }

    pub(in crate::proxy) fn end(&mut self) {
        self.body.end();
    }

    pub(in crate::proxy) fn has_ended(&self) -> bool {
        self.body.has_ended()
    }

    /// Whether the request can be judged without waiting for more of it.
    pub(in crate::proxy) fn has_enough(&self) -> bool {
        self.body.has_ended() || self.body.has_overflowed()
    }

    pub(in crate::proxy) fn facts(&self, plan: &Plan) -> (RequestFacts, Asked) {
        let kept = self.body.kept();
        let may_be_json = kept.trim_ascii_start().first().is_none_or(|first| b"{[".contains(first));
        let json: Option<Value> = self
            .body
            .whole()
            .filter(|_| may_be_json)
            .and_then(|body| serde_json::from_slice(body).ok());
        let compressed =
            self.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity");
        let body = match &json {
            Some(_) => KeptBody::Json(Bytes::copy_from_slice(kept)),
            None if compressed || (may_be_json && self.body.whole().is_none()) => KeptBody::Unread,
            None => KeptBody::NotJson,
        };
        let view = RequestView {
            method: self.method.as_str(),
            path: self.uri.path(),
            query: self.uri.query().unwrap_or_default(),
            headers: &self.headers,
            body: kept,
            json: json.as_ref(),
        };
        let dialect = facts::dialect(&view);
        let name = &plan.dependencies[self.dependency].name;
        let facts = RequestFacts {
            dependency: Some(self.dependency),
            dialect,
            method: view.method.into(),
            path: percent_decode_str(view.path).decode_utf8_lossy().into(),
            identity: Identity::of_request(&plan.same_call, name, dialect, &view, &self.body),
            body,
            reused_connection: self.reused_connection,
            http2: self.http2,
            content: content(&view),
            ..RequestFacts::default()
        };
        (facts.with_headers(&self.headers), Asked { dialect, json })
    }
}

fn content(request: &RequestView<'_>) -> RequestContent {
    RequestContent {
        tools: facts::rpc_calls(request.json)
            .filter_map(facts::tool_called)
            .map(str::to_owned)
            .collect(),
        rpc_method: facts::rpc_calls(request.json)
            .find_map(|call| call["method"].as_str())
            .map(Box::from),
        has_rpc_id: facts::rpc_calls(request.json).any(|call| !call["id"].is_null()),
        ..RequestContent::default()
    }
}
