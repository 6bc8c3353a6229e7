//! The input is a JSON body.

mod typed;

use serde_json::Value;
use typed::Typed;

use super::request::{headers, identity};
use crate::log::{BodyDigest, Digest};
use crate::plan::SameCall;

/// Spelling and ignored values do not count, and each other value does, in its own place.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    // One level down, nothing is taken for a JSON-RPC id.
    let wrapped = |text: &str| format!(r#"{{"kept":{text}}}"#);
    if !is_json(text) || !is_json(&wrapped(text)) {
        return;
    }
    let Some(mut value) = Typed::take(&mut &*text) else { return };
    assert_eq!(fingerprint(text), fingerprint(&value.respelled()));

    let original = fingerprint(&wrapped(text));
    assert_eq!(original, fingerprint(&format!(r#"{{"nonce":{text},"kept":{text}}}"#)));

    let scalars: Vec<_> = value.scalars().into_iter().map(|scalar| scalar.clone()).collect();
    let Some(at) = input.len().checked_rem(scalars.len()) else { return };
    let edited = |edits: &[(usize, &String)]| {
        let mut value = value.clone();
        for (at, text) in edits {
            value.scalars()[*at].clone_from(text);
        }
        wrapped(&value.respelled())
    };
    let other = changed(&scalars[at]);
    if is_json(&other) {
        assert_ne!(original, fingerprint(&edited(&[(at, &other)])), "with {other}");
        let (own, next) = (&scalars[at], (at + 1) % scalars.len());
        let swapped = [[(at, own), (next, &other)], [(at, &other), (next, own)]];
        let [first, second] = swapped.map(|edits| fingerprint(&edited(&edits)));
        assert_ne!(first, second, "{own} and {other} changed places");
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok()
}

/// A different value that is as close as can be.
fn changed(scalar: &str) -> String {
    if let Some(open) = scalar.strip_suffix('"') {
        return format!("{open} \"");
    }
    let (digits, exponent) = scalar.split_at(scalar.find(['e', 'E']).unwrap_or(scalar.len()));
    match digits.strip_suffix(|c: char| c.is_ascii_digit()) {
        Some(start) => format!("{start}{}{exponent}", if digits.ends_with('1') { 2 } else { 1 }),
        None => format!("\"{scalar}\""),
    }
}

fn fingerprint(body: &str) -> Digest {
    let headers = headers("application/json");
    let mut digest = BodyDigest::new(&headers);
    digest.push(body.as_bytes());
    digest.end();
    identity(&SameCall::new().ignore("/nonce"), &headers, &digest).fingerprint
}
