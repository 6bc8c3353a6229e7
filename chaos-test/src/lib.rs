//! Prove that an AI agent, or any retry code, recovers when its dependencies fail.
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]
#![allow(dead_code, unused_imports)]

#[cfg(feature = "cli")]
mod cli;
mod mock;
mod plan;
mod protocol;
mod proxy;
#[cfg(feature = "scenarios")]
mod scenario;
mod search;
#[cfg(feature = "scenarios")]
mod suite;
#[cfg(feature = "cli")]
mod toxiproxy;
mod workload;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as cli_main;
pub use mock::presets::*;
pub use plan::{
    Attempt, Call, Clock, Direction, Error, Expect, Explore, Fault, Poison, Provider, Reason,
    RequestView, RetryHint, Rule, SameCall, Schedule, StreamAt, Target, Verdict, millis, secs,
};
pub use search::*;
pub use serde_json::json;
#[cfg(feature = "scenarios")]
pub use suite::*;
pub use wiremock;
