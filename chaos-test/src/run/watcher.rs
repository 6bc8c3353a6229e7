//! How a run is followed as it goes.

use crate::log::Log;
use crate::plan::Plan;
use crate::report::Heading;
#[cfg(feature = "scenarios")]
use crate::workload::process::{Captured, Sink, Stream};

pub(crate) trait Watcher: Send + Sync {
    /// A trial starts. After a baseline comes a second, which replaces it.
    fn begin(&self, _heading: &Heading) {}

    /// Called with the log locked, so it must not wait for long.
    fn entry(&self, _heading: &Heading, _plan: &Plan, _log: &Log, _index: usize) {}

    /// Where a program's output goes while it runs.
    #[cfg(feature = "scenarios")]
    fn sink(&self, _stream: &Stream) -> Sink {
        Sink::default()
    }

    #[cfg(feature = "scenarios")]
    fn closed(&self, _stream: &Stream, _captured: &Captured) {}
}

/// For the trials of a search.
pub(super) struct Nobody;

impl Watcher for Nobody {}
