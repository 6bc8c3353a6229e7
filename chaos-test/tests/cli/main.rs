//! The `chaos-test` binary, run as its users run it.
#![cfg(unix)]

mod about;
mod support;
