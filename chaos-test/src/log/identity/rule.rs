//! Applies a `SameCall` to a request's path, query and form.

use std::borrow::Cow;

use percent_encoding::{percent_decode, percent_decode_str};

use super::{Digest, Fields};
use crate::log::credentials;
use crate::plan::varying::Field;
use crate::plan::{Dialect, SameCall};

/// A name and a value, percent-decoded.
pub(super) type Pair = (Vec<u8>, Vec<u8>);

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
    /// What makes one call: patterns and what was learnt apply, and so does the operation.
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
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.any(|(name, value)| is_loose(same_call, name.as_bytes(), value.as_bytes()))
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

    pub(super) fn query(self, query: &str, dialect: Dialect) -> Vec<Pair> {
        let mut pairs = pairs(query.as_bytes(), |name| {
            dialect.is_stream_parameter(name)
                || self.same_call.ignored_query.iter().any(|own| own.as_bytes() == name)
        });
        if self.strictness == Strictness::Loose {
            pairs.retain(|(name, value)| !is_loose(self.same_call, name, value));
        }
        pairs
    }

    pub(super) fn form(self, body: &[u8]) -> Vec<Pair> {
        pairs(body, |name| {
            let mut ignored = self.same_call.ignored_pointers.iter();
            ignored.any(|pointer| {
                pointer.as_bytes().get(1..) == Some(name) || self.is_general() && pointer == "/*"
            })
        })
    }

    /// Hashes a query or a form, whatever the order and the escaping of its pairs.
    pub(super) fn hash_pairs(self, mut pairs: Vec<Pair>, field: fn(String) -> Field) -> Digest {
        if pairs.is_empty() {
            return Digest::OF_NOTHING;
        }
        for pair in pairs.iter_mut().filter(|_| self.is_general()) {
            let (field, text) = as_text(pair, field);
            if let Some(masked) = self.same_call.varying.mask(&field, &text) {
                pair.1 = masked.into();
            }
        }
        pairs.sort_unstable();
        let add = |fields: Fields, (name, value): &Pair| fields.with(name).with(value);
        pairs.iter().fold(Fields::new(), add).finish()
    }
}

pub(super) fn as_text((name, value): &Pair, field: fn(String) -> Field) -> (Field, String) {
    (field(String::from_utf8_lossy(name).into()), String::from_utf8_lossy(value).into())
}

fn pairs(encoded: &[u8], is_ignored: impl Fn(&[u8]) -> bool) -> Vec<Pair> {
    let decode = |text: &[u8]| -> Vec<u8> {
        let spaced: Vec<u8> =
            text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        percent_decode(&spaced).collect()
    };
    let split = |pair: &[u8]| {
        let (name, value) = pair.split_at(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
        (decode(name), decode(value.get(1..).unwrap_or_default()))
    };
    let all = encoded.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty());
    all.map(split).filter(|(name, _)| !is_ignored(name)).collect()
}
