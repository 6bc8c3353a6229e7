//! Signs a scripted model's thinking, and refuses a history as each provider would if it does not
//! bring the signature back. A signature proves itself, so nothing is remembered.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{ErrorResponse, api};
use crate::plan::Provider;
use crate::protocol::json::{field, items, one_or_many, text};

/// A signature is this much of the thinking's digest, and as much of a digest of that.
const HALF: usize = 18;

/// Gemini takes these for a call that it did not make.
const PLACEHOLDERS: [&str; 2] =
    ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

/// Whether a `functionCall` of Gemini's was signed when it was sent.
pub(crate) type WasSigned<'a> = &'a dyn Fn(&Value) -> bool;

pub(super) fn sign(provider: Provider, thinking: &str) -> String {
    STANDARD.encode(sealed(provider, &Sha256::digest(thinking)[..HALF]))
}

fn sealed(provider: Provider, digest: &[u8]) -> Vec<u8> {
    let seal = Sha256::new().chain_update([provider as u8]).chain_update(digest).finalize();
    [digest, &seal[..HALF]].concat()
}

/// Google's SDKs keep a signature as bytes, and send it back in either alphabet.
fn decoded(signature: &str) -> Vec<u8> {
    STANDARD.decode(signature).or_else(|_| URL_SAFE.decode(signature)).unwrap_or_default()
}

fn is_genuine(provider: Provider, signature: &str) -> bool {
    let bytes = decoded(signature);
    bytes.get(..HALF).is_some_and(|digest| sealed(provider, digest) == bytes)
}

pub(crate) fn rejection(
    provider: Provider,
    request: &Value,
    was_signed: WasSigned<'_>,
) -> Option<ErrorResponse> {
    let bad_request = |message: String| api(provider).status_error(400, &message);
    match provider {
        // Chat Completions has no signatures.
        Provider::OpenAi => None,
        Provider::OpenAiResponses => in_items(request),
        Provider::Anthropic => in_messages(request).map(bad_request),
        Provider::Gemini => in_contents(request, was_signed).map(bad_request),
    }
}

/// Anthropic's signature covers the text, so an edited block is refused too.
fn in_messages(request: &Value) -> Option<String> {
    items(&request["messages"]).iter().enumerate().find_map(|(turn, message)| {
        let blocks = items(&message["content"]).iter().enumerate();
        blocks.filter(|(_, block)| block["type"] == "thinking").find_map(|(index, block)| {
            let place = format!("messages.{turn}.content.{index}");
            let Some(signature) = block["signature"].as_str() else {
                return Some(format!("{place}.thinking.signature: Field required"));
            };
            (signature != sign(Provider::Anthropic, text(&block["thinking"])))
                .then(|| format!("{place}: Invalid `signature` in `thinking` block"))
        })
    })
}

/// OpenAI finds a reasoning item by its id, unless it was told to store nothing.
fn in_items(request: &Value) -> Option<ErrorResponse> {
    let api = api(Provider::OpenAiResponses);
    items(&request["input"]).iter().find_map(|item| {
        let id = text(&item["id"]);
        match item["encrypted_content"].as_str().filter(|_| item["type"] == "reasoning") {
            Some(content) if is_genuine(Provider::OpenAiResponses, content) => None,
            Some(_) => {
                let message = format!("The encrypted content for item {id} could not be verified.");
                Some(api.status_error(400, &message).with_field("code", "invalid_encrypted_content"))
            }
            None => (id.starts_with("rs_") && request["store"] == false).then(|| {
                let message = format!(
                    "Item with id '{id}' not found. Items are not persisted when `store` is set to false."
                );
                api.status_error(404, &message).with_field("param", "input")
            }),
        }
    })
}

/// Gemini demands a signature on the first call of each step since the user last spoke.
fn in_contents(request: &Value, was_signed: WasSigned<'_>) -> Option<String> {
    let (mut missing, mut step_has_a_call) = (None, false);
    for (index, content) in one_or_many(&request["contents"]).iter().enumerate() {
        let parts = one_or_many(&content["parts"]);
        if content["role"] != "model" {
            let is_result = |part| !field(part, "functionResponse", "function_response").is_null();
            missing = missing.filter(|_| parts.iter().any(is_result));
            step_has_a_call = false;
        }
        for part in parts {
            let signature = text(field(part, "thoughtSignature", "thought_signature"));
            let stands_in = |it: &&str| signature == *it || decoded(signature) == it.as_bytes();
            let is_sound =
                is_genuine(Provider::Gemini, signature) || PLACEHOLDERS.iter().any(stands_in);
            if !signature.is_empty() && !is_sound {
                return Some("Corrupted thought signature.".to_owned());
            }
            let call = field(part, "functionCall", "function_call");
            if !call.is_null() && !step_has_a_call && signature.is_empty() && was_signed(call) {
                missing.get_or_insert((text(&call["name"]), index + 1));
            }
            step_has_a_call |= !call.is_null();
        }
    }
    missing.map(|(tool, position)| {
        format!(
            "Function call is missing a thought_signature in functionCall parts. Additional data, \
             function call `default_api:{tool}` , position {position}."
        )
    })
}
