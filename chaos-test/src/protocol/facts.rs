//! What a request speaks and asks for.

use serde_json::Value;

use super::model;
use crate::plan::{Dialect, RequestView};

/// What an answer to a request must know of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Asked {
    pub(crate) dialect: Dialect,
    pub(crate) json: Option<Value>,
}

pub(crate) fn dialect(request: &RequestView<'_>) -> Dialect {
    let provider = (request.method == "POST")
        .then(|| model::recognise(request.path, request.headers, request.json));
    match provider.flatten() {
        Some(provider) => Dialect::Model(provider),
        None if rpc_calls(request.json).next().is_some() => Dialect::Mcp,
        None => Dialect::Http,
    }
}

/// The JSON-RPC requests and notifications in a body: one, or those of a batch.
pub(crate) fn rpc_calls(body: Option<&Value>) -> impl Iterator<Item = &Value> {
    let messages = body
        .map_or(&[][..], |body| body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice));
    messages
        .iter()
        .filter(|message| message.get("jsonrpc").is_some() && message["method"].is_string())
}

pub(crate) fn tool_called(call: &Value) -> Option<&str> {
    call["params"]["name"].as_str().filter(|_| call["method"] == "tools/call")
}
