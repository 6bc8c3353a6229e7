//! Builds and tears down wiremock servers.

pub(crate) mod presets;
