//! What HTTP, SSE, each model provider, MCP and gRPC look like.
