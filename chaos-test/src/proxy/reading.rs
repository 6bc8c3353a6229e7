//! Reads a request for what the log and the faults must know of it.

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{Request, Version, request};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::conversation::conversation;
use crate::log::{
    BodyDigest, Identity, KeptBody, KeptQuery, Method, RequestContent, RequestFacts, Token,
};
use crate::plan::{Dialect, Intercepted, Plan, RequestView};
use crate::protocol::coding::Decoder;
use crate::protocol::facts::{Inspection, RequestInfo, inspect};
use crate::protocol::json::may_open_a_document;
use crate::protocol::marker::MarkerSearch;
use crate::protocol::{grpc, mcp, model};

/// A body that swells past this is compared as it was sent.
const LARGEST_DECOMPRESSED: usize = 64 * 1024 * 1024;

/// Works out a request's facts as its body passes.
pub(super) struct RequestReading {
    dependency: usize,
    head: request::Parts,
    reused_connection: bool,
    body: BodyDigest,
    marker: MarkerSearch,
    is_grpc: bool,
    ended: bool,
}

impl RequestReading {
    pub(super) fn new(
        dependency: usize,
        head: request::Parts,
        reused_connection: bool,
    ) -> Box<Self> {
        Box::new(Self {
            dependency,
            reused_connection,
            body: BodyDigest::new(&head.headers),
            marker: MarkerSearch::new(&head.uri, &head.headers),
            is_grpc: grpc::is_grpc(&head.headers),
            ended: false,
            head,
        })
    }

    /// Gives up the head, after which there are no more [`facts`](Self::facts) to be had.
    pub(super) fn take_head(&mut self) -> request::Parts {
        std::mem::replace(&mut self.head, Request::new(()).into_parts().0)
    }

    pub(super) fn copy_head(&self) -> request::Parts {
        self.head.clone()
    }

    pub(super) fn push(&mut self, chunk: &Bytes) {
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

    pub(super) fn end(&mut self) {
        self.ended = true;
        self.body.end();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    /// How much of the body has come.
    pub(super) fn length(&self) -> u64 {
        self.body.len()
    }

    pub(super) fn awaits_continue(&self) -> bool {
        self.head.headers.contains_key(http::header::EXPECT)
    }

    /// Whether the request can be judged without waiting for more of it.
    pub(super) fn has_enough(&self) -> bool {
        self.body.has_ended() || self.body.has_overflowed()
    }

    /// How much has come of a body that is too large to be kept, and has yet to end.
    pub(super) fn overflow(&self) -> Option<u64> {
        (self.body.has_overflowed() && !self.ended && !self.is_grpc).then(|| self.body.len())
    }

    pub(super) fn facts(&self, plan: &Plan) -> (RequestFacts, RequestInfo) {
        let compressed = self.head.headers.get(CONTENT_ENCODING).is_some_and(|it| it != "identity");
        let Some(body) = compressed.then(|| self.decompressed()).flatten() else {
            return self.facts_of(&self.body, compressed, plan);
        };
        let (mut facts, info) = self.facts_of(&body, false, plan);
        let request::Parts { method, uri, headers, .. } = &self.head;
        let (name, view) = (&plan.dependencies[self.dependency].name, self.view(&self.body, None));
        let dialect = inspect(method, uri, headers, None).dialect;
        let sent = Identity::of_request(&plan.same_call, name, dialect, &view, &self.body);
        // A rule of the test's own sees the bytes as they were sent.
        facts.identity = match plan.same_call.key {
            Some(_) => sent,
            None => facts.identity.sent_as(sent),
        };
        (facts, info)
    }

    fn view<'a>(&'a self, body: &'a BodyDigest, json: Option<&'a Value>) -> RequestView<'a> {
        let request::Parts { method, uri, headers, .. } = &self.head;
        let (path, query) = (uri.path(), uri.query().unwrap_or_default());
        RequestView { method: method.as_str(), path, query, headers, body: body.kept(), json }
    }

    fn decompressed(&self) -> Option<BodyDigest> {
        let headers = &self.head.headers;
        let sent = Bytes::copy_from_slice(self.body.whole()?);
        let mut body = BodyDigest::new(headers);
        body.push(&Decoder::of(headers)?.decode(sent, LARGEST_DECOMPRESSED).ok()?);
        body.end();
        (body.len() > 0).then_some(body)
    }

    fn facts_of(
        &self,
        digest: &BodyDigest,
        compressed: bool,
        plan: &Plan,
    ) -> (RequestFacts, RequestInfo) {
        let request::Parts { method, uri, headers, version, .. } = &self.head;
        let (kept, http2) = (digest.kept(), *version == Version::HTTP_2);
        // A gRPC message's length may happen to be the code of a bracket.
        let may_be_json = !self.is_grpc && may_open_a_document(kept);
        let json: Option<Value> = digest
            .whole()
            .filter(|body| may_be_json && !body.is_empty())
            .and_then(|body| serde_json::from_slice(body).ok());
        let body = match &json {
            Some(_) => KeptBody::Json(kept.into()),
            // A laxer parser upstream may accept what ours does not, such as NaN.
            None if compressed
                || (may_be_json
                    && !digest.whole().is_some_and(|body| body.trim_ascii().is_empty())) =>
            {
                KeptBody::Unread
            }
            None => {
                digest.form(headers).map_or(KeptBody::NotJson, |form| KeptBody::Form(form.into()))
            }
        };
        let view = self.view(digest, json.as_ref());
        let mut found = inspect(method, uri, headers, view.json);
        let dialect = found.dialect;
        if json.is_none() && matches!(dialect, Dialect::Model(_)) {
            found.prompt_tokens = model::tokens_in(digest.len());
        }
        let prompt_tokens = found.prompt_tokens;
        let conversation = (found.history.as_ref().zip(view.json))
            .map(|(history, body)| Box::new(conversation(history, &body["model"], plan)));
        let rpc_call = view.json.and_then(mcp::call_without_input).map(Token::of);
        let content = RequestContent {
            compressed,
            conversation,
            rpc_call,
            is_intercepted: self.head.extensions.get::<Intercepted>().is_some(),
            ..content(&found, self.marker.found())
        };
        let name = &plan.dependencies[self.dependency].name;
        let facts = RequestFacts {
            dependency: Some(self.dependency),
            dialect,
            method: Method::Http(method.clone()),
            path: percent_decode_str(view.path).decode_utf8_lossy().into(),
            identity: Identity::of_request(&plan.same_call, name, dialect, &view, digest),
            body,
            reused_connection: self.reused_connection,
            http2,
            query: KeptQuery(view.query.to_owned()).into(),
            content: content.into(),
            ..RequestFacts::default()
        };
        let facts = facts.with_headers(headers).with_keys(&view, &plan.same_call);
        (facts, RequestInfo { dialect, json, http2, prompt_tokens, uri: uri.clone() })
    }
}

fn content(found: &Inspection<'_>, leaks_error_page: bool) -> RequestContent {
    RequestContent {
        tools: found.tools.iter().map(|&tool| tool.to_owned()).collect(),
        rpc_method: found.rpc_method.map(Box::from),
        has_rpc_id: found.has_rpc_id,
        mcp_session: found.session.map(Token::of),
        resumes_from: found.resumes_from.map(Token::of),
        estimated_tokens: found.prompt_tokens,
        orphan: found.history.as_ref().and_then(model::History::orphan),
        only_reads: found.only_reads,
        leaks_error_page,
        ..RequestContent::default()
    }
}
