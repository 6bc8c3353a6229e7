//! Answers a scripted MCP server's lines over stdio.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::rules::{self, Rejection, bad_request, is_request};
use super::{MockTool, methods};
use crate::protocol::mcp;
use crate::protocol::responder::LineResponder;

pub(super) struct StdioResponder {
    pub(super) tools: Arc<[MockTool]>,
    pub(super) strict: bool,
    /// The revision that this start's `initialize` agreed on.
    pub(super) version: Option<&'static str>,
    /// Shared by a run's starts. A client that initializes its first server must do so again for
    /// the next, while a bare script may leave that out altogether.
    pub(super) client_initializes: Arc<AtomicBool>,
}

impl LineResponder for StdioResponder {
    fn respond(&mut self, line: &[u8]) -> Option<Value> {
        match serde_json::from_slice(line) {
            _ if line.trim_ascii().is_empty() => None,
            Ok(Value::Array(batch)) => self.batch(&batch),
            Ok(message) => self.message(&message),
            Err(_) => Some(mcp::standard_error(&Value::Null, mcp::PARSE_ERROR)),
        }
    }
}

impl StdioResponder {
    fn batch(&mut self, batch: &[Value]) -> Option<Value> {
        if let Err(Rejection(_, error)) = rules::check_batch(batch, self.version) {
            return Some(error);
        }
        let answers: Vec<_> = batch.iter().filter_map(|message| self.message(message)).collect();
        (!answers.is_empty()).then(|| answers.into())
    }

    fn message(&mut self, message: &Value) -> Option<Value> {
        let answer = rules::check_message(message)
            .and_then(|()| is_request(message).then(|| self.request(message)).transpose());
        answer.unwrap_or_else(|Rejection(_, error)| Some(error))
    }

    fn request(&mut self, request: &Value) -> Result<Value, Rejection> {
        if request["method"] == "initialize" {
            let (version, answer) = methods::initialize(request);
            self.version = Some(version);
            self.client_initializes.store(true, Ordering::Relaxed);
            return Ok(answer);
        }
        let is_too_early = self.version.is_none()
            && self.client_initializes.load(Ordering::Relaxed)
            && request["method"] != "ping";
        match mcp::stated_version(request) {
            Some(version) => {
                rules::check_stated_version(request, version)?;
                rules::check_capabilities(request, self.strict)?;
            }
            None if is_too_early => {
                let problem = "This server has just started: send `initialize` again";
                return Err(bad_request(request, mcp::INVALID_REQUEST, problem));
            }
            None => {}
        }
        Ok(methods::answer(&self.tools, self.strict, request))
    }
}
