//! Reads a query or a URL-encoded form.

use std::borrow::Cow;

use percent_encoding::percent_decode;

/// A name and a value, percent-decoded. They stay bytes, since values that are no UTF-8 differ too.
pub(super) type Pair<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

pub(super) fn pairs(encoded: &[u8]) -> impl Iterator<Item = Pair<'_>> {
    encoded.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_at(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
        (decode(name), decode(value.get(1..).unwrap_or_default()))
    })
}

fn decode(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'+') {
        return percent_decode(text).into();
    }
    let spaced: Vec<u8> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}
