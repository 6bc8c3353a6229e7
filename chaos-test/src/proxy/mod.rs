//! The injecting proxy.

pub(crate) mod link;
