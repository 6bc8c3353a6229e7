//! A thread that does the printing, so that a stalled reader stalls neither proxy nor watchdog.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

/// How far the run may get ahead of a slow reader.
const BACKLOG: usize = 8192;

/// Dropping it waits for what is left to be printed.
pub(super) struct Printer {
    pub(super) queue: PrintQueue,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone)]
pub(super) struct PrintQueue {
    /// `None` ends the thread.
    sender: SyncSender<Option<Box<dyn FnOnce() + Send>>>,
    dropped: Arc<AtomicU64>,
}

impl Printer {
    /// At the end, `on_dropped` is told how many lines found the queue full, if any did.
    pub(super) fn start(on_dropped: impl FnOnce(u64) + Send + 'static) -> Self {
        let (sender, lines) = sync_channel(BACKLOG);
        let queue = PrintQueue { sender, dropped: Arc::default() };
        let dropped = Arc::clone(&queue.dropped);
        let thread = thread::spawn(move || {
            while let Ok(Some(print)) = lines.recv() {
                print();
            }
            if let count @ 1.. = dropped.load(Ordering::Relaxed) {
                on_dropped(count);
            }
        });
        Self { queue, thread: Some(thread) }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        _ = self.queue.sender.send(None);
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl PrintQueue {
    /// Never waits for the reader, which would hold up the workload and could change its verdict.
    pub(super) fn offer(&self, print: impl FnOnce() + Send + 'static) {
        if self.sender.try_send(Some(Box::new(print))).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}
