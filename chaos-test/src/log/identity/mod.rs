//! What makes two requests the same call.

mod body;
mod digest;
mod json;
#[cfg(test)]
mod tests;

pub(crate) use body::{BodyDigest, Opening};
pub(crate) use digest::{Digest, Token};

use crate::plan::{Dialect, RequestView, SameCall};
use digest::Fields;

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
        let path = &*dialect.unstreamed_path(request.path);
        let query_hash = sorted_pairs(request.query.as_bytes(), |name| {
            dialect.is_stream_parameter(name)
                || same_call.ignored_query.iter().any(|own| own.as_bytes() == name)
        });
        let body_hash = match body.len() {
            0 => Digest::OF_NOTHING,
            _ => body.hash(same_call, dialect, request),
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
        }
    }
}

/// Hashes a query or a form, whatever the order and the escaping of its pairs.
fn sorted_pairs(encoded: &[u8], is_ignored: impl Fn(&[u8]) -> bool) -> Digest {
    if encoded.is_empty() {
        return Digest::OF_NOTHING;
    }
    let decode = |text: &[u8]| -> Vec<u8> {
        let spaced: Vec<u8> =
            text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        percent_encoding::percent_decode(&spaced).collect()
    };
    let mut pairs: Vec<_> = encoded
        .split(|byte| *byte == b'&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| {
            let (name, value) = pair.split_at(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
            (decode(name), decode(value.get(1..).unwrap_or_default()))
        })
        .filter(|(name, _)| !is_ignored(name))
        .collect();
    pairs.sort_unstable();
    pairs.iter().fold(Fields::new(), |fields, (name, value)| fields.with(name).with(value)).finish()
}
