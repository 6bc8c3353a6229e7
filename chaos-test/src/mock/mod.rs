//! What answers for a dependency that has no upstream.
//!
//! Scripted models, the MCP server and routes are responders, which are called in this process.
//! A wiremock server carries them only beside a wiremock `Mock`, or once the test has asked for
//! `mock_server()`.

mod handlers;
mod host;
pub(crate) mod presets;
mod request;
mod route;
mod server;
mod source;
#[cfg(test)]
mod tests;
mod tools;

pub(crate) use handlers::Handlers;
pub(crate) use host::MockHost;
pub(crate) use presets::llm::RunningModel;
pub use route::{MockEvent, MockResponse, MockRoute};
pub use source::IntoMocks;
pub(crate) use source::MockSource;
pub(crate) use tools::ScriptedTools;
