//! What HTTP, SSE, each model provider, MCP and gRPC look like. Nothing here does I/O.

mod classify;
pub(crate) mod coding;
mod event_role;
pub(crate) mod facts;
pub(crate) mod failure_words;
pub(crate) mod grpc;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod marker;
pub(crate) mod mcp;
pub(crate) mod model;
pub(crate) mod observer;
pub(crate) mod replay;
pub(crate) mod responder;
pub(crate) mod response;
pub(crate) mod sse;
pub(crate) mod stdio;
pub(crate) mod transform;

#[cfg(test)]
mod testing;
pub(crate) mod websocket;
