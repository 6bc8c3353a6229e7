//! An agent that is a server, as a real process.
#![cfg(unix)]

mod files;
#[path = "../scenarios/project.rs"]
#[expect(dead_code)]
mod project;
mod rust;
mod virtual_clock;

const AGENT: &str = env!("CARGO_BIN_EXE_agent_service");
