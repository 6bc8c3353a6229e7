//! The code under test.

mod function;
mod output;
#[cfg(feature = "scenarios")]
pub(crate) mod process;

use std::pin::Pin;
use std::sync::Arc;

pub use output::WorkloadOutput;
pub(crate) use output::end_of;

use crate::log::WorkloadEnd;

pub(crate) type Running = Pin<Box<dyn Future<Output = WorkloadEnd>>>;

/// A function of `Handle`, or a program. A function's panics are caught.
#[derive(Clone)]
pub(crate) enum Workload<Handle> {
    Async(Arc<dyn Fn(Handle) -> Running + Send + Sync>),
    Blocking(Arc<dyn Fn(Handle) -> WorkloadEnd + Send + Sync>),
    #[cfg(feature = "scenarios")]
    Command(crate::plan::CommandWorkload),
}
