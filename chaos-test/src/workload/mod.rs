//! The code under test.

#[cfg(feature = "scenarios")]
pub(crate) mod process;
