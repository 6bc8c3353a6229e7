//! Streams, model providers, MCP and poisoned replies, through the public API.

mod budgets;
mod client;
mod hidden_failures;
mod histories;
mod leaks;
mod mcp_results;
mod mcp_revisions;
mod mcp_server;
mod model_endpoints;
mod poison;
mod provider_errors;
mod real_upstream;
mod script_choice;
mod scripted_models;
mod shipped_bugs;
mod stored_conversations;
mod streams;
mod thinking;
mod unknown_events;

use chaos_test::prelude::*;

const CLOCKS: [Clock; 2] = [Clock::Real, Clock::Virtual];

/// The report must name `reason` first, and its message must say `words`.
#[track_caller]
fn assert_finds(report: Report, reason: Reason, words: &str) {
    assert_eq!(report.reason(), reason, "{report}");
    assert!(report.to_string().contains(words), "{report}");
}
