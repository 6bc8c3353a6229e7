//! Threads and runtimes that teardown never waits on for long.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// A runtime that may be dropped anywhere, and does not wait for a blocking task that is stuck.
pub(crate) struct OwnedRuntime(Option<Runtime>);

impl OwnedRuntime {
    pub(crate) fn build(builder: &mut Builder) -> io::Result<Self> {
        Ok(Self(Some(builder.enable_all().build()?)))
    }

    pub(crate) fn get(&self) -> &Runtime {
        self.0.as_ref().expect("only `drop` takes the runtime")
    }
}

impl Drop for OwnedRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// A thread that can be waited for with a deadline.
pub(crate) struct Worker {
    thread: JoinHandle<()>,
    /// Disconnects when the work is done.
    done: Receiver<()>,
}

impl Worker {
    pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        // With one type of closure, the code that starts a thread is compiled once.
        Self::spawn_boxed(name, Box::new(work))
    }

    fn spawn_boxed(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<Self> {
        /// As much as a program's main thread has, since a debug build's futures are large.
        const STACK_SIZE: usize = 8 * 1024 * 1024;
        let (working, done) = mpsc::channel();
        let builder = thread::Builder::new().name(name.replace('\0', "")).stack_size(STACK_SIZE);
        let thread = builder.spawn(move || {
            work();
            drop(working);
        })?;
        Ok(Self { thread, done })
    }

    pub(crate) fn ends_within(&self, limit: Duration) -> bool {
        self.done.recv_timeout(limit) == Err(RecvTimeoutError::Disconnected)
    }

    pub(crate) fn wait(self, limit: Duration) {
        if self.ends_within(limit) {
            _ = self.thread.join();
        }
    }
}
