//! One experiment's life: start, deadline, teardown, artifacts.

mod artifacts;
mod chaos;
mod context;
mod dependency;
pub(crate) mod environment;
mod rig;
mod session;
mod setup;

pub use chaos::{Chaos, Injection};
pub(crate) use context::Context;
pub use dependency::Dependency;
pub use session::Session;
pub(crate) use setup::{Dependencies, Remake, Setup, failed_baseline};

pub(crate) type Workload = crate::workload::Workload<Chaos>;
