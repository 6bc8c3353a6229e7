//! A thread that does the printing, so that a stalled reader stalls neither proxy nor watchdog.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::output::{QUIET, styled_line};

/// How far the run may get ahead of a slow reader.
const BACKLOG: usize = 8192;
/// Lines gather for this long, so that a busy run does not pay a wake-up and a write for each.
const PAUSE: Duration = Duration::from_millis(1);

/// Dropping it waits for what is left to be printed.
pub(super) struct Printer {
    pub(super) queue: PrintQueue,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone)]
pub(super) struct PrintQueue {
    /// `None` ends the thread.
    sender: SyncSender<Option<Box<dyn FnOnce() -> String + Send>>>,
    dropped: Arc<AtomicU64>,
}

impl Printer {
    /// If any lines found the queue full, the last line is their number and then `too_fast`.
    pub(super) fn start(print: impl Fn(&str) + Send + 'static, too_fast: &'static str) -> Self {
        let (sender, lines) = sync_channel(BACKLOG);
        let queue = PrintQueue { sender, dropped: Arc::default() };
        let dropped = Arc::clone(&queue.dropped);
        let thread = thread::spawn(move || {
            let mut has_ended = false;
            while !has_ended && let Ok(first) = lines.recv() {
                let mut text = String::new();
                for line in [first].into_iter().chain(lines.try_iter().take(BACKLOG)) {
                    has_ended |= line.is_none();
                    text.extend(line.map(|line| line()));
                }
                print(&text);
                if !has_ended {
                    thread::park_timeout(PAUSE);
                }
            }
            if let count @ 1.. = dropped.load(Ordering::Relaxed) {
                print(&styled_line(QUIET, format_args!("{count} {too_fast}"), ""));
            }
        });
        Self { queue, thread: Some(thread) }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        _ = self.queue.sender.send(None);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

impl PrintQueue {
    /// Never waits for the reader, which would hold up the workload and could change its verdict.
    /// `line` gives a [`styled_line`], or nothing.
    pub(super) fn offer(&self, line: impl FnOnce() -> String + Send + 'static) {
        if self.sender.try_send(Some(Box::new(line))).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}
