//! The injecting proxy.

pub(crate) mod link;
pub(crate) mod tls;
