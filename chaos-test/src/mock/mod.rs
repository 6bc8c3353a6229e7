//! Builds and tears down wiremock servers.

pub(crate) mod presets;
mod server;
mod source;

pub(crate) use server::MockHost;
pub use source::IntoMocks;
pub(crate) use source::MockSource;
