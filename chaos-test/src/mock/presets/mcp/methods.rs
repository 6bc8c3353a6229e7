//! What a scripted MCP server says to each method, on any transport.

use serde_json::{Value, json};

use super::MockTool;
use super::rules::{self, SESSION_VERSIONS};
use crate::protocol::json::with;
use crate::protocol::mcp;

/// The revision that is agreed on, and the response.
pub(super) fn initialize(request: &Value) -> (&'static str, Value) {
    let asked = &request["params"]["protocolVersion"];
    let known = SESSION_VERSIONS.into_iter().find(|version| asked == version);
    let version = known.unwrap_or(SESSION_VERSIONS[0]);
    let result = json!({
        "protocolVersion": version,
        "capabilities": { "tools": {} },
        "serverInfo": server_info(),
    });
    (version, mcp::result(request, result))
}

pub(super) fn answer(tools: &[MockTool], strict: bool, request: &Value) -> Value {
    if strict && let Some(error) = rules::strict_error(request) {
        return error;
    }
    let cacheable = |result: Value| match mcp::stated_version(request) {
        Some(_) => with(&result, json!({ "ttlMs": 0, "cacheScope": "private" })),
        None => result,
    };
    let result = match request["method"].as_str() {
        Some("ping") => json!({}),
        Some("server/discover") => cacheable(json!({
            "supportedVersions": rules::versions(),
            "capabilities": { "tools": {} },
            "_meta": { "io.modelcontextprotocol/serverInfo": server_info() },
        })),
        Some("tools/list") => {
            cacheable(json!({ "tools": Value::from_iter(tools.iter().map(MockTool::listing)) }))
        }
        Some("tools/call") => {
            let name = &request["params"]["name"];
            let Some(tool) = tools.iter().find(|tool| *name == tool.name) else {
                let problem = format!("Unknown tool: {name}");
                return mcp::error(&request["id"], mcp::INVALID_PARAMS, &problem);
            };
            tool.result()
        }
        _ => return mcp::standard_error(&request["id"], mcp::METHOD_NOT_FOUND),
    };
    mcp::result(request, result)
}

fn server_info() -> Value {
    json!({ "name": "chaos-test", "version": env!("CARGO_PKG_VERSION") })
}
