//! What HTTP, SSE, each model provider, MCP and gRPC look like.

pub(crate) mod coding;
pub(crate) mod facts;
pub(crate) mod grpc;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod marker;
pub(crate) mod mcp;
pub(crate) mod model;
pub(crate) mod progress;
pub(crate) mod responder;
pub(crate) mod response;
pub(crate) mod sse;
pub(crate) mod tap;
pub(crate) mod transform;

#[cfg(test)]
mod testing;
