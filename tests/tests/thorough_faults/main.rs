//! The faults and checks that came with the thorough set, each one aimed by hand.

mod backoff;
mod bodies;
mod chat;
mod commands;
mod connections;
mod hung_connects;
mod limits;
mod lives;
#[path = "../agents/client.rs"]
#[allow(dead_code, reason = "its bugs are for the tests of agents")]
mod model_client;
mod model_replies;
#[path = "../scenarios/project.rs"]
#[allow(dead_code, reason = "most of it is for the tests of suites")]
mod project;
mod sessions;
mod streams;
mod tool_loops;
mod uploads;
mod useless_replies;
mod waits;
mod websockets;
mod wire;

use chaos_test::prelude::*;

const CLOCKS: [Clock; 2] = [Clock::Real, Clock::Virtual];

/// The run must end for this reason, and its report must say `words`.
#[track_caller]
fn assert_ends(report: &Report, reason: Reason, words: &str) {
    assert!(report.reason() == reason && report.to_string().contains(words), "{words:?}\n{report}");
}
