//! Work that is done at an interval, whatever the run is busy with.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Dropping it ends the work. Its thread ends when the sender is dropped.
pub(super) struct Ticker(Option<(Sender<()>, JoinHandle<()>)>);

impl Ticker {
    /// The run must be able to do without the work, since its thread may not start.
    pub(super) fn start(interval: Duration, tick: impl Fn() + Send + 'static) -> Self {
        let (sender, ended) = mpsc::channel();
        let run = move || {
            while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        };
        Self(thread::Builder::new().spawn(run).ok().map(|thread| (sender, thread)))
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
