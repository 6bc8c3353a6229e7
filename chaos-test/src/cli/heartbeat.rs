//! A line of progress now and then, for a log that no progress bar can be drawn in.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::output::Channel;
use super::ticker::Ticker;
use crate::lock::lock;
use crate::plan::{Brief, secs};
use crate::report::printable;

const INTERVAL: Duration = secs(10);

/// It has a thread of its own, since one run may outlast the interval. Dropping it ends the lines.
pub(super) struct Heartbeat {
    status: Arc<Mutex<String>>,
    _ticker: Ticker,
}

impl Heartbeat {
    /// None if stderr is a terminal.
    pub(super) fn on_stderr(name: &str) -> Option<Self> {
        let print = |line| Channel::Stderr.line(line);
        (!io::stderr().is_terminal()).then(|| Self::start(name, INTERVAL, print))
    }

    fn start(name: &str, interval: Duration, print: impl Fn(String) + Send + 'static) -> Self {
        let status = Arc::new(Mutex::new("running with no fault".to_owned()));
        let (name, latest, started) = (printable(name), Arc::clone(&status), Instant::now());
        let beat = move || {
            let (took, status) = (secs(started.elapsed().as_secs()), lock(&latest).clone());
            print(format!("exploring {name} for {}: {status}", Brief(took)));
        };
        Self { status, _ticker: Ticker::start(interval, beat) }
    }

    pub(super) fn set(&self, done: u64, due: u64, failed: u64) {
        *lock(&self.status) = format!("{done} of {due} runs done, {failed} failed");
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::plan::millis;

    #[test]
    fn lines_come_while_nothing_happens_and_end_with_it() {
        let (sender, lines) = mpsc::channel();
        let heartbeat = Heartbeat::start("a\nb", millis(1), move |line| _ = sender.send(line));
        let first = lines.recv().unwrap();
        assert!(
            first.starts_with("exploring a\\nb for ") && first.ends_with("no fault"),
            "{first}"
        );
        heartbeat.set(2, 5, 1);
        assert!(lines.iter().any(|line| line.ends_with(": 2 of 5 runs done, 1 failed")));
        drop(heartbeat);
        lines.try_iter().for_each(drop);
        assert_eq!(lines.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
