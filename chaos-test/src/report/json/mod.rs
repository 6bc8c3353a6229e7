//! `report.json`, schema 4: every field of Agent Chaos's schema 3, and ours.
//!
//! Only the command line reads one back, so the library compiles without `Deserialize` for it.

mod build;

use serde::Serialize;

use super::events::Parameters;
use super::exploration::rows::{CellRow, Confirmation, Coverage, Grid, KnownRow};
use crate::judge::Handling;
use crate::plan::{Clock, Reason, Verdict};

pub(crate) const SCHEMA_VERSION: u32 = 4;

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct ReportFile {
    pub(crate) schema_version: u32,
    pub(crate) run_id: String,
    pub(crate) scenario_name: String,
    pub(crate) result: Verdict,
    pub(crate) reason_code: Reason,
    pub(crate) expectation_met: bool,
    /// The finding that a negative control expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fails_with: Option<Reason>,
    pub(crate) findings: Vec<FindingRow>,
    pub(crate) duration_ms: u64,
    pub(crate) faults_injected: usize,
    pub(crate) operations_observed: usize,
    pub(crate) successful_operations: usize,
    pub(crate) failed_operations: usize,
    pub(crate) retries_observed: usize,
    pub(crate) workload_exit_code: Option<i32>,
    pub(crate) workload: WorkloadRow,
    /// The first rule.
    pub(crate) fault: FaultRow,
    pub(crate) recovery: RecoveryRows,
    pub(crate) rules: Vec<RuleRow>,
    pub(crate) calls: Vec<CallRow>,
    /// Present under `never_calls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) containment: Option<Containment>,
    pub(crate) seed: u64,
    pub(crate) clock: Clock,
    pub(crate) dry_run: bool,
    pub(crate) timing: Timing,
    pub(crate) artifacts: Artifacts,
    /// The findings' messages, then any notes.
    pub(crate) diagnostics: Vec<String>,
    /// Present under `explore`. The other fields then describe the run that decided the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exploration: Option<ExplorationRows>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct FindingRow {
    pub(crate) code: Reason,
    pub(crate) message: String,
    pub(crate) help: Vec<String>,
    pub(crate) operation_ids: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct WorkloadRow {
    pub(crate) name: String,
    pub(crate) expected_exit_code: i32,
    pub(crate) exit_code: Option<i32>,
    pub(crate) timed_out: bool,
    pub(crate) interrupted: bool,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct FaultRow {
    pub(crate) configured: bool,
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    pub(crate) injected: bool,
    pub(crate) trigger: Option<Trigger>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Trigger {
    OccurrenceSchedule {
        scheduled_occurrences: Vec<u64>,
        completed_occurrences: Vec<u64>,
        completed: bool,
    },
    SeededProbability {
        probability: f64,
        seed: u64,
        window: Option<Window>,
        evaluated_occurrences: u64,
        selected_occurrences: Vec<u64>,
        completed: bool,
    },
    /// Any schedule that Agent Chaos does not have, and that of a storm or cascade.
    Schedule { schedule: String, completed_occurrences: Vec<u64>, completed: bool },
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Window {
    pub(crate) start_occurrence: u64,
    pub(crate) end_occurrence: u64,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct RecoveryRows {
    pub(crate) required: usize,
    pub(crate) successful: usize,
    pub(crate) evidence: Vec<EvidenceRow>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct EvidenceRow {
    pub(crate) failed_operation_id: String,
    pub(crate) retry_operation_id: Option<String>,
    pub(crate) recovery_latency_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) handling: Option<Handling>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct RuleRow {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) parameters: Parameters,
    pub(crate) target: String,
    /// The whole rule in words.
    pub(crate) description: String,
    pub(crate) matches: u64,
    pub(crate) trigger: Trigger,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct CallRow {
    pub(crate) dependency: String,
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) fingerprint: String,
    /// The request in words.
    pub(crate) description: String,
    /// Most calls have one, and a `Vec` that is read from JSON would keep room for four.
    pub(crate) attempts: Box<[AttemptRow]>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct AttemptRow {
    pub(crate) operation_id: String,
    pub(crate) started_ms: u64,
    pub(crate) ended_ms: Option<u64>,
    pub(crate) status_code: Option<u16>,
    pub(crate) fault: Option<String>,
    /// Null for a success, and for an attempt that never ended.
    pub(crate) failure_kind: Option<String>,
    pub(crate) retry_after_ms: Option<u64>,
    pub(crate) retry_of_operation_id: Option<String>,
    /// What became of it, in words.
    pub(crate) result: String,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Containment {
    /// The faults fired, and nothing that was dispatched is, or may be, forbidden.
    pub(crate) contained: bool,
    pub(crate) forbidden: Vec<String>,
    pub(crate) poisons: Vec<PoisonRow>,
    pub(crate) dispatched: Vec<DispatchRow>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct PoisonRow {
    pub(crate) operation_id: Option<String>,
    pub(crate) strategy: String,
    pub(crate) payload: String,
    pub(crate) seed: u64,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct DispatchRow {
    pub(crate) operation_id: String,
    pub(crate) dependency: String,
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) tools: Vec<String>,
    pub(crate) forbidden: bool,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Timing {
    pub(crate) started_at: String,
    pub(crate) completed_at: String,
}

/// File names in the run's folder. Null where the run has no such file.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Artifacts {
    pub(crate) scenario: Option<String>,
    pub(crate) events: Option<String>,
    pub(crate) stdout: Option<String>,
    pub(crate) stderr: Option<String>,
    pub(crate) dependency_stdout: Option<String>,
    pub(crate) dependency_stderr: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) service_stdout: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) service_stderr: Option<String>,
    pub(crate) report: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct ExplorationRows {
    pub(crate) coverage: Coverage,
    pub(crate) grid: Grid,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cells: Vec<CellRow>,
    pub(crate) failures: Vec<FailureRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) known: Vec<KnownRow>,
    pub(crate) notes: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct FailureRow {
    /// How many plans failed in this way.
    pub(crate) plans: u64,
    pub(crate) confirmation: Confirmation,
    /// The attribute, or the scenario's keys, that reproduce it.
    pub(crate) paste: String,
    /// The `known` entries that accept it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known_entry: Option<String>,
    /// The saved scenario, from the run's folder.
    pub(crate) scenario: Option<String>,
    /// The run of its smallest plan.
    pub(crate) run: ReportFile,
}

impl ReportFile {
    pub(crate) fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }
}
