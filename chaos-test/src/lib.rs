//! Prove that an AI agent, or any retry code, recovers when its dependencies fail.
//!
//! [`#[chaos_test]`](macro@chaos_test) starts a mock and a fault-injecting proxy, runs the
//! function, and asserts a verdict from the traffic:
//!
//! ```test_harness
//! use chaos_test::prelude::*;
//!
//! #[chaos_test(fault = Fault::http_error(503), schedule = [1, 2], clock = Clock::Virtual)]
//! async fn retries_on_503(chaos: Chaos) -> reqwest::Result<()> {
//!     while reqwest::get(chaos.url()).await?.status() == 503 {
//!         tokio::time::sleep(secs(10)).await; // Takes no real time.
//!     }
//!     Ok(())
//! }
//! ```
//!
//! The test fails if the fault never fires, if the function fails, and also if it succeeds though
//! the broken call never did. A failure prints the timeline and what to change.
//!
//! | To | See |
//! |---|---|
//! | Break something | [`Fault`], aimed by a [`Target`] and a [`Schedule`] |
//! | Say what must hold | [`Expect`], and each finding's [`Reason`] |
//! | Reach the proxy, the mocks and the calls so far | [`Chaos`] |
//! | Stand in for a model or an MCP server | [`llm`], [`mcp`] |
//! | Serve ranges, resumable streams or responses in turn | [`MockRoute`] |
//! | Test an agent that is a server | [`Service`] |
//! | Make waiting free | [`Clock`] |
//! | Do without the macro | [`Experiment`], [`Session`], [`Report`] |
//! | Search for failures | [`Explore`], [`breaking_point()`] |
//! | Run a folder of YAML scenarios | `Suite` |
//!
//! The `scenarios` feature, on by default, adds `Suite`. `tls` adds `https://` upstreams, and `cli`
//! the `chaos-test` binary.
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

#[cfg(feature = "cli")]
mod cli;
mod experiment;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod inject;
mod judge;
mod lock;
mod log;
#[doc(hidden)]
pub mod macro_support;
mod mock;
mod network;
// Parts of its tables are read only by `scenario`.
#[cfg_attr(not(feature = "scenarios"), expect(dead_code, unused_imports))]
mod plan;
mod protocol;
mod proxy;
mod recording;
mod report;
mod run;
#[cfg(feature = "cli")]
mod saved;
#[cfg(feature = "scenarios")]
mod scenario;
mod search;
#[cfg(feature = "scenarios")]
mod suite;
mod tls;
mod tolerances;
#[cfg(feature = "cli")]
mod toxiproxy;
mod tracer;
mod workload;

/// The attribute that makes a chaos test.
///
/// ```test_harness
/// use chaos_test::prelude::*;
///
/// // Two tests: `reports_it::reset` and `reports_it::unavailable`.
/// #[chaos_test(
///     matrix(fault = [reset = Fault::http_reset(), unavailable = Fault::http_error(503)]),
///     expect = Expect::gives_up(),
/// )]
/// async fn reports_it(chaos: Chaos) -> reqwest::Result<()> {
///     reqwest::get(chaos.url()).await?.error_for_status().map(drop)
/// }
/// ```
///
pub use chaos_test_macros::chaos_test;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as cli_main;
pub use experiment::{Experiment, breaking_point, breaking_point_blocking};
pub use mock::presets::{MockTool, Reply, llm, mcp};
pub use mock::{IntoMocks, MockEvent, MockResponse, MockRoute};
pub use plan::{
    Attempt, Call, Clock, Direction, Error, Expect, Explore, Fault, Poison, Provider, Reason,
    RequestView, RetryHint, Rule, SameCall, Schedule, Service, StreamAt, Target, Verdict, millis,
    secs,
};
pub use proxy::CallError;
pub use report::exploration::{Exploration, ExploredFailure};
pub use report::{Finding, Report};
pub use run::{Chaos, Dependency, Injection, Session};
pub use search::BreakingPoint;
pub use serde_json::json;
#[cfg(feature = "scenarios")]
pub use suite::Suite;
pub use wiremock;
pub use workload::WorkloadOutput;

/// What most tests need: `use chaos_test::prelude::*;`
// A name that is added here can clash with another glob import in a user's test.
pub mod prelude {
    #[cfg(feature = "scenarios")]
    pub use crate::Suite;
    pub use crate::{
        Attempt, Call, CallError, Chaos, Clock, Dependency, Direction, Error, Expect, Experiment,
        Explore, Fault, MockTool, Poison, Provider, Reason, Reply, Report, RetryHint, Rule,
        SameCall, Schedule, Session, StreamAt, Target, Verdict, chaos_test, json, llm, mcp, millis,
        secs, wiremock,
    };
}

/// The settings of every property test: the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
