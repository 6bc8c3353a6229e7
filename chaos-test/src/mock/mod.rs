//! What answers for a dependency that has no upstream.
//!
//! Scripted models, the MCP server and routes are responders. A wiremock server
//! carries them wherever Rust code can ask for `mock_server()`. It keeps every request, so a
//! command, which cannot ask, has them called in process. So does a long conversation with a model,
//! once the server is full.
//!
//! The server is started with the run. wiremock could be given earlier requests only by sending them
//! again, which would change their framing and stall the test.

mod handlers;
pub(crate) mod presets;
mod request;
mod route;
mod server;
mod source;
#[cfg(test)]
mod tests;
mod tools;

pub(crate) use handlers::Handlers;
pub(crate) use presets::llm::RunningModel;
pub use route::{MockEvent, MockResponse, MockRoute};
pub(crate) use server::MockHost;
pub use source::IntoMocks;
pub(crate) use source::MockSource;
pub(crate) use tools::ScriptedTools;
