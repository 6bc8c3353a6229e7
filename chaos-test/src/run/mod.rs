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
pub(crate) mod interrupt;
mod lives;
mod programs;
mod proxies;
mod runner;
mod service;
mod session;
mod setup;
mod setup_error;
mod stdio_server;
mod watcher;

pub(crate) use announce::announce;
pub use chaos::{Chaos, Injection};
pub(crate) use context::Context;
#[cfg(feature = "cli")]
pub(crate) use context::RUN_ID;
#[cfg(feature = "scenarios")]
pub(crate) use context::shell_word;
pub(crate) use dependencies::{Dependencies, Remake};
pub use dependency::Dependency;
pub use session::Session;
pub(crate) use setup::{Setup, failed_baseline};
pub(crate) use watcher::Watcher;

pub(crate) type Workload = crate::workload::Workload<Chaos>;
