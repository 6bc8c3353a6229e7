//! Builds and tears down wiremock servers.

pub(crate) mod presets;
mod server;
mod source;
mod tools;

pub(crate) use server::MockHost;
pub use source::IntoMocks;
pub(crate) use source::MockSource;
pub(crate) use tools::ScriptedTools;
