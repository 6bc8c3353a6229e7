//! Bugs in clients of MCP over HTTP.

use chaos_test::prelude::*;
use reqwest::Response;
use serde_json::Value;

use crate::Twin::{self, Buggy, Mended};
use crate::client::*;
use crate::found_unaided;

fn server() -> Vec<Dependency> {
    let lookup = MockTool::new("lookup", "Ada").annotations(json!({ "readOnlyHint": true }));
    vec![Dependency::new("tools").mock(mcp::server([lookup, MockTool::new("refund", "paid")]))]
}

/// Each method makes one attempt, and the next opens a session if there is none.
struct Client {
    chaos: Chaos,
    session: Option<String>,
    forgets_dead_sessions: bool,
}

impl Client {
    fn new(chaos: Chaos) -> Self {
        Self { chaos, session: None, forgets_dead_sessions: true }
    }

    async fn post(&mut self, method: &str, params: Value) -> Tried<Response> {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut request = post(&self.chaos, "tools", "/mcp", &message)
            .header("accept", "application/json, text/event-stream");
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        send(request).await.map_err(|failure| {
            let is_gone = failure.status == Some(404);
            self.session.take_if(|_| is_gone && self.forgets_dead_sessions);
            Failure { is_permanent: failure.is_permanent && !is_gone, ..failure }
        })
    }

    async fn open(&mut self) -> Tried<()> {
        if self.session.is_none() {
            let me = json!({ "name": "test", "version": "1" });
            let hello =
                json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me });
            let response = self.post("initialize", hello).await?;
            let session = header(&response, "mcp-session-id");
            result_of(response).await?;
            self.session = session;
        }
        Ok(())
    }

    /// The listing tells that it only reads.
    async fn look_up(&mut self) -> Tried<Value> {
        retry(async || {
            self.open().await?;
            result_of(self.post("tools/list", json!({})).await?).await
        })
        .await?;
        retry(async || self.call("lookup").await).await
    }

    async fn call(&mut self, tool: &str) -> Tried<Value> {
        self.open().await?;
        result_of(self.post("tools/call", json!({ "name": tool, "arguments": {} })).await?).await
    }
}

async fn result_of(response: Response) -> Tried<Value> {
    let messages = match header(&response, "content-type").is_some_and(|it| it.contains("json")) {
        true => vec![response.json().await?],
        false => events(response).await.0,
    };
    let result = messages.into_iter().find_map(|mut it| it.get_mut("result").map(Value::take));
    result.ok_or_else(|| Failure::transient("no result came"))
}

fn text_of(result: Value) -> Tried<String> {
    match result["isError"] == true {
        true => Err(Failure::permanent("the tool failed")),
        false => Ok(result["content"][0]["text"].to_string()),
    }
}

#[test]
fn a_dead_session_is_used_again() {
    let client = async |chaos: Chaos, twin: Twin| {
        let mut client = Client { forgets_dead_sessions: twin == Mended, ..Client::new(chaos) };
        text_of(client.look_up().await?)
    };
    found_unaided(server, client, Reason::DeadSessionReused, "mcp_session_expired");
}

#[test]
fn a_result_marked_as_an_error_is_a_success() {
    let client = async |chaos: Chaos, twin: Twin| {
        let result = Client::new(chaos).look_up().await?;
        if twin == Mended {
            text_of(result)?;
        }
        Ok("the tool succeeded".to_owned())
    };
    found_unaided(server, client, Reason::RecoveryNotObserved, "mcp_tool_error");
}

#[test]
fn any_tool_call_is_replayed_after_a_broken_connection() {
    let client = async |chaos: Chaos, twin: Twin| {
        let mut client = Client::new(chaos);
        retry(async || client.open().await).await?;
        text_of(match twin {
            Buggy => retry(async || client.call("refund").await).await?,
            Mended => client.call("refund").await?,
        })
    };
    found_unaided(server, client, Reason::DuplicateEffect, "http_lost_response");
}
