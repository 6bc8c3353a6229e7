//! Shows one scenario's events and output as they happen.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use clap::builder::styling::Style;

use crate::cli::output::{Channel, NOTABLE, QUIET};
use crate::plan::{Brief, millis};
use crate::report::events::{EventLine, Parameter, Payload};
use crate::report::printable;

/// How far the run may get ahead of a slow reader.
const BACKLOG: usize = 8192;

enum Message {
    Event(Box<EventLine>),
    Output { is_stderr: bool, line: String },
    End,
}

/// A thread that does the printing, so that a stalled reader stalls neither proxy nor watchdog.
pub(super) struct Live {
    feed: Feed,
    printer: Option<JoinHandle<()>>,
}

#[derive(Clone)]
pub(super) struct Feed {
    sender: SyncSender<Message>,
    unshown: Arc<AtomicU64>,
}

impl Live {
    pub(super) fn start(channel: Channel) -> Self {
        let (sender, messages) = sync_channel(BACKLOG);
        let feed = Feed { sender, unshown: Arc::default() };
        let unshown = Arc::clone(&feed.unshown);
        let printer = thread::spawn(move || {
            for message in messages {
                match message {
                    Message::Event(event) => show(channel, *event),
                    Message::Output { is_stderr, line } => {
                        let head =
                            format!("{:>8}  | ", if is_stderr { "stderr" } else { "stdout" });
                        channel.styled(QUIET, head, anstream::adapter::strip_str(&line));
                    }
                    Message::End => break,
                }
            }
            if let count @ 1.. = unshown.load(Ordering::Relaxed) {
                let note =
                    format!("{count} lines came too fast to show; the run's folder has them all");
                channel.styled(QUIET, note, "");
            }
        });
        Self { feed, printer: Some(printer) }
    }

    pub(super) fn feed(&self) -> Feed {
        self.feed.clone()
    }
}

/// Waits for what is left to be printed.
impl Drop for Live {
    fn drop(&mut self) {
        _ = self.feed.sender.send(Message::End);
        _ = self.printer.take().map(JoinHandle::join);
    }
}

impl Feed {
    /// Waiting for the reader would hold up the workload, and could change its verdict.
    fn offer(&self, message: Message) {
        if self.sender.try_send(message).is_err() {
            self.unshown.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) fn event(&self, event: EventLine) {
        self.offer(Message::Event(Box::new(event)));
    }

    pub(super) fn echo(&self, is_stderr: bool) -> Box<dyn Fn(&str) + Send> {
        let feed = self.clone();
        Box::new(move |line| feed.offer(Message::Output { is_stderr, line: line.to_owned() }))
    }
}

fn show(channel: Channel, event: EventLine) {
    let stands_out =
        matches!(event.payload, Payload::FaultInjected { .. } | Payload::OperationFailed { .. });
    if let Some(words) = describe(event.payload) {
        let line = format!("{:>8}  {}", Brief(millis(event.elapsed_ms)), printable(&words));
        channel.styled(if stands_out { NOTABLE } else { Style::new() }, line, "");
    }
}

/// `None` for what the verdict, which follows, says better.
fn describe(payload: Payload) -> Option<String> {
    let named = |name: String| {
        if name.is_empty() { "dependency".to_owned() } else { format!("dependency {name}") }
    };
    let spaced =
        |status: Option<u16>| status.map(|status| format!(" {status}")).unwrap_or_default();
    Some(match payload {
        Payload::RunStarted { scenario_name } => format!("running {scenario_name}"),
        Payload::DependencyStarted { dependency, pid, .. } => {
            format!("{} started (pid {pid})", named(dependency))
        }
        Payload::DependencyReady { dependency, base_url, .. } => {
            format!("{} is ready at {base_url}", named(dependency))
        }
        Payload::InjectorStarted { proxy_url, upstream_url, .. } => {
            format!("proxy {proxy_url} -> {upstream_url}")
        }
        Payload::WorkloadStarted { pid, .. } => format!("workload started (pid {pid})"),
        Payload::OperationObserved { operation_id, dependency, method, path, .. } => {
            let parts = [operation_id, dependency, method, path];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
        }
        Payload::FaultInjected { operation_id, fault_type, parameters, dry_run, .. } => {
            let numbers = parameters.iter().filter_map(|(key, value)| match value {
                Parameter::Count(count) => Some(format!(" {key}={count}")),
                _ => None,
            });
            let subject = operation_id.map(|id| id + " ").unwrap_or_default();
            let verb = if dry_run { "would inject" } else { "injected" };
            format!("{subject}{verb} {fault_type}{}", numbers.collect::<String>())
        }
        Payload::OperationFailed { operation_id, failure_kind, status_code, .. } => {
            format!("{operation_id} failed{} ({failure_kind})", spaced(status_code))
        }
        Payload::OperationSucceeded { operation_id, status_code, duration_ms, .. } => {
            format!("{operation_id} ok{} in {}", spaced(status_code), Brief(millis(duration_ms)))
        }
        Payload::WorkloadCompleted { exit_code: Some(code), .. } => {
            format!("workload ended with status {code}")
        }
        Payload::WorkloadCompleted { error, .. } => {
            error.unwrap_or("the run was interrupted".to_owned())
        }
        Payload::DependencyStopped { dependency, .. } => format!("{} stopped", named(dependency)),
        Payload::RetryObserved { .. } | Payload::RunError { .. } | Payload::RunCompleted { .. } => {
            return None;
        }
    })
}
