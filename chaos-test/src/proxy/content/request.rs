use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Method, Uri, Version, request};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::log::{BodyDigest, Identity, KeptBody, Orphan, RequestContent, RequestFacts, Token};
use crate::plan::{Dialect, Plan, RequestView};
use crate::protocol::facts::{Asked, Inspection, inspect};
use crate::protocol::marker::MarkerSearch;
use crate::protocol::{grpc, model};

/// Works out a request's facts as its body passes.
pub(in crate::proxy) struct RequestReading {
    dependency: usize,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    http2: bool,
    reused_connection: bool,
    body: BodyDigest,
    marker: MarkerSearch,
    is_grpc: bool,
    ended: bool,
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
            marker: MarkerSearch::new(&head.uri, &head.headers),
            is_grpc: grpc::is_grpc(&head.headers),
            ended: false,
        }
    }

    pub(in crate::proxy) fn push(&mut self, chunk: &Bytes) {
        self.marker.push(chunk);
        if self.is_grpc { self.push_first_message(chunk) } else { self.body.push(chunk) }
    }

    /// A gRPC call is known by its first message, since later ones may depend on the replies.
    fn push_first_message(&mut self, mut chunk: &[u8]) {
        while !self.body.has_ended() {
            let so_far = self.body.len() as usize;
            let wanted = grpc::first_message_size(self.body.kept()).map_or(1, |size| size - so_far);
            match chunk.split_off(..wanted.min(chunk.len())) {
                _ if wanted == 0 => self.body.end(),
                Some(part) if !part.is_empty() => self.body.push(part),
                _ => return,
            }
        }
    }

    pub(in crate::proxy) fn end(&mut self) {
        self.ended = true;
        self.body.end();
    }

    pub(in crate::proxy) fn has_ended(&self) -> bool {
        self.ended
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
            // A laxer parser upstream may accept what ours does not, such as NaN.
            None if compressed
                || (may_be_json
                    && !self.body.whole().is_some_and(|body| body.trim_ascii().is_empty())) =>
            {
                KeptBody::Unread
            }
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
        let mut found = inspect(&self.method, view.path, &self.headers, view.json);
        let dialect = found.dialect;
        if json.is_none() && matches!(dialect, Dialect::Model(_)) {
            found.prompt_tokens = model::tokens_in(self.body.len());
        }
        let prompt_tokens = found.prompt_tokens;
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
            content: RequestContent { compressed, ..content(&found, self.marker.found()) },
            ..RequestFacts::default()
        };
        (
            facts.with_headers(&self.headers),
            Asked { dialect, json, http2: self.http2, prompt_tokens },
        )
    }
}

fn content(found: &Inspection<'_>, leaks_error_page: bool) -> RequestContent {
    RequestContent {
        tools: found.tools.iter().map(|&tool| tool.to_owned()).collect(),
        rpc_method: found.rpc_method.map(Box::from),
        has_rpc_id: found.has_rpc_id,
        mcp_session: found.session.map(Token::of),
        resumes_from: found.last_event_id.map(Token::of),
        estimated_tokens: found.prompt_tokens,
        orphan: found.orphan.map(|orphan| match orphan {
            model::Orphan::CallWithoutResult => Orphan::CallWithoutResult,
            model::Orphan::ResultWithoutCall => Orphan::ResultWithoutCall,
        }),
        leaks_error_page,
        compressed: false,
    }
}
