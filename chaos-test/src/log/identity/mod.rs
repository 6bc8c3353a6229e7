//! What makes two requests the same call.

mod body;
mod digest;
mod fields;
mod json;
mod rule;
#[cfg(test)]
mod tests;

pub(crate) use body::{BodyDigest, Opening};
pub(crate) use digest::{Digest, Token};

use http::header::{CONTENT_RANGE, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Blank, Sparse, method_override, presigned};
use crate::plan::varying::Field;
use crate::plan::{Dialect, RequestView, SameCall};
use digest::Fields;
use rule::{Rule, Strictness};

#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    /// Equal for the same call, and stable from run to run.
    pub(crate) fingerprint: Digest,
    /// Equal for requests with the same dependency, method and path.
    pub(crate) route: Token,
    pub(crate) query_hash: Digest,
    pub(crate) body_hash: Digest,
    pub(crate) body_len: u64,
    /// The body has not ended, so the fingerprint covers only its start.
    pub(crate) partial: bool,
    pub(crate) opening: Opening,
    rare: Sparse<Rare>,
}

/// What only some requests have. Each has a method of its name.
#[derive(Clone, Debug, Default, PartialEq)]
struct Rare {
    exact_fingerprint: Option<Digest>,
    loose_fingerprint: Option<Digest>,
    operation: Option<Token>,
    twins: u32,
}

impl Blank for Rare {
    const BLANK: &Self =
        &Self { exact_fingerprint: None, loose_fingerprint: None, operation: None, twins: 0 };
}

/// Where every request goes to one path, these say what it does.
static OPERATION_HEADERS: [HeaderName; 4] = [
    HeaderName::from_static("x-amz-target"),
    HeaderName::from_static("soapaction"),
    HeaderName::from_static("x-acs-action"),
    HeaderName::from_static("x-tc-action"),
];

/// These say where a piece of an upload goes. Two pieces may hold the same bytes.
static OFFSET_HEADERS: [HeaderName; 2] = [CONTENT_RANGE, HeaderName::from_static("upload-offset")];

/// Without the length of the whole, which a client may learn between two attempts.
fn upload_offset(headers: &HeaderMap) -> Option<&[u8]> {
    let value = OFFSET_HEADERS.iter().find_map(|name| headers.get(name))?;
    value.as_bytes().split(|byte| *byte == b'/').next()
}

fn operation(headers: &HeaderMap) -> Option<&[u8]> {
    let is_soap = |it: &&[u8]| {
        it.starts_with(b"application/soap+xml") && it.windows(7).any(|it| it == b"action=")
    };
    let named = OPERATION_HEADERS
        .iter()
        .chain(&method_override::HEADERS)
        .find_map(|name| headers.get(name));
    let in_the_type = || headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).filter(is_soap);
    named.map(HeaderValue::as_bytes).or_else(in_the_type)
}

impl Identity {
    /// For what is known by a name alone: a wrapped future, or the connections to a dependency.
    pub(crate) fn of_name(kind: &str, name: &str) -> Self {
        Self {
            fingerprint: Fields::new().with(kind).with(name).finish(),
            route: Token::of((kind, name)),
            query_hash: Digest::OF_NOTHING,
            body_hash: Digest::OF_NOTHING,
            ..Self::default()
        }
    }

    /// `request.body` is `body.kept()`, and `request.json` is set only if that is the whole body.
    pub(crate) fn of_request(
        same_call: &SameCall,
        dependency: &str,
        dialect: Dialect,
        request: &RequestView<'_>,
        body: &BodyDigest,
    ) -> Self {
        let under = |strictness| {
            Self::under(Rule { same_call, strictness }, dependency, dialect, request, body)
        };
        let (mut identity, operation) = (under(Strictness::Exact), operation(request.headers));
        if same_call.generalises()
            || operation.is_some()
            || upload_offset(request.headers).is_some()
            || request.json.is_some_and(json::is_traced)
            || presigned::Scheme::of(request.query).is_some()
        {
            let exact = identity.fingerprint;
            identity = under(Strictness::General);
            let twins = same_call.varying.twins.get(&identity.fingerprint.0);
            identity.rare.twins = twins.copied().unwrap_or(0);
            identity.rare.exact_fingerprint = Some(exact);
            identity.rare.operation = operation.map(Token::of);
        }
        if rule::has_loose_parameter(same_call, request.query) {
            identity.rare.loose_fingerprint = Some(under(Strictness::Loose).fingerprint);
        }
        identity
    }

    /// For the identity of a body that was decompressed, given that of its bytes as they were sent.
    pub(crate) fn sent_as(mut self, sent: Self) -> Self {
        self.rare.exact_fingerprint = Some(sent.exact_fingerprint());
        Self { opening: sent.opening, ..self }
    }

    fn under(
        rule: Rule<'_>,
        dependency: &str,
        dialect: Dialect,
        request: &RequestView<'_>,
        body: &BodyDigest,
    ) -> Self {
        let same_call = rule.same_call;
        let path = dialect.unstreamed_path(request.path);
        let path = &*rule.path(&path);
        let query_hash = rule.hash_pairs(rule.query(request.query, dialect), Field::Query);
        let body_hash = match body.len() {
            0 => Digest::OF_NOTHING,
            _ => body.hash(rule, dialect, request),
        };
        let mut fields = Fields::new().with(dependency);
        if let Some(key) = &same_call.key {
            fields = fields.with(key(request));
        } else {
            fields = fields.with(request.method).with(path).with(query_hash).with(body_hash);
            if rule.is_general() {
                let chosen = [operation(request.headers), upload_offset(request.headers)];
                fields = chosen.into_iter().flatten().fold(fields, Fields::with);
            }
            for name in &same_call.headers {
                fields = request.headers.get_all(name).iter().fold(fields.with(name), Fields::with);
            }
        }
        Self {
            fingerprint: fields.finish(),
            route: Token::of((dependency, request.method, path)),
            query_hash,
            body_hash,
            body_len: body.len(),
            partial: !body.has_ended(),
            opening: body.opening(request.headers),
            rare: Sparse::default(),
        }
    }

    /// That of [`Strictness::Exact`], by which a target may know it too.
    pub(crate) fn exact_fingerprint(&self) -> Digest {
        self.rare.exact_fingerprint.unwrap_or(self.fingerprint)
    }

    /// That of [`Strictness::Loose`].
    pub(crate) fn loose_fingerprint(&self) -> Digest {
        self.rare.loose_fingerprint.unwrap_or(self.fingerprint)
    }

    /// Stands for the header that chooses what it does.
    pub(crate) fn operation(&self) -> Option<Token> {
        self.rare.operation
    }

    /// How many calls of a baseline share the fingerprint, if several do.
    pub(crate) fn twins(&self) -> usize {
        self.rare.twins as usize
    }
}
