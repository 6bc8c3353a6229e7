//! `--verbose`: prints the library's `tracing` events to stderr.

use std::io;

use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;

use super::output::{Channel, QUIET, styled_line};
use super::printer::{PrintQueue, Printer};
use super::progress;

/// Events are printed until the result is dropped.
pub(super) fn start() -> Printer {
    let print = |lines: &str| progress::suspend(|| Channel::Stderr.write(lines));
    let printer = Printer::start(print, "events came too fast to be printed");
    let queue = printer.queue.clone();
    // A program that embeds the command line keeps its own subscriber.
    _ = tracing::subscriber::set_global_default(subscriber(move || queue.clone()));
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), "started");
    printer
}

/// Other crates' events are left out: those of hyper and h2 can hold headers, and so secrets.
fn subscriber(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> impl Subscriber {
    let lines = fmt::layer().with_timer(fmt::time::uptime()).with_ansi(false).with_writer(writer);
    let ours = Targets::new().with_target("chaos_test", Level::DEBUG);
    tracing_subscriber::registry().with(lines).with(ours)
}

/// The subscriber writes each event in one piece.
impl io::Write for PrintQueue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(event).into_owned();
        self.offer(move || styled_line(QUIET, line.trim(), ""));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_our_own_events_from_debug_up_are_printed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        tracing::subscriber::with_default(super::subscriber(file.reopen().unwrap()), || {
            let _span =
                tracing::error_span!(target: "h2::proto", "frame", key = "secret").entered();
            tracing::error!(target: "h2::codec", "secret");
            tracing::error!(target: "hyper", "secret");
            tracing::trace!(target: "chaos_test::proxy", "too fine");
            tracing::debug!(target: "chaos_test::proxy", attempt = 1, "decided");
        });
        let printed = std::fs::read_to_string(file).unwrap();
        assert_eq!(
            printed.split_once("s ").unwrap().1,
            "DEBUG chaos_test::proxy: decided attempt=1\n"
        );
    }
}
