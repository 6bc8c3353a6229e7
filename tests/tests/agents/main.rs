//! Streams, model providers, MCP and poisoned replies, through the public API.

mod budgets;
mod client;
mod hidden_failures;
mod leaks;
mod mcp_server;
mod poison;
mod provider_errors;
mod real_upstream;
mod scripted_models;
mod shipped_bugs;
mod streams;

use chaos_test::prelude::*;

const CLOCKS: [Clock; 2] = [Clock::Real, Clock::Virtual];

/// The report must name `reason` first, and its message must say `words`.
#[track_caller]
fn assert_finds(report: Report, reason: Reason, words: &str) {
    assert_eq!(report.reason(), reason, "{report}");
    assert!(report.to_string().contains(words), "{report}");
}
