//! Shows one scenario's events and output as they happen.

use clap::builder::styling::Style;

use crate::cli::output::{Channel, NOTABLE, QUIET, styled_line};
use crate::cli::printer::{PrintQueue, Printer};
use crate::plan::{Brief, millis};
use crate::report::events::{EventLine, Parameter, Payload};
use crate::report::printable;

#[derive(Clone)]
pub(super) struct LiveView(PrintQueue);

impl LiveView {
    /// Returns once `run` has, and all that it showed is printed.
    pub(super) fn during<T>(channel: Channel, run: impl FnOnce(Self) -> T) -> T {
        let too_fast = "lines came too fast to show; the run's folder has them all";
        let printer = Printer::start(move |lines| channel.write(lines), too_fast);
        run(Self(printer.queue.clone()))
    }

    pub(super) fn event(&self, event: EventLine) {
        self.0.offer(move || line_of(event).unwrap_or_default());
    }

    /// Shows each line of one of the workload's output streams.
    pub(super) fn echo(&self, is_stderr: bool) -> Box<dyn Fn(&str) + Send + Sync> {
        let queue = self.0.clone();
        let head = if is_stderr { "  stderr  | " } else { "  stdout  | " };
        Box::new(move |line| {
            let line = line.to_owned();
            queue.offer(move || styled_line(QUIET, head, anstream::adapter::strip_str(&line)));
        })
    }
}

fn line_of(event: EventLine) -> Option<String> {
    let stands_out =
        matches!(event.payload, Payload::FaultInjected { .. } | Payload::OperationFailed { .. });
    let words = describe(event.payload)?;
    let line = format!("{:>8}  {}", Brief(millis(event.elapsed_ms)), printable(&words));
    Some(styled_line(if stands_out { NOTABLE } else { Style::new() }, line, ""))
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
        Payload::ServiceStarted { base_url, pid } => {
            format!("service started for {base_url} (pid {pid})")
        }
        Payload::ServiceReady {} => "service is ready".to_owned(),
        Payload::ServiceStopped { .. } => "service stopped".to_owned(),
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
