//! `events.jsonl`: Agent Chaos's envelope and event types, with fields added.

mod from_log;
mod parameters;
mod payload;

use std::io::{self, Write};
use std::time::Duration;

use from_log::fingerprint;
#[cfg(feature = "cli")]
pub(crate) use parameters::Parameter;
pub(crate) use parameters::{Parameters, parameters};
pub(crate) use payload::Payload;
use serde::Serialize;

use super::{Heading, Report};
use crate::log::{AttemptId, AttemptRecord, Log, LogEntry};
use crate::plan::{Plan, whole_millis};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct EventLine {
    pub(crate) schema_version: u32,
    pub(crate) event_id: String,
    pub(crate) run_id: String,
    pub(crate) sequence: usize,
    pub(crate) timestamp: String,
    pub(crate) elapsed_ms: u64,
    #[serde(rename = "type")]
    pub(crate) kind: &'static str,
    pub(crate) component: &'static str,
    pub(crate) payload: Payload,
}

pub(crate) fn operation_id(id: AttemptId) -> String {
    format!("op-{}", id.number())
}

pub(super) fn retry_after_ms(attempt: &AttemptRecord) -> Option<u64> {
    Some(whole_millis(attempt.failure()?.hint?.wait))
}

impl EventLine {
    /// The event for `log.entries[index]`.
    pub(crate) fn of_entry(heading: &Heading, plan: &Plan, log: &Log, index: usize) -> Self {
        let LogEntry { at, event } = &log.entries[index];
        Self::new(heading, index, *at, Payload::of(heading, plan, log, event))
    }

    fn new(heading: &Heading, index: usize, at: Duration, payload: Payload) -> Self {
        let (kind, component) = match payload {
            Payload::RunStarted { .. } => ("RUN_STARTED", "orchestrator"),
            Payload::DependencyStarted { .. } => ("DEPENDENCY_STARTED", "dependency"),
            Payload::DependencyReady { .. } => ("DEPENDENCY_READY", "dependency"),
            Payload::InjectorStarted { .. } => ("INJECTOR_STARTED", "injector"),
            Payload::ServiceStarted { .. } => ("SERVICE_STARTED", "service"),
            Payload::ServiceReady {} => ("SERVICE_READY", "service"),
            Payload::ServiceStopped { .. } => ("SERVICE_STOPPED", "service"),
            Payload::WorkloadStarted { .. } => ("WORKLOAD_STARTED", "workload"),
            Payload::OperationObserved { .. } => ("OPERATION_OBSERVED", "proxy"),
            Payload::FaultInjected { .. } => ("FAULT_INJECTED", "proxy"),
            Payload::OperationFailed { .. } => ("OPERATION_FAILED", "proxy"),
            Payload::RetryObserved { .. } => ("RETRY_OBSERVED", "proxy"),
            Payload::OperationSucceeded { .. } => ("OPERATION_SUCCEEDED", "proxy"),
            Payload::WorkloadCompleted { .. } => ("WORKLOAD_COMPLETED", "workload"),
            Payload::DependencyStopped { .. } => ("DEPENDENCY_STOPPED", "dependency"),
            Payload::RunError { .. } => ("RUN_ERROR", "orchestrator"),
            Payload::RunCompleted { .. } => ("RUN_COMPLETED", "orchestrator"),
        };
        Self {
            schema_version: 1,
            event_id: format!("{}-{}", heading.run_id, index + 1),
            run_id: heading.run_id.clone(),
            sequence: index + 1,
            timestamp: heading.timestamp(at),
            elapsed_ms: whole_millis(at),
            kind,
            component,
            payload,
        }
    }

    /// In one piece, so that a buffer is never flushed in the middle of a line.
    pub(crate) fn write_to(&self, file: &mut impl Write) -> io::Result<()> {
        const USUAL_LENGTH: usize = 768;
        let mut line = Vec::with_capacity(USUAL_LENGTH);
        serde_json::to_writer(&mut line, self).expect("an event is plain data");
        line.push(b'\n');
        file.write_all(&line)
    }
}

impl Heading {
    pub(super) fn timestamp(&self, elapsed: Duration) -> String {
        humantime::format_rfc3339_micros(self.started_at + elapsed).to_string()
    }
}

impl Report {
    /// From that entry of the log on, and then the verdict's.
    pub(crate) fn events_from(&self, first: usize) -> impl Iterator<Item = EventLine> {
        let logged = (first..self.log.entries.len())
            .map(|index| EventLine::of_entry(&self.heading, &self.plan, &self.log, index));
        logged.chain(self.closing_events())
    }

    /// What only the judge knows: which attempts were retries, and the verdict.
    fn closing_events(&self) -> impl Iterator<Item = EventLine> {
        let retries = self.judgement.pairing.retries().map(|(retry, failed, attempt)| {
            Payload::RetryObserved {
                operation_id: operation_id(retry),
                retry_of_operation_id: operation_id(failed),
                fingerprint: fingerprint(&self.log, retry),
                attempt,
            }
        });
        let (result, reason_code) = (self.verdict(), self.reason());
        let duration_ms = whole_millis(self.log.duration);
        let verdict = Payload::RunCompleted { result, reason_code, duration_ms };
        (retries.chain([verdict]).zip(self.log.entries.len()..)).map(|(payload, index)| {
            EventLine::new(&self.heading, index, self.log.duration, payload)
        })
    }
}
