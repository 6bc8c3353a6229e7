//! Answers a scripted MCP server's HTTP requests, and keeps its sessions.

use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};

use super::rules::{self, Rejection, SESSION_VERSIONS, bad_request, is_request};
use super::{MockTool, methods};
use crate::lock::lock;
use crate::mock::request::{Undecodable, decoded_body, header};
use crate::protocol::responder::Responder;
use crate::protocol::response::{self, event_stream};
use crate::protocol::{mcp, sse};

pub(super) struct McpResponder {
    pub(super) tools: Arc<[MockTool]>,
    pub(super) strict: bool,
    /// The revision of each session that is still open. A client that starts again gets a new id.
    pub(super) sessions: Mutex<Vec<Option<&'static str>>>,
}

type Answer = Result<Response<Bytes>, Rejection>;

impl Responder for McpResponder {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        if !matches!(request.uri().path(), "/mcp" | "/mcp/") {
            return None;
        }
        let in_session = request.headers().contains_key(mcp::SESSION_HEADER)
            && !rules::is_stateless(request, &Value::Null, self.strict);
        let answer = match (request.method(), header(request, "last-event-id")) {
            (&Method::POST, _) => self.post(request),
            (&Method::GET, Some(event_id)) if in_session => self.resume(request, event_id),
            (&Method::DELETE, _) if in_session => {
                self.session(request, &Value::Null).map(|(index, _)| {
                    self.sessions()[index] = None;
                    response::new(200, [], "")
                })
            }
            _ => Ok(response::new(405, [("allow", "POST")], "")),
        };
        Some(answer.unwrap_or_else(|Rejection(status, error)| response::json(status, [], &error)))
    }
}

impl McpResponder {
    fn sessions(&self) -> MutexGuard<'_, Vec<Option<&'static str>>> {
        lock(&self.sessions)
    }

    fn answer(&self, request: &Value) -> Value {
        methods::answer(&self.tools, self.strict, request)
    }

    fn post(&self, request: &Request<Bytes>) -> Answer {
        let body = decoded_body(request).map_err(|Undecodable { status, problem }| {
            Rejection(status, mcp::error(&Value::Null, mcp::PARSE_ERROR, problem))
        })?;
        let message: Value = serde_json::from_slice(&body)
            .map_err(|_| bad_request(&Value::Null, mcp::PARSE_ERROR, "The body is not JSON"))?;
        if let Value::Array(batch) = &message {
            return self.batch(request, batch);
        }
        rules::check_message(&message)?;
        if is_request(&message) && message["method"] == "initialize" {
            return Ok(self.initialize(&message));
        }
        let stateless = rules::is_stateless(request, &message, self.strict);
        if stateless {
            rules::check_stateless(request, &message, self.strict)?;
        } else {
            self.session(request, &message)?;
        }
        if !is_request(&message) {
            return Ok(response::new(202, [], ""));
        }
        let answer = self.answer(&message);
        Ok(match answer["error"]["code"].as_i64() {
            Some(mcp::METHOD_NOT_FOUND) if stateless => response::json(404, [], &answer),
            None if is_streamed(request, &message) => {
                let resumable = header(request, mcp::VERSION_HEADER) == Some(SESSION_VERSIONS[0]);
                let opening = if resumable { opening_event(&message) } else { String::new() };
                event_stream(opening + &mcp::event(&answer))
            }
            _ => response::json(200, [], &answer),
        })
    }

    fn batch(&self, request: &Request<Bytes>, batch: &[Value]) -> Answer {
        let session = (!rules::is_stateless(request, &Value::Null, self.strict))
            .then(|| self.session(request, &Value::Null))
            .transpose()?;
        rules::check_batch(batch, session.map(|(_, version)| version))?;
        let requests = || batch.iter().filter(|message| is_request(message));
        let answers = Vec::from_iter(requests().map(|message| self.answer(message)));
        Ok(if answers.is_empty() {
            response::new(202, [], "")
        } else if requests().any(|message| is_streamed(request, message)) {
            event_stream(answers.iter().map(mcp::event).collect())
        } else {
            response::json(200, [], &answers.into())
        })
    }

    fn initialize(&self, message: &Value) -> Response<Bytes> {
        let (version, answer) = methods::initialize(message);
        let mut sessions = self.sessions();
        sessions.push(Some(version));
        let id = format!("session-{}", sessions.len());
        response::json(200, [(mcp::SESSION_HEADER, &*id)], &answer)
    }

    /// The index and the revision of the request's session, which must be open.
    fn session(
        &self,
        request: &Request<Bytes>,
        message: &Value,
    ) -> Result<(usize, &'static str), Rejection> {
        let problem =
            "Send the Mcp-Session-Id that `initialize` gave, or name a revision in `_meta`";
        let id = header(request, mcp::SESSION_HEADER)
            .ok_or_else(|| bad_request(message, mcp::INVALID_REQUEST, problem))?;
        let index =
            id.strip_prefix("session-").and_then(|n| n.parse::<usize>().ok()?.checked_sub(1));
        let unknown =
            || Rejection(404, mcp::standard_error(&message["id"], mcp::SESSION_NOT_FOUND));
        let open = index.and_then(|index| Some((index, (*self.sessions().get(index)?)?)));
        let session = open.ok_or_else(unknown)?;
        if self.strict {
            rules::check_session_version(request, message)?;
        }
        Ok(session)
    }

    fn resume(&self, request: &Request<Bytes>, event_id: &str) -> Answer {
        self.session(request, &Value::Null)?;
        let bytes = URL_SAFE_NO_PAD.decode(event_id).unwrap_or_default();
        let (id, name): (Value, String) = serde_json::from_slice(&bytes).map_err(|_| {
            bad_request(&Value::Null, mcp::INVALID_REQUEST, "Unknown Last-Event-ID")
        })?;
        let call = json!({ "id": id, "method": "tools/call", "params": { "name": name } });
        Ok(event_stream(mcp::event(&self.answer(&call))))
    }
}

fn is_streamed(request: &Request<Bytes>, message: &Value) -> bool {
    message["method"] == "tools/call"
        && header(request, "accept").is_some_and(|types| types.contains(sse::MEDIA_TYPE))
}

/// The event's id encodes the call, so resuming needs no state.
fn opening_event(call: &Value) -> String {
    let id = URL_SAFE_NO_PAD.encode(json!([call["id"], call["params"]["name"]]).to_string());
    format!("retry: 100\n{}", sse::write(None, Some(&id), ""))
}
