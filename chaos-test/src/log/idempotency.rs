//! What a request's idempotency key is.

use serde_json::Value;

use super::Token;
use super::query::{Pair, pairs};
use crate::plan::{RequestView, SameCall};

/// The names that do not say what they are, in lower case.
const OTHER_NAMES: [&str; 7] = [
    "opc-retry-token",
    "paypal-request-id",
    "repeatability-request-id",
    "x-amzn-client-token",
    "x-amz-client-token",
    "clienttoken",
    "clientrequesttoken",
];

/// With one of these in its name, as in `Idempotency-Expiry`, a value is no key.
const ABOUT_A_KEY: [&str; 7] = ["attempt", "enabled", "expir", "replay", "retry", "time", "ttl"];

/// The test's own name comes first, then a header, and then a field. `form` is a URL-encoded body.
pub(super) fn key(request: &RequestView<'_>, form: &[u8], same_call: &SameCall) -> Option<Token> {
    let body = request.json.unwrap_or(&Value::Null);
    let form: Vec<_> = pairs(form).collect();
    let query: Vec<_> = pairs(request.query.as_bytes()).collect();
    let own = same_call.idempotency_keys.iter().filter_map(|name| match name.strip_prefix('/') {
        Some(field) => body
            .pointer(name)
            .and_then(Value::as_str)
            .or_else(|| as_text(&form).find(|(name, _)| *name == field).map(|(_, value)| value)),
        None => request.header(name),
    });
    let headers = request.headers.iter().filter(|(name, _)| is_a_key(name.as_str()));
    let headers = headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    // The top level of an MCP call is its tool's arguments.
    let objects = [body, &body["params"]["arguments"]].into_iter().filter_map(Value::as_object);
    let fields = objects.flatten().filter_map(|(name, it)| Some((name.as_str(), it.as_str()?)));
    let fields =
        fields.chain(as_text(&form)).chain(as_text(&query)).filter(|(name, _)| is_a_key(name));
    let mut known: Vec<_> = headers.chain(fields).collect();
    // As in `X-Idempotent: true`.
    known.retain(|(_, value)| !["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(value)));
    known.sort_by_key(|(name, _)| !name.to_ascii_lowercase().ends_with("key"));
    // The draft standard quotes the key, and most clients do not.
    let mut keys =
        own.chain(known.into_iter().map(|(_, key)| key)).map(|key| key.trim_matches('"'));
    keys.find(|key| !key.is_empty()).map(Token::of)
}

fn is_a_key(name: &str) -> bool {
    const WORD: &[u8] = b"idempoten";
    let tells_of_a_key = || ABOUT_A_KEY.iter().any(|it| name.to_ascii_lowercase().contains(it));
    name.as_bytes().windows(WORD.len()).any(|part| part.eq_ignore_ascii_case(WORD))
        && !tells_of_a_key()
        || OTHER_NAMES.iter().any(|other| other.eq_ignore_ascii_case(name))
}

fn as_text<'a>(pairs: &'a [Pair<'_>]) -> impl Iterator<Item = (&'a str, &'a str)> {
    pairs
        .iter()
        .filter_map(|(name, value)| str::from_utf8(name).ok().zip(str::from_utf8(value).ok()))
}
