//! Lets a caller follow a run's log and its programs' output while the run goes on.

use std::sync::Arc;

use crate::log::Log;
use crate::plan::Plan;
use crate::proxy::Transcript;
use crate::report::Heading;
use crate::workload::process::{Captured, Sink, Stream};

pub(crate) trait Watcher: Send + Sync {
    /// A run starts. After a baseline it is called again, for the run that is reported.
    fn begin(&self, _heading: &Heading) {}

    /// Called with the log locked, so it must not wait for long.
    fn entry(&self, _heading: &Heading, _plan: &Plan, _log: &Log, _index: usize) {}

    /// Where a program's output goes while it runs.
    fn sink(&self, _stream: &Stream) -> Sink {
        Sink::default()
    }

    /// The program has ended, and this is what it wrote.
    fn closed(&self, _stream: &Stream, _captured: &Captured) {}

    /// Where the run's requests and replies are copied to, if anywhere.
    fn transcript(&self) -> Option<Arc<Transcript>> {
        None
    }
}

pub(super) struct NoWatcher;

impl Watcher for NoWatcher {}
