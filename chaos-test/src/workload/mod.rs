//! The code under test: a function or a command, and the programs that a run starts.

mod function;
mod output;
pub(crate) mod process;
pub(crate) mod worker;

use std::pin::Pin;
use std::sync::Arc;

pub use output::WorkloadOutput;
pub(crate) use output::end_of;

use crate::log::WorkloadEnd;
use crate::plan::CommandWorkload;

type WorkloadFuture = Pin<Box<dyn Future<Output = WorkloadEnd>>>;

/// A function of `Handle`, or a program. A function's panics are caught.
#[derive(Clone)]
pub(crate) enum Workload<Handle> {
    Async(Arc<dyn Fn(Handle) -> WorkloadFuture + Send + Sync>),
    Blocking(Arc<dyn Fn(Handle) -> WorkloadEnd + Send + Sync>),
    #[cfg_attr(not(feature = "scenarios"), expect(dead_code))]
    Command(CommandWorkload),
}
