//! What each type of event holds.

use serde::Serialize;

use super::Parameters;
use crate::plan::{Reason, Verdict};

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
    ServiceStarted {
        base_url: String,
        pid: u32,
    },
    ServiceReady {},
    ServiceStopped {
        exit_code: Option<i32>,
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
