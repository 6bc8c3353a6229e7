//! Scripted models and a scripted MCP server.

pub mod llm;
pub mod mcp;
mod reply;

pub use mcp::tool::MockTool;
pub use reply::Reply;
