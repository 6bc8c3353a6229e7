//! One experiment's life: start, deadline, teardown, artifacts.

pub(crate) mod artifacts;
mod chaos;
mod context;
mod dependencies;
mod dependency;
pub(crate) mod environment;
pub(crate) mod interrupt;
mod keeper;
#[cfg(feature = "scenarios")]
mod programs;
mod rig;
mod session;
mod setup;
mod watcher;
mod worker;

pub use chaos::{Chaos, Injection};
pub(crate) use context::Context;
pub(crate) use dependencies::{Dependencies, Remake};
pub use dependency::Dependency;
pub use session::Session;
pub(crate) use setup::{Setup, failed_baseline};
pub(crate) use watcher::Watcher;

pub(crate) type Workload = crate::workload::Workload<Chaos>;
