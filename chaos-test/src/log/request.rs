//! What the log knows of a request, and how a target sees that.

use std::borrow::Cow;
use std::fmt;

use http::header::{CONTENT_LENGTH, EXPECT, RANGE, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{
    Blank, Conversation, Identity, Sparse, Token, credentials, idempotency, method_override,
};
use crate::plan::words::is_id_like;
use crate::plan::{
    Dialect, JsonBody, Match, Orphan, Plan, RequestView, STDIO_METHOD, SameCall, Subject, Target,
};

/// What is known of a request.
#[derive(Clone, Debug, Default)]
pub(crate) struct RequestFacts {
    /// An index into `Plan::dependencies`. None for a wrapped future.
    pub(crate) dependency: Option<usize>,
    pub(crate) dialect: Dialect,
    pub(crate) method: Method,
    /// Percent-decoded, without the query. For a wrapped future, its name.
    pub(crate) path: Box<str>,
    pub(crate) query: Sparse<KeptQuery>,
    pub(crate) identity: Identity,
    pub(crate) idempotency_key: Option<Token>,
    /// Stands for all its credentials together.
    pub(crate) credentials: Token,
    /// One token for each name and value, so that a target can be matched after the fact.
    pub(crate) headers: Box<[Token]>,
    pub(crate) body: KeptBody,
    pub(crate) reused_connection: bool,
    pub(crate) http2: bool,
    pub(crate) content: Sparse<RequestContent>,
}

/// What stands in the method column of a timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Method {
    Http(http::Method),
    /// A connection to a TCP dependency.
    Tcp,
    Stdio,
    /// A future given to `Chaos::call`.
    #[default]
    Call,
}

impl Method {
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Http(method) => method.as_str(),
            Self::Tcp => "TCP",
            Self::Stdio => STDIO_METHOD,
            Self::Call => "CALL",
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A query as it was sent, kept in memory only to match targets and to name what differs.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct KeptQuery(pub(crate) String);

impl Blank for KeptQuery {
    const BLANK: &Self = &Self(String::new());
}

impl fmt::Debug for KeptQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeptQuery")
    }
}

/// A body, kept in memory for the same.
#[derive(Clone, Default)]
pub(crate) enum KeptBody {
    #[default]
    NotJson,
    Json(Box<[u8]>),
    Form(Box<[u8]>),
    Unread,
}

impl fmt::Debug for KeptBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeptBody")
    }
}

/// What was worked out from a request as its body passed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RequestContent {
    /// The tools that an MCP `tools/call` names; several in a batch.
    pub(crate) tools: Vec<String>,
    /// A JSON-RPC request's method, such as `tools/list`.
    pub(crate) rpc_method: Option<Box<str>>,
    pub(crate) has_rpc_id: bool,
    /// Equal for an MCP request and those that answer its `input_required`.
    pub(crate) rpc_call: Option<Token>,
    pub(crate) mcp_session: Option<Token>,
    /// Its `Last-Event-ID`, or the stored model reply whose stream it takes up.
    pub(crate) resumes_from: Option<Token>,
    pub(crate) range: Option<ByteRange>,
    /// How many of the last bytes its `Range` asks for, if it names no start.
    pub(crate) last_bytes: Option<u64>,
    /// The method that it asks the server to take it for, in upper case.
    pub(crate) method_override: Option<Box<str>>,
    /// What signs its URL. `credentials` has only the key that made it.
    pub(crate) url_signature: Option<Token>,
    pub(crate) conversation: Option<Box<Conversation>>,
    /// It changes nothing, whatever its method: a GraphQL query, or a count of tokens.
    pub(crate) only_reads: bool,
    /// A model request's size in tokens, for when no usage is reported.
    pub(crate) estimated_tokens: u64,
    pub(crate) orphan: Option<Orphan>,
    /// It holds the marker of an injected error page.
    pub(crate) leaks_error_page: bool,
    /// Its size then says little about its tokens.
    pub(crate) compressed: bool,
    pub(crate) opens_a_websocket: bool,
    /// A managed dependency sent it as it started, or a service did for a readiness probe.
    pub(crate) is_of_the_set_up: bool,
    /// It came through the forward proxy.
    pub(crate) is_intercepted: bool,
    /// It has `Expect: 100-continue`.
    pub(crate) awaits_continue: bool,
    /// Its `Content-Length`, if it was logged before its body had ended.
    pub(crate) stated_length: Option<u64>,
}

impl Blank for RequestContent {
    const BLANK: &Self = &Self {
        tools: Vec::new(),
        rpc_method: None,
        has_rpc_id: false,
        rpc_call: None,
        mcp_session: None,
        resumes_from: None,
        range: None,
        last_bytes: None,
        method_override: None,
        url_signature: None,
        conversation: None,
        only_reads: false,
        estimated_tokens: 0,
        orphan: None,
        leaks_error_page: false,
        compressed: false,
        opens_a_websocket: false,
        is_of_the_set_up: false,
        is_intercepted: false,
        awaits_continue: false,
        stated_length: None,
    };
}

/// The first and the last byte that a `Range` header asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ByteRange {
    pub(crate) first: u64,
    pub(crate) last: u64,
}

impl ByteRange {
    pub(crate) const ALL: Self = Self { first: 0, last: u64::MAX };
    /// On a GET, Azure Storage reads this in place of `Range`.
    pub(crate) const AZURE_HEADER: &str = "x-ms-range";

    /// Only a single range with a start is understood.
    pub(crate) fn parse(header: &[u8]) -> Option<Self> {
        let (first, last) = str::from_utf8(header).ok()?.strip_prefix("bytes=")?.split_once('-')?;
        let last = if last.trim().is_empty() { u64::MAX } else { last.trim().parse().ok()? };
        Some(Self { first: first.trim().parse().ok()?, last })
    }
}

impl RequestFacts {
    pub(crate) fn with_headers(mut self, headers: &HeaderMap) -> Self {
        let token = |(name, value): (&HeaderName, &HeaderValue)| {
            Token::of((name.as_str(), value.as_bytes()))
        };
        let mut tokens = Vec::with_capacity(headers.len());
        tokens.extend(headers.iter().map(token));
        self.headers = tokens.into();
        let azures = headers.get(ByteRange::AZURE_HEADER).filter(|_| self.has_method(&["GET"]));
        if let Some(range) = azures.or(headers.get(RANGE)) {
            self.content.range = ByteRange::parse(range.as_bytes());
            let count = range.to_str().ok().and_then(|it| it.strip_prefix("bytes=-"));
            self.content.last_bytes = count.and_then(|it| it.parse().ok());
        }
        let text = |name| headers.get(name)?.to_str().ok();
        let has = |name, value: &str| text(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        if has(UPGRADE, "websocket") {
            self.content.opens_a_websocket = true;
        }
        if has(EXPECT, "100-continue") {
            self.content.awaits_continue = true;
        }
        if self.identity.partial {
            self.content.stated_length = text(CONTENT_LENGTH).and_then(|it| it.parse().ok());
        }
        self
    }

    /// Adds its credentials, its idempotency key and its method override. Its body must have been set.
    pub(crate) fn with_keys(mut self, request: &RequestView<'_>, same_call: &SameCall) -> Self {
        let form = if let KeptBody::Form(form) = &self.body { &form[..] } else { &[] };
        self.idempotency_key = idempotency::key(request, form, same_call);
        self.credentials = credentials::of(request, same_call);
        if let Some(signature) = credentials::url_signature(request.query) {
            self.content.url_signature = Some(signature);
        }
        if let Some(method) = method_override::of(request, form) {
            self.content.method_override = Some(method);
        }
        self
    }

    /// Stands for all that a client can renew once a server has refused its credentials.
    pub(crate) fn renewable(&self) -> (Token, Option<Token>) {
        (self.credentials, self.content.url_signature)
    }

    /// A `never_calls` target as it applies to this request: an override counts as its method too.
    pub(crate) fn ban<'a>(&self, target: &'a Target) -> Cow<'a, Target> {
        match self.content.method_override.as_deref() {
            Some(method) if target.method.as_deref() == Some(method) => {
                Cow::Owned(Target { method: None, ..target.clone() })
            }
            _ => Cow::Borrowed(target),
        }
    }

    /// The values that must never be shown: those of the query, and of headers that look like
    /// credentials, without a scheme such as `Bearer`.
    pub(crate) fn secrets<'a>(
        headers: &'a HeaderMap,
        query: Option<&'a str>,
    ) -> impl Iterator<Item = &'a str> {
        let sensitive =
            headers.iter().filter(|(name, _)| credentials::sounds_secret(name.as_str()));
        let parts = sensitive
            .filter_map(|(_, value)| value.to_str().ok())
            .flat_map(|value| value.split(';'));
        parts.chain(query.into_iter().flat_map(|query| query.split('&'))).map(|part| {
            let part = part.trim();
            part.split_once([' ', '='])
                .filter(|(_, rest)| rest.len() > 2)
                .map_or(part, |(_, rest)| rest)
        })
    }

    /// A subscription's stream holds only notifications, until the server ends it.
    pub(crate) fn awaits_rpc_result(&self) -> bool {
        self.content.has_rpc_id
            && self.content.rpc_method.as_deref() != Some("subscriptions/listen")
    }

    pub(crate) fn is_over_stdio(&self) -> bool {
        self.method == Method::Stdio
    }

    pub(crate) fn has_method(&self, methods: &[&str]) -> bool {
        methods.contains(&self.method.as_str())
    }

    /// The path's segments but for ids. Requests that share them most likely come from one piece of
    /// code. `7` and `cus_9f3k2` are ids, where `v1` and `ec2` are names.
    pub(crate) fn fixed_segments(&self) -> Vec<&str> {
        let is_id = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_digit())
                || (part.len() > 6 && part.contains(|c: char| c.is_ascii_digit()))
                || is_id_like(part)
        };
        self.path.split('/').filter(|part| !is_id(part)).collect()
    }

    pub(crate) fn is_on_the_route_of(&self, other: &Self) -> bool {
        (self.dependency, &self.method, &self.content.tools)
            == (other.dependency, &other.method, &other.content.tools)
            && self.identity.operation() == other.identity.operation()
            && self.fixed_segments() == other.fixed_segments()
    }

    /// Equal for requests that are [on one route](Self::is_on_the_route_of), with one JSON-RPC method.
    pub(crate) fn route(&self) -> Token {
        let RequestContent { tools, rpc_method, .. } = &*self.content;
        let (method, operation) = (self.method.as_str(), self.identity.operation());
        Token::of((self.dependency, method, self.fixed_segments(), tools, rpc_method, operation))
    }

    /// Whether it is a model request that answers no tool call.
    pub(crate) fn brings_no_tool_result(&self) -> bool {
        self.content.conversation.as_ref().is_some_and(|it| it.results.is_empty())
    }

    /// The length of its whole body, as far as that is known.
    pub(crate) fn body_length(&self) -> u64 {
        self.content.stated_length.unwrap_or(self.identity.body_len)
    }

    /// Equal for requests that differ only in their dependency.
    pub(crate) fn on_any_dependency(&self) -> Token {
        let Identity { query_hash, body_hash, .. } = &self.identity;
        Token::of((
            self.method.as_str(),
            &self.path,
            self.identity.operation(),
            query_hash,
            body_hash,
        ))
    }

    /// The path without its secrets. A wrapped future's name is the test's own choice.
    pub(crate) fn shown_path(&self, plan: &Plan) -> String {
        match self.dialect {
            Dialect::Future => self.path.to_string(),
            _ => plan.redact.path(&self.path),
        }
    }

    pub(crate) fn dependency_name<'a>(&self, plan: &'a Plan) -> &'a str {
        self.dependency.map_or("", |index| &plan.dependencies[index].name)
    }
}

/// A request as a target sees it.
pub(crate) struct LoggedRequest<'a> {
    pub(crate) facts: &'a RequestFacts,
    pub(crate) dependency: &'a str,
    pub(crate) json: JsonBody<'a>,
}

impl Subject for LoggedRequest<'_> {
    fn call_name(&self) -> Option<&str> {
        (self.facts.dialect == Dialect::Future).then_some(&self.facts.path)
    }

    fn dependency(&self) -> &str {
        self.dependency
    }

    fn method(&self) -> &str {
        self.facts.method.as_str()
    }

    fn path(&self) -> &str {
        &self.facts.path
    }

    fn query(&self) -> &str {
        &self.facts.query.0
    }

    fn has_header(&self, name: &str, value: &str) -> bool {
        self.facts.headers.contains(&Token::of((name, value.as_bytes())))
    }

    fn json(&self) -> JsonBody<'_> {
        self.json
    }

    fn calls_tool(&self, name: &str) -> Match {
        let content = &self.facts.content;
        let unread = matches!(self.json, JsonBody::Unread) && content.rpc_method.is_none();
        if unread {
            Match::Unknown
        } else {
            Match::of(content.tools.iter().any(|tool| tool == name))
        }
    }

    fn fingerprint_starts_with(&self, hex: &str) -> bool {
        let identity = &self.facts.identity;
        let (own, exact) = (identity.fingerprint, identity.exact_fingerprint());
        own.to_string().starts_with(hex) || exact != own && exact.to_string().starts_with(hex)
    }
}
