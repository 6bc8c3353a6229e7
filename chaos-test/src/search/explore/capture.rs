//! Keeps what a run's log leaves out and its cell shows: a command's output, and the bodies.

use std::sync::{Arc, Mutex};

use crate::lock::lock;
use crate::log::{Log, WorkloadEnd};
use crate::proxy::{Room, Transcript};
use crate::report::exploration::cell::excerpt;
use crate::run::Watcher;
use crate::workload::process::{Captured, Stream};

pub(super) struct Capture {
    /// The log has these only if the command exited by itself.
    streams: Mutex<Vec<(&'static str, String)>>,
    transcript: Option<Arc<Transcript>>,
}

impl Capture {
    /// It keeps bodies if it is given room for them.
    pub(super) fn new(room: Option<Room>) -> Self {
        Self { streams: Mutex::default(), transcript: room.map(Transcript::new).map(Arc::new) }
    }

    /// What the workload returned or printed, without the secrets.
    pub(super) fn output(&self, log: &Log, secrets: &[String]) -> String {
        let own = match log.workload_end() {
            Some(WorkloadEnd::Returned { output }) => Some(("returned Ok", output)),
            Some(WorkloadEnd::Failed { error }) => Some(("returned Err", error)),
            Some(WorkloadEnd::Panicked { message }) => Some(("panicked", message)),
            _ => None,
        };
        let streams = lock(&self.streams);
        let parts = own.into_iter().chain(streams.iter().map(|(name, text)| (*name, text)));
        parts.map(|(name, text)| excerpt(name, text, secrets)).collect()
    }

    pub(super) fn take_messages(&self) -> Vec<(String, Vec<u8>)> {
        self.transcript.as_ref().map(|it| it.take_files()).unwrap_or_default()
    }
}

impl Watcher for Capture {
    fn closed(&self, stream: &Stream, captured: &Captured) {
        if stream.is_workload && captured.length > 0 {
            let name = if stream.is_stderr { "stderr" } else { "stdout" };
            lock(&self.streams).push((name, captured.text()));
        }
    }

    fn transcript(&self) -> Option<Arc<Transcript>> {
        self.transcript.clone()
    }
}
