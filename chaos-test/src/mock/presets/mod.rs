//! Scripted models and a scripted MCP server.
