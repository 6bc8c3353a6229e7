//! Holds today's product to the last release: whatever that offered must still be there, unchanged.
//! Additions pass.
//!
//! Each surface is reduced to lines that are true of it, and every line of the release must still
//! be true. These tests need git's history and run Cargo themselves, so they are part of `.ci/run`
//! and not of a plain `cargo test`.
#![cfg(unix)]

mod command_line;
mod examples;
mod macro_keys;
mod rust_api;
mod scenario_keys;
mod support;
