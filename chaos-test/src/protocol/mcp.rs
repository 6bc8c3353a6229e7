//! JSON-RPC, and MCP's Streamable HTTP transport.

use std::collections::BTreeMap;
use std::hash::Hash;

use serde_json::{Value, json};

use super::json::set;
use super::sse;

pub(crate) const SESSION_HEADER: &str = "mcp-session-id";
pub(crate) const VERSION_HEADER: &str = "mcp-protocol-version";

pub(crate) const PARSE_ERROR: i64 = -32700;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;
pub(crate) const SESSION_NOT_FOUND: i64 = -32001;
pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

pub(crate) fn is_message(json: &Value) -> bool {
    json["jsonrpc"] == "2.0"
}

pub(crate) fn is_id(json: &Value) -> bool {
    json.is_string() || json.is_number()
}

pub(crate) fn is_response(json: &Value) -> bool {
    match json {
        Value::Array(batch) => batch.iter().any(is_response),
        _ => json.get("result").or(json.get("error")).is_some(),
    }
}

/// Whether a response, or one in a batch, asks the client to send its request again with more.
pub(crate) fn requires_input(json: &Value) -> bool {
    match json {
        Value::Array(batch) => batch.iter().any(requires_input),
        _ => json["result"]["resultType"] == "input_required",
    }
}

/// What a request has in common with those that bring the input which the server then requires.
pub(crate) fn call_without_input(request: &Value) -> Option<impl Hash> {
    let method = request["method"].as_str().filter(|_| is_message(request))?;
    let is_own = |key: &str| !matches!(key, "inputResponses" | "requestState" | "_meta");
    let params = request["params"].as_object()?.iter().filter(|(key, _)| is_own(key));
    Some((method, BTreeMap::from_iter(params)))
}

/// The revision that a request names for itself, as each has done since 2026-07-28.
pub(crate) fn stated_version(request: &Value) -> Option<&str> {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

/// The response to `request`, in the form of the request's own revision.
pub(crate) fn result(request: &Value, mut result: Value) -> Value {
    if stated_version(request).is_some() {
        set(&mut result, "resultType", "complete");
    }
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

/// A message as an event of a stream.
pub(crate) fn event(message: &Value) -> String {
    sse::write(Some("message"), None, &message.to_string())
}

pub(crate) fn tool_result(text: &str, is_error: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}

/// Where JSON-RPC has a null id, MCP has none.
pub(crate) fn error(id: &Value, code: i64, message: &str) -> Value {
    let error = json!({ "code": code, "message": message });
    match is_id(id) {
        true => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        false => json!({ "jsonrpc": "2.0", "error": error }),
    }
}

/// An error with the message that goes with its code.
pub(crate) fn standard_error(id: &Value, code: i64) -> Value {
    let message = match code {
        PARSE_ERROR => "Parse error",
        INVALID_REQUEST => "Invalid Request",
        METHOD_NOT_FOUND => "Method not found",
        INVALID_PARAMS => "Invalid params",
        INTERNAL_ERROR => "Internal error",
        SESSION_NOT_FOUND => "Session not found",
        _ => "Server error",
    };
    error(id, code, message)
}
