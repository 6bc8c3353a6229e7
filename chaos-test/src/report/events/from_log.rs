//! From an entry of the log to its event's payload.

use super::{Payload, operation_id, parameters, retry_after_ms};
use crate::log::{AppliedFaultId, AttemptId, Event, Firing, Log, Milestone, WorkloadEnd};
use crate::plan::{FaultKind, Plan, Reason, whole_millis};
use crate::report::Heading;
use crate::report::wording::failure_kind;

impl Payload {
    pub(super) fn of(heading: &Heading, plan: &Plan, log: &Log, event: &Event) -> Self {
        match event {
            Event::Observed(id) => observed(plan, log, *id),
            Event::Injected(applied) => injected(plan, log, *applied),
            Event::Ended(id) => ended(log, *id),
            Event::WorkloadCompleted => workload_completed(log),
            Event::RunError => {
                let (reason_code, message) =
                    log.run_error.clone().unwrap_or((Reason::InternalError, String::new()));
                Self::RunError { reason_code, message }
            }
            Event::Milestone(step) => milestone(heading, plan, Milestone::clone(step)),
        }
    }
}

pub(super) fn fingerprint(log: &Log, id: AttemptId) -> String {
    log.attempt(id).request.identity.fingerprint.to_string()
}

fn observed(plan: &Plan, log: &Log, id: AttemptId) -> Payload {
    let request = &log.attempt(id).request;
    Payload::OperationObserved {
        operation_id: operation_id(id),
        dependency: request.dependency_name(plan).to_owned(),
        protocol: if request.is_over_stdio() { "stdio" } else { request.dialect.protocol() },
        method: request.method.to_string(),
        path: request.shown_path(plan),
        query_hash: request.identity.query_hash.to_string(),
        body_hash: request.identity.body_hash.to_string(),
        fingerprint: fingerprint(log, id),
    }
}

fn injected(plan: &Plan, log: &Log, id: AppliedFaultId) -> Payload {
    let (applied, fault) = (log.applied_fault(id), log.fault(id));
    let in_cascade = matches!(log.rules[applied.rule].rule.fault.kind, FaultKind::Cascade { .. });
    Payload::FaultInjected {
        operation_id: applied.attempt.map(operation_id),
        fault_type: fault.name(),
        parameters: parameters(fault, plan.seed),
        rule: applied.rule,
        occurrence: applied.occurrence,
        cascade_id: in_cascade.then(|| format!("cascade-{}", applied.rule)),
        cascade_stage: in_cascade.then_some(applied.stage),
        dry_run: applied.firing == Firing::DryRun,
    }
}

fn ended(log: &Log, id: AttemptId) -> Payload {
    let attempt = log.attempt(id);
    let (operation_id, fingerprint, status_code) =
        (operation_id(id), fingerprint(log, id), attempt.http_status());
    match failure_kind(log, attempt) {
        Some(failure_kind) => Payload::OperationFailed {
            operation_id,
            fingerprint,
            failure_kind,
            status_code,
            fault_related: attempt.failed_by_fault(),
            retry_after_ms: retry_after_ms(attempt),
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
        Milestone::ServiceStarted { base_url, pid } => Payload::ServiceStarted { base_url, pid },
        Milestone::ServiceReady => Payload::ServiceReady {},
        Milestone::ServiceStopped { exit_code } => Payload::ServiceStopped { exit_code },
        Milestone::WorkloadStarted { name, pid } => Payload::WorkloadStarted { name, pid },
        Milestone::DependencyStopped { dependency, exit_code } => {
            Payload::DependencyStopped { dependency: named(dependency), exit_code }
        }
    }
}
