//! Runs an experiment. A [`Setup`] or a [`Session`] gives each run to a `Runner`, which starts
//! the dependencies and proxies, watches the workload's deadline and tears everything down.

mod announce;
pub(crate) mod artifacts;
mod chaos;
mod collector;
mod context;
mod dependencies;
mod dependency;
pub(crate) mod environment;
mod interception;
pub(crate) mod interrupt;
mod jumps;
mod lives;
mod programs;
mod proxies;
mod record;
mod replay;
mod runner;
mod service;
mod session;
mod setup;
mod setup_error;
mod stdio_server;
mod watcher;

pub(crate) use announce::announce;
pub use chaos::{Chaos, Injection};
pub(crate) use collector::OutputCollector;
pub(crate) use context::Context;
#[cfg(feature = "cli")]
pub(crate) use context::RUN_ID;
#[cfg(feature = "scenarios")]
pub(crate) use context::shell_word;
pub(crate) use dependencies::{Dependencies, Remake};
pub use dependency::Dependency;
pub(crate) use record::Recorded;
pub(crate) use replay::{replayed, validate_replay};
pub use session::Session;
pub(crate) use setup::{Setup, failed_baseline};
pub(crate) use watcher::Watcher;

pub(crate) type Workload = crate::workload::Workload<Chaos>;
