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

use super::{Blank, Sparse};
use crate::plan::varying::Field;
use crate::plan::{Dialect, RequestView, SameCall};
use digest::Fields;
use rule::Rule;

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
    exact: Sparse<Exact>,
}

/// What is kept where the fingerprint leaves out more than single named fields.
#[derive(Clone, Debug, Default, PartialEq)]
struct Exact {
    fingerprint: Option<Digest>,
    twins: u32,
}

impl Blank for Exact {
    const BLANK: &Self = &Self { fingerprint: None, twins: 0 };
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
        let under =
            |general| Self::under(Rule { same_call, general }, dependency, dialect, request, body);
        let exact = under(false);
        if !same_call.generalises() {
            return exact;
        }
        let general = under(true);
        let twins = same_call.varying.twins.get(&general.fingerprint.0).copied().unwrap_or(0);
        let exact = Exact { fingerprint: Some(exact.fingerprint), twins };
        Self { exact: exact.into(), ..general }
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
            exact: Sparse::default(),
        }
    }

    /// The fingerprint with no pattern applied and nothing learnt, by which a target may know it.
    pub(crate) fn exact_fingerprint(&self) -> Digest {
        self.exact.fingerprint.unwrap_or(self.fingerprint)
    }

    /// How many calls of a baseline share the fingerprint, if several do.
    pub(crate) fn twins(&self) -> usize {
        self.exact.twins as usize
    }
}
