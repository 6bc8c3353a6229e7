//! `events.jsonl`: Agent Chaos's envelope and event types, with fields added.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wording::{failure_kind, fault_label};
use super::{Heading, Report};
use crate::log::{AttemptId, Entry, Firing, Happening, Log, Milestone, TouchId, WorkloadEnd};
use crate::plan::{
    ArgumentValue, Fault, FaultKind, Plan, Reason, ReplyEdit, Verdict, whole_millis,
};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Event {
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

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Payload {
    RunStarted {
        scenario_name: String,
    },
    DependencyStarted {
        dependency: String,
        base_url: String,
        pid: u32,
    },
    DependencyReady {
        dependency: String,
        base_url: String,
        readiness_path: Option<String>,
    },
    InjectorStarted {
        dependency: String,
        proxy_url: String,
        upstream_url: String,
    },
    WorkloadStarted {
        name: String,
        pid: u32,
    },
    OperationObserved {
        operation_id: String,
        dependency: String,
        protocol: &'static str,
        method: String,
        path: String,
        query_hash: String,
        body_hash: String,
        fingerprint: String,
    },
    FaultInjected {
        operation_id: Option<String>,
        fault_type: &'static str,
        parameters: Parameters,
        rule: usize,
        occurrence: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        cascade_id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cascade_stage: Option<usize>,
        dry_run: bool,
    },
    OperationFailed {
        operation_id: String,
        fingerprint: String,
        failure_kind: String,
        status_code: Option<u16>,
        fault_related: bool,
        retry_after_ms: Option<u64>,
    },
    RetryObserved {
        operation_id: String,
        retry_of_operation_id: String,
        fingerprint: String,
        attempt: usize,
    },
    OperationSucceeded {
        operation_id: String,
        fingerprint: String,
        status_code: Option<u16>,
        duration_ms: u64,
        fault_related: bool,
    },
    WorkloadCompleted {
        exit_code: Option<i32>,
        timed_out: bool,
        interrupted: bool,
        duration_ms: u64,
        error: Option<String>,
    },
    DependencyStopped {
        dependency: String,
        exit_code: Option<i32>,
    },
    RunError {
        reason_code: Reason,
        message: String,
    },
    RunCompleted {
        result: Verdict,
        reason_code: Reason,
        duration_ms: u64,
    },
}

pub(crate) type Parameters = BTreeMap<String, Parameter>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Parameter {
    Flag(bool),
    Count(u64),
    Code(i64),
    Text(String),
    List(Vec<String>),
}

pub(crate) fn operation_id(id: AttemptId) -> String {
    format!("op-{}", id.number())
}

/// A fault's own values. Of a body only the length is given, and of headers only the names.
pub(crate) fn parameters(fault: &Fault, seed: u64) -> Parameters {
    let mut all = Parameters::new();
    for argument in fault.arguments() {
        let key = argument.key;
        let (key, value) = match argument.value {
            ArgumentValue::Duration(wait) => {
                (format!("{key}_ms"), Parameter::Count(whole_millis(wait)))
            }
            ArgumentValue::Body(body) => {
                (format!("{key}_bytes"), Parameter::Count(body.len() as u64))
            }
            ArgumentValue::Count(count) => (key.to_owned(), Parameter::Count(count)),
            ArgumentValue::Code(code) => (key.to_owned(), Parameter::Code(code)),
            ArgumentValue::Flag(flag) => (key.to_owned(), Parameter::Flag(flag)),
            ArgumentValue::Text(text) => (key.to_owned(), Parameter::Text(text.to_owned())),
            ArgumentValue::Headers(headers) => (
                key.to_owned(),
                Parameter::List(headers.iter().map(|(name, _)| name.clone()).collect()),
            ),
            ArgumentValue::Stages(stages) => {
                (key.to_owned(), Parameter::List(stages.iter().map(fault_label).collect()))
            }
            other => (key.to_owned(), Parameter::Text(super::wording::value_label(other))),
        };
        all.insert(key, value);
    }
    match &fault.kind {
        FaultKind::RateLimit { retry_after, .. } => {
            let seconds = whole_millis(*retry_after).div_ceil(1000);
            all.insert("retry_after_seconds".to_owned(), Parameter::Count(seconds));
        }
        FaultKind::Edit(ReplyEdit::Poison { payload, .. }) => {
            all.insert("payload".to_owned(), Parameter::Text(payload.clone()));
            all.insert("seed".to_owned(), Parameter::Count(seed));
        }
        _ => {}
    }
    all
}

impl Event {
    /// The event for `log.entries[index]`.
    pub(crate) fn of_entry(heading: &Heading, plan: &Plan, log: &Log, index: usize) -> Self {
        let Entry { at, happening } = &log.entries[index];
        let payload = match happening {
            Happening::Observed(id) => observed(plan, log, *id),
            Happening::Injected(touch) => injected(plan, log, *touch),
            Happening::Ended(id) => ended(log, *id),
            Happening::WorkloadCompleted => workload_completed(log),
            Happening::RunError => {
                let (reason_code, message) =
                    log.run_error.clone().unwrap_or((Reason::InternalError, String::new()));
                Payload::RunError { reason_code, message }
            }
            Happening::Milestone(step) => milestone(heading, plan, Milestone::clone(step)),
        };
        Self::new(heading, index, *at, payload)
    }

    fn new(heading: &Heading, index: usize, at: Duration, payload: Payload) -> Self {
        let (kind, component) = match payload {
            Payload::RunStarted { .. } => ("RUN_STARTED", "orchestrator"),
            Payload::DependencyStarted { .. } => ("DEPENDENCY_STARTED", "dependency"),
            Payload::DependencyReady { .. } => ("DEPENDENCY_READY", "dependency"),
            Payload::InjectorStarted { .. } => ("INJECTOR_STARTED", "injector"),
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

    pub(crate) fn to_line(&self) -> String {
        serde_json::to_string(self).expect("an event is plain data") + "\n"
    }
}

impl Heading {
    pub(super) fn timestamp(&self, elapsed: Duration) -> String {
        humantime::format_rfc3339_micros(self.started_at + elapsed).to_string()
    }
}

impl Report {
    pub(crate) fn events(&self) -> impl Iterator<Item = Event> {
        let logged = (0..self.log.entries.len())
            .map(|index| Event::of_entry(&self.heading, &self.plan, &self.log, index));
        logged.chain(self.closing_events())
    }

    /// What only the judge knows: which attempts were retries, and the verdict.
    pub(crate) fn closing_events(&self) -> impl Iterator<Item = Event> {
        let retries = self.judgement.pairing.retries().map(|(retry, failed, attempt)| {
            Payload::RetryObserved {
                operation_id: operation_id(retry),
                retry_of_operation_id: operation_id(failed),
                fingerprint: fingerprint(&self.log, retry),
                attempt,
            }
        });
        let duration_ms = whole_millis(self.log.duration);
        let verdict = Payload::RunCompleted {
            result: self.verdict(),
            reason_code: self.reason(),
            duration_ms,
        };
        (retries.chain([verdict]).zip(self.log.entries.len()..))
            .map(|(payload, index)| Event::new(&self.heading, index, self.log.duration, payload))
    }
}

fn fingerprint(log: &Log, id: AttemptId) -> String {
    log.attempt(id).request.identity.fingerprint.to_string()
}

fn observed(plan: &Plan, log: &Log, id: AttemptId) -> Payload {
    let request = &log.attempt(id).request;
    Payload::OperationObserved {
        operation_id: operation_id(id),
        dependency: request.dependency_name(plan).to_owned(),
        protocol: request.dialect.protocol(),
        method: request.method.to_string(),
        path: request.path.to_string(),
        query_hash: request.identity.query_hash.to_string(),
        body_hash: request.identity.body_hash.to_string(),
        fingerprint: fingerprint(log, id),
    }
}

fn injected(plan: &Plan, log: &Log, id: TouchId) -> Payload {
    let (touch, fault) = (log.touch(id), log.fault(id));
    let in_cascade = matches!(log.rules[touch.rule].rule.fault.kind, FaultKind::Cascade { .. });
    Payload::FaultInjected {
        operation_id: touch.attempt.map(operation_id),
        fault_type: fault.name(),
        parameters: parameters(fault, plan.seed),
        rule: touch.rule,
        occurrence: touch.occurrence,
        cascade_id: in_cascade.then(|| format!("cascade-{}", touch.rule)),
        cascade_stage: in_cascade.then_some(touch.stage),
        dry_run: touch.firing == Firing::DryRun,
    }
}

fn ended(log: &Log, id: AttemptId) -> Payload {
    let attempt = log.attempt(id);
    let (operation_id, fingerprint, status_code) =
        (operation_id(id), fingerprint(log, id), attempt.status);
    match failure_kind(log, attempt) {
        Some(failure_kind) => Payload::OperationFailed {
            operation_id,
            fingerprint,
            failure_kind,
            status_code,
            fault_related: attempt.failed_by_fault(),
            retry_after_ms: attempt
                .failure()
                .and_then(|failure| failure.hint)
                .map(|hint| whole_millis(hint.wait)),
        },
        None => Payload::OperationSucceeded {
            operation_id,
            fingerprint,
            status_code,
            duration_ms: whole_millis(
                attempt.ended().unwrap_or_default().at.saturating_sub(attempt.began().at),
            ),
            fault_related: log.fired_on(attempt).next().is_some(),
        },
    }
}

fn workload_completed(log: &Log) -> Payload {
    let end = log.workload_end();
    // The workload's own words may quote a body, so they are not stored.
    let error = match end {
        Some(WorkloadEnd::Failed { .. }) => Some("the workload returned Err"),
        Some(WorkloadEnd::Panicked { .. }) => Some("the workload panicked"),
        Some(WorkloadEnd::TimedOut) => Some("the workload timed out"),
        Some(WorkloadEnd::Stopped) => Some("the workload was stopped"),
        _ => None,
    };
    Payload::WorkloadCompleted {
        exit_code: end.and_then(WorkloadEnd::exit_code),
        timed_out: end == Some(&WorkloadEnd::TimedOut),
        interrupted: end == Some(&WorkloadEnd::Interrupted),
        duration_ms: whole_millis(log.workload_duration()),
        error: error.map(str::to_owned),
    }
}

fn milestone(heading: &Heading, plan: &Plan, step: Milestone) -> Payload {
    let named = |index: usize| plan.dependencies[index].name.clone();
    match step {
        Milestone::RunStarted => Payload::RunStarted { scenario_name: heading.name.clone() },
        Milestone::DependencyStarted { dependency, base_url, pid } => {
            Payload::DependencyStarted { dependency: named(dependency), base_url, pid }
        }
        Milestone::DependencyReady { dependency, base_url, readiness_path } => {
            Payload::DependencyReady { dependency: named(dependency), base_url, readiness_path }
        }
        Milestone::InjectorStarted { dependency, proxy_url, upstream_url } => {
            Payload::InjectorStarted { dependency: named(dependency), proxy_url, upstream_url }
        }
        Milestone::WorkloadStarted { name, pid } => Payload::WorkloadStarted { name, pid },
        Milestone::DependencyStopped { dependency, exit_code } => {
            Payload::DependencyStopped { dependency: named(dependency), exit_code }
        }
    }
}
