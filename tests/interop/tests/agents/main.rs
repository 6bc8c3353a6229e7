//! Real, unmodified model and MCP clients against the scripted servers and the faults.

mod openai_client;
mod python_sdks;
mod rmcp_client;
mod scripted;
