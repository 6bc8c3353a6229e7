//! Scripted models and a scripted MCP server.

mod conversations;
pub mod llm;
pub mod mcp;
mod reply;

pub use mcp::tool::MockTool;
pub use reply::Reply;
