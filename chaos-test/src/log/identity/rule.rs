//! Applies a `SameCall` to a request's path, query and form.

use std::borrow::Cow;

use percent_encoding::{percent_decode, percent_decode_str};

use super::{Digest, Fields};
use crate::plan::varying::Field;
use crate::plan::{Dialect, SameCall};

/// A name and a value, percent-decoded.
pub(super) type Pair = (Vec<u8>, Vec<u8>);

#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub(super) same_call: &'a SameCall,
    /// Whether its patterns, and what it has learnt, apply.
    pub(super) general: bool,
}

impl Rule<'_> {
    pub(super) fn path(self, sent: &str) -> Cow<'_, str> {
        if !self.general {
            return sent.into();
        }
        let (decoded, rule) = (percent_decode_str(sent).decode_utf8_lossy(), self.same_call);
        let pattern = rule.pattern_for(&decoded).map(str::to_owned);
        pattern.or_else(|| rule.varying.mask(&Field::Path, &decoded)).map_or(sent.into(), Cow::from)
    }

    pub(super) fn query(self, query: &str, dialect: Dialect) -> Vec<Pair> {
        pairs(query.as_bytes(), |name| {
            dialect.is_stream_parameter(name)
                || self.same_call.ignored_query.iter().any(|own| own.as_bytes() == name)
        })
    }

    pub(super) fn form(self, body: &[u8]) -> Vec<Pair> {
        pairs(body, |name| {
            let mut ignored = self.same_call.ignored_pointers.iter();
            ignored.any(|pointer| {
                pointer.as_bytes().get(1..) == Some(name) || self.general && pointer == "/*"
            })
        })
    }

    /// Hashes a query or a form, whatever the order and the escaping of its pairs.
    pub(super) fn hash_pairs(self, mut pairs: Vec<Pair>, field: fn(String) -> Field) -> Digest {
        if pairs.is_empty() {
            return Digest::OF_NOTHING;
        }
        for pair in pairs.iter_mut().filter(|_| self.general) {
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
