//! Hashes a request's body as it passes.

use http::HeaderMap;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use memchr::memmem;
use sha2::{Digest as _, Sha256};

use super::{Digest, Rule, json};
use crate::plan::varying::Field;
use crate::plan::{Dialect, RequestView};

/// JSON and form bodies up to this size are compared by meaning, and larger ones byte for byte.
pub(super) const CANONICAL_LIMIT: usize = 4 * 1024 * 1024;

const OPENING_BYTES: usize = 256;

/// What comes before the boundary in a delimiter. Within a line, the boundary is only content.
const DASHES: &[u8] = b"\n--";

/// How a body starts, which is all there is to go by if its upload breaks off.
#[derive(Clone, Default)]
pub(crate) struct Opening {
    bytes: Box<[u8]>,
    stated_len: Option<u64>,
}

impl Opening {
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        self.stated_len == other.stated_len
            && self.bytes.iter().zip(&other.bytes).all(|(a, b)| a == b)
    }
}

impl std::fmt::Debug for Opening {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Opening")
    }
}

/// Follows a request's body as it passes, in bounded memory.
pub(crate) struct BodyDigest {
    kept: Vec<u8>,
    limit: usize,
    boundary: Option<Vec<u8>>,
    /// The whole body so far, once it has outgrown `kept`.
    overflow: Option<BoundaryBlindHash>,
    len: u64,
    ended: bool,
}

impl BodyDigest {
    pub(crate) fn new(headers: &HeaderMap) -> Self {
        Self::with_limit(headers, CANONICAL_LIMIT)
    }

    pub(crate) fn with_limit(headers: &HeaderMap, limit: usize) -> Self {
        let boundary = boundary(headers);
        Self { kept: Vec::new(), limit, boundary, overflow: None, len: 0, ended: false }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.len += chunk.len() as u64;
        let (fits, rest) = chunk.split_at(chunk.len().min(self.limit - self.kept.len()));
        self.kept.extend_from_slice(fits);
        if !rest.is_empty() {
            let start = || BoundaryBlindHash::starting_with(self.boundary.clone(), &self.kept);
            self.overflow.get_or_insert_with(start).update(rest);
        }
    }

    pub(crate) fn end(&mut self) {
        self.ended = true;
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    /// The body's first bytes, up to the limit.
    pub(crate) fn kept(&self) -> &[u8] {
        &self.kept
    }

    /// The body, if it has ended within the limit.
    pub(crate) fn whole(&self) -> Option<&[u8]> {
        (self.ended && self.overflow.is_none()).then_some(&self.kept)
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn opening(&self, headers: &HeaderMap) -> Opening {
        let start = &self.kept[..self.kept.len().min(OPENING_BYTES)];
        let start = match &self.boundary {
            Some(delimiter) => boundary_blind_start(start, delimiter),
            None => start.to_vec(),
        };
        let stated_len =
            headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        Opening { bytes: start.into(), stated_len }
    }

    /// The whole body, if it is a URL-encoded form.
    pub(crate) fn form(&self, headers: &HeaderMap) -> Option<&[u8]> {
        let (name, _) = media_type(headers)?;
        self.whole().filter(|_| name.eq_ignore_ascii_case("application/x-www-form-urlencoded"))
    }

    pub(super) fn hash(
        &self,
        rule: Rule<'_>,
        dialect: Dialect,
        request: &RequestView<'_>,
    ) -> Digest {
        if let Some(value) = request.json {
            return json::hash(value, &self.kept, rule, dialect);
        }
        match (self.form(request.headers), &self.overflow) {
            (Some(form), _) => rule.hash_pairs(rule.form(form), Field::in_form),
            (_, Some(overflow)) if self.ended => overflow.clone().finish(),
            // Until the end, only the kept part counts, so that chunk sizes make no difference.
            _ => BoundaryBlindHash::starting_with(self.boundary.clone(), &self.kept).finish(),
        }
    }
}

/// The preamble and the first part, each as far as a line that may turn out to be a delimiter.
fn boundary_blind_start(body: &[u8], delimiter: &[u8]) -> Vec<u8> {
    let body = [b"\n", body].concat();
    let Some(first) = memmem::find(&body, DASHES) else { return body };
    let part = memmem::find(&body, delimiter).map_or(&[][..], |at| &body[at + delimiter.len()..]);
    let end = memmem::find(part, DASHES).unwrap_or(part.len());
    [&body[..first + DASHES.len()], &part[..end]].concat()
}

/// The media type and its parameters.
fn media_type(headers: &HeaderMap) -> Option<(&str, &str)> {
    let value = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    let (name, parameters) = value.split_once(';').unwrap_or((value, ""));
    Some((name.trim(), parameters))
}

fn boundary(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (name, parameters) = media_type(headers)?;
    name.get(..10).filter(|start| start.eq_ignore_ascii_case("multipart/"))?;
    let mut pairs = parameters.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("boundary"))?;
    let value = value.trim().trim_matches('"');
    (!value.is_empty()).then(|| [DASHES, value.as_bytes()].concat())
}

/// Hashes a stream without its multipart delimiters.
#[derive(Clone)]
struct BoundaryBlindHash {
    /// The bytes since the last delimiter.
    part: Sha256,
    /// The hash of each part before. Unlike a mark between the parts, no content can imitate it.
    earlier_parts: Sha256,
    delimiter: Option<Vec<u8>>,
    /// The last bytes, which may turn out to start a delimiter.
    undecided: Vec<u8>,
}

impl BoundaryBlindHash {
    fn starting_with(delimiter: Option<Vec<u8>>, bytes: &[u8]) -> Self {
        // The first delimiter needs no line end before it.
        let undecided = b"\n".to_vec();
        let mut hash =
            Self { part: Sha256::new(), earlier_parts: Sha256::new(), delimiter, undecided };
        hash.update(bytes);
        hash
    }

    fn update(&mut self, chunk: &[u8]) {
        let Some(delimiter) = &self.delimiter else { return self.part.update(chunk) };
        self.undecided.extend_from_slice(chunk);
        let mut done = 0;
        for start in memmem::find_iter(&self.undecided, delimiter) {
            self.part.update(&self.undecided[done..start]);
            self.earlier_parts.update(self.part.finalize_reset());
            done = start + delimiter.len();
        }
        let safe = self.undecided.len().saturating_sub(delimiter.len() - 1).max(done);
        self.part.update(&self.undecided[done..safe]);
        self.undecided.drain(..safe);
    }

    fn finish(self) -> Digest {
        if self.delimiter.is_none() {
            return self.part.into();
        }
        self.earlier_parts.chain_update(self.part.chain_update(self.undecided).finalize()).into()
    }
}
