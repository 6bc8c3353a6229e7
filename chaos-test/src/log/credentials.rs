//! What a request's credentials are, so that renewing them can be told from asking again.
//!
//! The lists are closed, since a page token or a request id that was taken for a credential would
//! make every blind retry look fair.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{Token, presigned, query};
use crate::plan::{RequestView, SameCall};

const HEADERS: &str = "api-key api-token apikey authorization cf-access-token circle-token cookie \
    dd-api-key dd-application-key deploy-token fastly-key job-token ocp-apim-subscription-key \
    private-token x-access-token x-algolia-api-key x-amz-s3session-token x-amz-security-token \
    x-api-key x-api-token x-apikey x-auth-key x-auth-token x-authorization x-consul-token \
    x-figma-token x-firebase-appcheck x-functions-key x-goog-api-key x-honeycomb-team \
    x-jfrog-art-api x-nomad-token x-postmark-server-token x-rapidapi-key x-session-token \
    x-shopify-access-token x-subscription-token x-vault-token x-zumo-auth xi-api-key";
const PARAMETERS: &str = "access-token access_token accesstoken api-key api_key api_token apikey \
    app_key appid auth auth_token id_token job_token jwt oauth_token private_token subscription-key \
    x-amz-security-token";
/// `key` as often names a record, so it counts only if it starts as a key of Google's does.
const GOOGLE_KEY: &[u8] = b"AIza";

static KNOWN_HEADERS: LazyLock<HashSet<&str>> = LazyLock::new(|| HEADERS.split(' ').collect());

/// Whether a header is better not shown. This is far wider than the lists.
pub(crate) fn sounds_secret(name: &str) -> bool {
    let words = ["auth", "cookie", "key", "secret", "session", "signature", "token"];
    words.iter().any(|word| name.contains(word))
}

pub(crate) fn is_header(same_call: &SameCall, name: &str) -> bool {
    let is_own = same_call.credentials.iter().any(|own| own.eq_ignore_ascii_case(name));
    is_own || KNOWN_HEADERS.contains(name)
}

pub(crate) fn is_parameter(same_call: &SameCall, name: &[u8], value: &[u8]) -> bool {
    let is_it = |known: &str| known.as_bytes().eq_ignore_ascii_case(name);
    PARAMETERS.split(' ').chain(same_call.credentials.iter().map(String::as_str)).any(is_it)
        || is_it("key") && value.starts_with(GOOGLE_KEY)
}

/// Stands for all of them together.
pub(super) fn of(request: &RequestView<'_>, same_call: &SameCall) -> Token {
    let headers = request.headers.iter().filter(|(name, _)| is_header(same_call, name.as_str()));
    let headers = headers
        .map(|(name, value)| (name.as_str().as_bytes().into(), signer(value.as_bytes()).into()));
    let is_signed = presigned::Scheme::of(request.query).is_some();
    let parameters = query::pairs(request.query.as_bytes()).filter_map(|(name, value)| {
        match presigned::key(&name, &value).filter(|_| is_signed) {
            Some(key) => Some((name, key.to_vec().into())),
            None => is_parameter(same_call, &name, &value).then_some((name, value)),
        }
    });
    let mut all: Vec<_> = headers.chain(parameters).collect();
    all.sort_unstable();
    if all.is_empty() { Token::default() } else { Token::of(all) }
}

pub(super) fn url_signature(query: &str) -> Option<Token> {
    let scheme = presigned::Scheme::of(query)?;
    let mut pairs = query::pairs(query.as_bytes());
    pairs.find(|(name, _)| scheme.is_the_signature(name)).map(|(_, signature)| Token::of(signature))
}

/// A signature changes with the clock or a nonce, so only the key that made it counts.
fn signer(value: &[u8]) -> &[u8] {
    let between = |start: &str, ends: &[u8]| {
        let rest = &value[memchr::memmem::find(value, start.as_bytes())? + start.len()..];
        rest.split(|byte| ends.contains(byte)).next()
    };
    let key = match value.split(|byte| *byte == b' ').next().unwrap_or_default() {
        b"OAuth" => between("oauth_token=\"", b"\"").or(between("oauth_consumer_key=\"", b"\"")),
        b"AWS" | b"SharedKey" | b"SharedKeyLite" | b"OSS" | b"OBS" | b"acs" => between(" ", b":"),
        b"Hawk" => between("id=\"", b"\""),
        b"Signature" => between("keyId=\"", b"\""),
        // AWS's SigV4, and the schemes of Google, Azure, Alibaba and Tencent that follow it.
        _ => between(" Credential=", b"/,&"),
    };
    key.unwrap_or(value)
}
