//! What each revision of MCP demands of a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use crate::mock::request::header;
use crate::protocol::mcp;

pub(super) const STATELESS_VERSION: &str = "2026-07-28";
/// Newest first. Only the newest opens a stream with an empty event, which older clients reject.
pub(super) const SESSION_VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", BATCH_VERSION];
/// The only revision that has batches.
const BATCH_VERSION: &str = "2025-03-26";

const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// An HTTP status and the JSON-RPC error that goes with it.
pub(super) struct Rejection(pub(super) u16, pub(super) Value);

type Checked = Result<(), Rejection>;

pub(super) fn bad_request(message: &Value, code: i64, problem: &str) -> Rejection {
    Rejection(400, mcp::error(&message["id"], code, problem))
}

fn require(holds: bool, message: &Value, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(bad_request(message, mcp::INVALID_REQUEST, problem)) }
}

pub(super) fn versions() -> Value {
    [STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).collect()
}

pub(super) fn is_request(message: &Value) -> bool {
    message["method"].is_string() && message.get("id").is_some()
}

/// Only a strict server lets the revision's header outweigh an `Mcp-Session-Id`.
pub(super) fn is_stateless(request: &Request<Bytes>, message: &Value, strict: bool) -> bool {
    mcp::stated_version(message).is_some()
        || header(request, mcp::VERSION_HEADER) == Some(STATELESS_VERSION)
            && (strict || !request.headers().contains_key(mcp::SESSION_HEADER))
}

/// The error with which a strict server answers a request that it could have served.
pub(super) fn strict_error(request: &Value) -> Option<Value> {
    let (id, arguments) = (&request["id"], &request["params"]["arguments"]);
    match request["method"].as_str()? {
        // The revisions without sessions have no `ping`.
        "ping" if mcp::stated_version(request).is_some() => {
            Some(mcp::standard_error(id, mcp::METHOD_NOT_FOUND))
        }
        "tools/call" if !matches!(arguments, Value::Null | Value::Object(_)) => {
            Some(mcp::error(id, mcp::INVALID_PARAMS, "`arguments` must be an object"))
        }
        _ => None,
    }
}

pub(super) fn check_message(message: &Value) -> Checked {
    let well_formed = mcp::is_message(message)
        && (message["method"].is_string() || mcp::is_response(message))
        && message.get("id").is_none_or(mcp::is_id);
    require(well_formed, message, "The body must be a JSON-RPC 2.0 message")
}

/// `version` is the one that the batch's session agreed on, if it has a session.
pub(super) fn check_batch(batch: &[Value], version: Option<&str>) -> Checked {
    let require = |holds, problem: &str| require(holds, &Value::Null, problem);
    let problem = format!("Only a session of revision {BATCH_VERSION} takes a batch");
    require(version == Some(BATCH_VERSION), &problem)?;
    require(!batch.is_empty(), "A batch must not be empty")?;
    let well_formed = batch.iter().all(|message| check_message(message).is_ok());
    require(well_formed, "Each item of a batch must be a JSON-RPC 2.0 message")?;
    let initializes = batch.iter().any(|message| message["method"] == "initialize");
    require(!initializes, "`initialize` must not be part of a batch")?;
    let responses = batch.iter().filter(|message| !message["method"].is_string()).count();
    require(responses == 0 || responses == batch.len(), "A batch must not mix in responses")
}

/// A client may leave the header out, since the session knows its revision.
pub(super) fn check_session_version(request: &Request<Bytes>, message: &Value) -> Checked {
    let sent = request.headers().get(mcp::VERSION_HEADER);
    let supported = sent.is_none_or(|sent| SESSION_VERSIONS.iter().any(|known| sent == known));
    let known = SESSION_VERSIONS.join(", ");
    require(supported, message, &format!("Unsupported protocol version; a session takes {known}"))
}

/// A request without a session names its revision and its client's capabilities, and repeats parts
/// of its body in headers.
pub(super) fn check_stateless(request: &Request<Bytes>, message: &Value, strict: bool) -> Checked {
    let problem = format!("Under revision {STATELESS_VERSION} a client sends no responses");
    require(!strict || message["method"].is_string(), message, &problem)?;
    if !is_request(message) {
        return Ok(());
    }
    let version = mcp::stated_version(message).ok_or_else(|| {
        bad_request(message, mcp::INVALID_PARAMS, "`_meta` must name the protocol version")
    })?;
    check_stated_version(message, version)?;
    let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
    let repeated = [
        (mcp::VERSION_HEADER, Some(version)),
        ("mcp-method", message["method"].as_str()),
        ("mcp-name", tool),
    ];
    for (name, expected) in repeated {
        if expected.is_some_and(|value| !header_equals(header(request, name), value)) {
            let problem = format!("The {name} header is missing or differs from the body");
            return Err(bad_request(message, mcp::HEADER_MISMATCH, &problem));
        }
    }
    check_capabilities(message, strict)
}

pub(super) fn check_capabilities(message: &Value, strict: bool) -> Checked {
    if strict && !message["params"]["_meta"][CAPABILITIES].is_object() {
        let problem = format!("`_meta` must hold {CAPABILITIES}, which may be {{}}");
        return Err(bad_request(message, mcp::INVALID_PARAMS, &problem));
    }
    Ok(())
}

pub(super) fn check_stated_version(message: &Value, version: &str) -> Checked {
    if version == STATELESS_VERSION {
        return Ok(());
    }
    let mut rejection =
        bad_request(message, mcp::UNSUPPORTED_VERSION, "Unsupported protocol version");
    rejection.1["error"]["data"] = json!({ "supported": versions(), "requested": version });
    Err(rejection)
}

/// A value that a header cannot hold is sent as `=?base64?...?=`.
fn header_equals(sent: Option<&str>, value: &str) -> bool {
    sent == Some(value) || sent == Some(&format!("=?base64?{}?=", STANDARD.encode(value)))
}
