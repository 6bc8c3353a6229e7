//! Brings a report of Agent Chaos into the shape of ours, which is its schema 3 with fields added.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::require;
use super::strict::{Fields, problem, strictly};
use crate::plan::Reason;
use crate::report::json::{EvidenceRow, FaultRow, RecoveryRows, ReportFile, Trigger};

/// The one code of Agent Chaos that we do not have.
pub(super) const NOT_COMPLETED: &str = "WORKLOAD_NOT_COMPLETED";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FaultV1 {
    configured: bool,
    r#type: Option<String>,
    injected: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FaultV2 {
    configured: bool,
    r#type: Option<String>,
    injected: bool,
    scheduled_occurrences: Vec<u64>,
    completed_occurrences: Vec<u64>,
    schedule_completed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecoveryV1 {
    observed: bool,
    failed_operation_id: Option<String>,
    retry_operation_id: Option<String>,
    recovery_latency_ms: Option<u64>,
}

pub(super) fn upgrade(mut given: Fields<'_>, version: u32) -> Result<ReportFile, String> {
    let missing = |key: &str| format!("missing field `{key}`");
    let mut take = |key: &str| given.remove(key).map(|json| json.get()).ok_or_else(|| missing(key));
    let (fault, recovery) = (take("fault")?, take("recovery")?);
    let fault = match version {
        1 => {
            let FaultV1 { configured, r#type, injected } = strictly(fault, "fault")?;
            FaultRow { configured, kind: r#type, injected, trigger: None }
        }
        2 => fault_v2(strictly(fault, "fault")?)?,
        _ => strictly(fault, "fault")?,
    };
    let recovery = match version {
        1 => recovery_v1(strictly(recovery, "recovery")?)?,
        _ => strictly(recovery, "recovery")?,
    };
    let mut fields = Map::new();
    for (key, json) in given {
        let value = serde_json::from_str(json.get()).map_err(|cause| problem(&cause, &key))?;
        fields.insert(key, value);
    }
    let failed = fields.get("result").ok_or_else(|| missing("result"))? == "FAILED";
    fields.insert("schema_version".into(), json!(version));
    fields.insert("fault".into(), json!(fault));
    // The evidence may be most of the file, so it is put in at the end and never copied.
    fields.insert("recovery".into(), json!({ "required": 0, "successful": 0, "evidence": [] }));
    if let Some(code) = fields.get_mut("reason_code").filter(|code| *code == NOT_COMPLETED) {
        *code = json!(Reason::InternalError);
    }
    let added_fields = [
        ("expectation_met", json!(!failed)),
        ("fails_with", Value::Null),
        ("findings", json!([])),
        ("rules", json!([])),
        ("calls", json!([])),
        ("containment", Value::Null),
        ("exploration", Value::Null),
        ("seed", json!(0)),
        ("clock", json!("real")),
        ("dry_run", json!(false)),
    ];
    for (key, value) in added_fields {
        let was_absent = fields.insert(key.into(), value).is_none();
        require(was_absent, &format!("schema {version} has no field `{key}`"))?;
    }
    Ok(ReportFile { recovery, ..strictly(&Value::Object(fields).to_string(), "")? })
}

fn fault_v2(fault: FaultV2) -> Result<FaultRow, String> {
    let FaultV2 { scheduled_occurrences, completed_occurrences, .. } = fault;
    let completed = fault.schedule_completed;
    let agrees = fault.injected != completed_occurrences.is_empty();
    require(agrees, "`fault.injected` contradicts `completed_occurrences`")?;
    let empty = scheduled_occurrences.is_empty() && completed_occurrences.is_empty() && completed;
    let trigger =
        Trigger::OccurrenceSchedule { scheduled_occurrences, completed_occurrences, completed };
    let FaultV2 { configured, r#type: kind, injected, .. } = fault;
    Ok(FaultRow { configured, kind, injected, trigger: (!empty).then_some(trigger) })
}

fn recovery_v1(recovery: RecoveryV1) -> Result<RecoveryRows, String> {
    let RecoveryV1 { observed, failed_operation_id, retry_operation_id, recovery_latency_ms } =
        recovery;
    let evidence = Vec::from_iter(failed_operation_id.map(|failed_operation_id| EvidenceRow {
        handling: None,
        failed_operation_id,
        retry_operation_id,
        recovery_latency_ms,
    }));
    require(!observed || !evidence.is_empty(), "a recovery is observed, but of no operation")?;
    Ok(RecoveryRows { required: evidence.len(), successful: observed.into(), evidence })
}
