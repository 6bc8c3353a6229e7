//! What a request's path says about which model API it is for.

use http::HeaderMap;
use serde_json::Value;

use crate::plan::Provider;

/// Where Vertex counts tokens for Anthropic's models.
pub(super) const VERTEX_COUNT: &str = "/count-tokens:rawPredict";

/// The provider of a POST. Other APIs have `/messages` and `/responses` too, so those need more.
pub(crate) fn recognise(path: &str, headers: &HeaderMap, body: Option<&Value>) -> Option<Provider> {
    let has = |key| body.is_some_and(|body| body.get(key).is_some());
    let path = path.trim_end_matches('/');
    let unread_at = |suffix| body.is_none() && path.ends_with(suffix);
    match path.rsplit(['/', ':']).next()? {
        "completions" if path.ends_with("/chat/completions") => Some(Provider::OpenAi),
        "responses" if has("model") || has("input") || unread_at("/v1/responses") => {
            Some(Provider::OpenAiResponses)
        }
        "messages" if headers.contains_key("anthropic-version") => Some(Provider::Anthropic),
        "messages" if has("model") && has("messages") => Some(Provider::Anthropic),
        "rawPredict" if path.ends_with(VERTEX_COUNT) => None,
        "rawPredict" | "streamRawPredict" if has("anthropic_version") => Some(Provider::Anthropic),
        "generateContent" | "streamGenerateContent" => Some(Provider::Gemini),
        _ => None,
    }
}

/// The id of the stored reply whose stream a GET of the Responses API takes up.
pub(crate) fn resumed_reply<'a>(path: &'a str, query: &str) -> Option<&'a str> {
    let (_, id) = path.rsplit_once("/responses/")?;
    query.split('&').any(|pair| pair.starts_with("starting_after=")).then_some(id)
}

/// Whether a POST to this path only has a model count or embed something.
pub(crate) fn is_side_call(path: &str) -> bool {
    let names = "embeddings moderations count_tokens input_tokens countTokens embedContent batchEmbedContents";
    path.rsplit(['/', ':']).next().is_some_and(|last| names.split(' ').any(|name| name == last))
        || path.ends_with(VERTEX_COUNT)
}

pub(super) fn without_version(path: &str) -> &str {
    path.strip_prefix("/v1").unwrap_or(path)
}
