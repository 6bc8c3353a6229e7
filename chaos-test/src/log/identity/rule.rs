//! Applies a `SameCall` to a request's path, query and form.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::{Digest, Fields};
use crate::log::query::{Pair, pairs};
use crate::log::{credentials, presigned};
use crate::plan::varying::Field;
use crate::plan::{Dialect, SameCall};

#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub(super) same_call: &'a SameCall,
    pub(super) strictness: Strictness,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// Only single named fields are left out. Saved targets hold such fingerprints, so what this
    /// gives must never change.
    Exact,
    /// What makes one call: patterns and what was learnt apply, and so does the operation. What
    /// signs a URL is left out.
    General,
    /// The same without the query parameters that a retry may rightly renew or add.
    Loose,
}

/// A download that is resumed names the version of the object that it began with.
const VERSION_PARAMETERS: [&[u8]; 4] =
    [b"generation", b"ifGenerationMatch", b"versionId", b"versionid"];

fn is_loose(same_call: &SameCall, name: &[u8], value: &[u8]) -> bool {
    VERSION_PARAMETERS.contains(&name) || credentials::is_parameter(same_call, name, value)
}

pub(super) fn has_loose_parameter(same_call: &SameCall, query: &str) -> bool {
    pairs(query.as_bytes()).any(|(name, value)| is_loose(same_call, &name, &value))
}

impl Rule<'_> {
    pub(super) fn is_general(self) -> bool {
        self.strictness != Strictness::Exact
    }

    pub(super) fn path(self, sent: &str) -> Cow<'_, str> {
        if !self.is_general() {
            return sent.into();
        }
        let (decoded, rule) = (percent_decode_str(sent).decode_utf8_lossy(), self.same_call);
        let pattern = rule.pattern_for(&decoded).map(str::to_owned);
        pattern.or_else(|| rule.varying.mask(&Field::Path, &decoded)).map_or(sent.into(), Cow::from)
    }

    pub(super) fn query(self, query: &str, dialect: Dialect) -> Vec<Pair<'_>> {
        let signed = presigned::Scheme::of(query).filter(|_| self.is_general());
        let is_left_out = |(name, value): &Pair<'_>| {
            dialect.is_stream_parameter(name)
                || signed.is_some_and(|scheme| scheme.has(name))
                || self.same_call.ignored_query.iter().any(|own| own.as_bytes() == &**name)
                || self.strictness == Strictness::Loose && is_loose(self.same_call, name, value)
        };
        pairs(query.as_bytes()).filter(|pair| !is_left_out(pair)).collect()
    }

    pub(super) fn form(self, body: &[u8]) -> Vec<Pair<'_>> {
        let is_left_out = |name: &[u8]| {
            self.same_call.ignored_pointers.iter().any(|pointer| {
                pointer.as_bytes().get(1..) == Some(name) || self.is_general() && pointer == "/*"
            })
        };
        pairs(body).filter(|(name, _)| !is_left_out(name)).collect()
    }

    /// Hashes a query or a form, whatever the order and the escaping of its pairs.
    pub(super) fn hash_pairs(self, mut pairs: Vec<Pair<'_>>, field: fn(String) -> Field) -> Digest {
        if pairs.is_empty() {
            return Digest::OF_NOTHING;
        }
        for pair in pairs.iter_mut().filter(|_| self.is_general()) {
            let (field, text) = as_text(pair, field);
            if let Some(masked) = self.same_call.varying.mask(&field, &text) {
                pair.1 = masked.into_bytes().into();
            }
        }
        pairs.sort_unstable();
        let add = |fields: Fields, (name, value): &Pair<'_>| fields.with(name).with(value);
        pairs.iter().fold(Fields::new(), add).finish()
    }
}

pub(super) fn as_text((name, value): &Pair<'_>, field: fn(String) -> Field) -> (Field, String) {
    (field(String::from_utf8_lossy(name).into()), String::from_utf8_lossy(value).into())
}
