//! Scripted models and a scripted MCP server.

pub mod llm;
pub mod mcp;
mod reply;

pub use mcp::tool::MockTool;
pub use reply::Reply;

use crate::protocol::sse;

fn event_stream(events: String) -> wiremock::ResponseTemplate {
    let response = wiremock::ResponseTemplate::new(200).insert_header("cache-control", "no-cache");
    response.set_body_raw(events, sse::MEDIA_TYPE)
}
