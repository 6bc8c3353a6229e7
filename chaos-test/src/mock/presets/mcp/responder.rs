//! Answers a scripted MCP server's requests, and keeps its sessions.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};

use super::MockTool;
use crate::protocol::json::with;
use crate::protocol::responder::Responder;
use crate::protocol::response::{self, event_stream};
use crate::protocol::{mcp, sse};

const STATELESS_VERSION: &str = "2026-07-28";
/// Newest first. Only the newest opens a stream with an empty event, which older clients reject.
const SESSION_VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

pub(super) struct McpResponder {
    pub(super) tools: Arc<[MockTool]>,
    /// Whether each session is still open. A client that starts again must get a new id.
    pub(super) sessions: Mutex<Vec<bool>>,
}

/// An HTTP status and the JSON-RPC error that goes with it.
struct Rejection(u16, Value);

type Answer = Result<Response<Bytes>, Rejection>;

fn bad_request(message: &Value, code: i64, problem: &str) -> Rejection {
    Rejection(400, mcp::error(&message["id"], code, problem))
}

fn header<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

impl Responder for McpResponder {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        if !matches!(request.uri().path(), "/mcp" | "/mcp/") {
            return None;
        }
        let in_session = request.headers().contains_key(mcp::SESSION_HEADER);
        let answer = match (request.method(), header(request, "last-event-id")) {
            (&Method::POST, _) => self.post(request),
            (&Method::GET, Some(event_id)) if in_session => self.resume(request, event_id),
            (&Method::DELETE, _) if in_session => {
                self.session(request, &Value::Null).map(|index| {
                    self.sessions()[index] = false;
                    response::new(200, [], "")
                })
            }
            _ => Ok(response::new(405, [("allow", "POST")], "")),
        };
        Some(answer.unwrap_or_else(|Rejection(status, error)| response::json(status, [], &error)))
    }
}

impl McpResponder {
    fn sessions(&self) -> MutexGuard<'_, Vec<bool>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, request: &Request<Bytes>) -> Answer {
        let message: Value = serde_json::from_slice(request.body())
            .map_err(|_| bad_request(&Value::Null, mcp::PARSE_ERROR, "The body is not JSON"))?;
        let (method, id) = (message["method"].as_str(), message.get("id"));
        let well_formed = mcp::is_message(&message)
            && (method.is_some() || mcp::is_response(&message))
            && id.is_none_or(|id| id.is_string() || id.is_number());
        if !well_formed {
            let problem = "The body must be one JSON-RPC 2.0 message";
            return Err(bad_request(&message, mcp::INVALID_REQUEST, problem));
        }
        let is_request = method.is_some() && id.is_some();
        if is_request && method == Some("initialize") {
            return Ok(self.initialize(&message));
        }
        let stateless = mcp::stated_version(&message).is_some()
            || !request.headers().contains_key(mcp::SESSION_HEADER)
                && header(request, mcp::VERSION_HEADER) == Some(STATELESS_VERSION);
        if !stateless {
            self.session(request, &message)?;
        } else if is_request {
            check_stateless(request, &message)?;
        }
        if !is_request {
            return Ok(response::new(202, [], ""));
        }
        let answer = self.rpc_response(&message);
        let streams =
            header(request, "accept").is_some_and(|types| types.contains(sse::MEDIA_TYPE));
        Ok(match answer["error"]["code"].as_i64() {
            Some(mcp::METHOD_NOT_FOUND) if stateless => response::json(404, [], &answer),
            None if streams && method == Some("tools/call") => {
                let resumable = header(request, mcp::VERSION_HEADER) == Some(SESSION_VERSIONS[0]);
                let opening = if resumable { opening_event(&message) } else { String::new() };
                event_stream(opening + &mcp::event(&answer))
            }
            _ => response::json(200, [], &answer),
        })
    }

    fn initialize(&self, message: &Value) -> Response<Bytes> {
        let asked = &message["params"]["protocolVersion"];
        let known = SESSION_VERSIONS.into_iter().find(|version| asked == version);
        let result = json!({
            "protocolVersion": known.unwrap_or(SESSION_VERSIONS[0]),
            "capabilities": { "tools": {} },
            "serverInfo": server_info(),
        });
        let mut sessions = self.sessions();
        sessions.push(true);
        let id = format!("session-{}", sessions.len());
        response::json(200, [(mcp::SESSION_HEADER, &*id)], &mcp::result(message, result))
    }

    /// The index of the request's session, which must be open.
    fn session(&self, request: &Request<Bytes>, message: &Value) -> Result<usize, Rejection> {
        let problem =
            "Send the Mcp-Session-Id that `initialize` gave, or name a revision in `_meta`";
        let id = header(request, mcp::SESSION_HEADER)
            .ok_or_else(|| bad_request(message, mcp::INVALID_REQUEST, problem))?;
        let index =
            id.strip_prefix("session-").and_then(|n| n.parse::<usize>().ok()?.checked_sub(1));
        let unknown =
            || Rejection(404, mcp::standard_error(&message["id"], mcp::SESSION_NOT_FOUND));
        index.filter(|index| self.sessions().get(*index) == Some(&true)).ok_or_else(unknown)
    }

    fn resume(&self, request: &Request<Bytes>, event_id: &str) -> Answer {
        self.session(request, &Value::Null)?;
        let bytes = URL_SAFE_NO_PAD.decode(event_id).unwrap_or_default();
        let (id, name): (Value, String) = serde_json::from_slice(&bytes).map_err(|_| {
            bad_request(&Value::Null, mcp::INVALID_REQUEST, "Unknown Last-Event-ID")
        })?;
        let call = json!({ "id": id, "method": "tools/call", "params": { "name": name } });
        Ok(event_stream(mcp::event(&self.rpc_response(&call))))
    }

    fn rpc_response(&self, request: &Value) -> Value {
        let cacheable = |result: Value| match mcp::stated_version(request) {
            Some(_) => with(&result, json!({ "ttlMs": 0, "cacheScope": "private" })),
            None => result,
        };
        let result = match request["method"].as_str() {
            Some("ping") => json!({}),
            Some("server/discover") => cacheable(json!({
                "supportedVersions": versions(),
                "capabilities": { "tools": {} },
                "_meta": { "io.modelcontextprotocol/serverInfo": server_info() },
            })),
            Some("tools/list") => cacheable(
                json!({ "tools": Value::from_iter(self.tools.iter().map(MockTool::listing)) }),
            ),
            Some("tools/call") => {
                let name = &request["params"]["name"];
                let Some(tool) = self.tools.iter().find(|tool| *name == tool.name) else {
                    let problem = format!("Unknown tool: {name}");
                    return mcp::error(&request["id"], mcp::INVALID_PARAMS, &problem);
                };
                tool.result()
            }
            _ => return mcp::standard_error(&request["id"], mcp::METHOD_NOT_FOUND),
        };
        mcp::result(request, result)
    }
}

fn server_info() -> Value {
    json!({ "name": "chaos-test", "version": env!("CARGO_PKG_VERSION") })
}

fn versions() -> Value {
    [STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).collect()
}

/// The event's id encodes the call, so resuming needs no state.
fn opening_event(call: &Value) -> String {
    let id = URL_SAFE_NO_PAD.encode(json!([call["id"], call["params"]["name"]]).to_string());
    format!("retry: 100\n{}", sse::write(None, Some(&id), ""))
}

/// A request without a session names its revision, and repeats parts of its body in headers.
fn check_stateless(request: &Request<Bytes>, message: &Value) -> Result<(), Rejection> {
    let version = mcp::stated_version(message).ok_or_else(|| {
        bad_request(message, mcp::INVALID_PARAMS, "`_meta` must name the protocol version")
    })?;
    if version != STATELESS_VERSION {
        let mut rejection =
            bad_request(message, mcp::UNSUPPORTED_VERSION, "Unsupported protocol version");
        rejection.1["error"]["data"] = json!({ "supported": versions(), "requested": version });
        return Err(rejection);
    }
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
    Ok(())
}

/// A value that a header cannot hold is sent as `=?base64?...?=`.
fn header_equals(sent: Option<&str>, value: &str) -> bool {
    sent == Some(value) || sent == Some(&format!("=?base64?{}?=", STANDARD.encode(value)))
}
