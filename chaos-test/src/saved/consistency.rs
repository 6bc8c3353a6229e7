//! Refuses a report whose counts or verdict contradict its own evidence.

use super::{Checked, Saved, agent_chaos, all_differ, require};
use crate::plan::{Reason, Verdict};
use crate::report::json::{RecoveryRows, ReportFile, SCHEMA_VERSION};

pub(super) fn check(saved: &Saved) -> Checked {
    let file = &saved.file;
    let verdict = match file.reason_code {
        reason if reason.is_finding() => Verdict::Failed,
        Reason::RecoveryObserved => Verdict::Recovered,
        _ => Verdict::Passed,
    };
    require(file.result == verdict, "`result` contradicts `reason_code`")?;
    counts(file)?;
    evidence(&file.recovery)?;
    let RecoveryRows { required, successful, .. } = file.recovery;
    let recovered = required > 0 && successful == required;
    require(verdict != Verdict::Recovered || recovered, "the evidence shows no full recovery")?;
    match file.schema_version {
        1 => Ok(()),
        SCHEMA_VERSION => current_schema(file),
        _ => agent_chaos::check(saved),
    }
}

fn counts(file: &ReportFile) -> Checked {
    let (observed, failed) = (file.operations_observed, file.failed_operations);
    let ended = file.successful_operations.saturating_add(failed);
    require(ended <= observed, "more operations ended than were observed")?;
    require(file.retries_observed <= observed, "there are more retries than operations")?;
    let (required, workload) = (file.recovery.required, &file.workload);
    require(required <= failed, "more recoveries are required than operations failed")?;
    require(file.workload_exit_code == workload.exit_code, "the two exit codes differ")?;
    let ended_twice = workload.timed_out && workload.interrupted;
    require(!ended_twice, "the workload both timed out and was interrupted")
}

fn evidence(RecoveryRows { required, successful, evidence: rows }: &RecoveryRows) -> Checked {
    require(*required == rows.len(), "`recovery.required` does not count the evidence")?;
    let counted = *successful == rows.iter().filter(|row| row.retry_operation_id.is_some()).count();
    require(counted, "`recovery.successful` does not count the retries in the evidence")?;
    for row in rows {
        let is_whole = row.retry_operation_id.is_some() == row.recovery_latency_ms.is_some();
        require(is_whole, "an evidence row has only one of a retry and a latency")?;
    }
    let failures = rows.iter().map(|row| &row.failed_operation_id);
    require(all_differ(failures), "one failure has two evidence rows")
}

fn current_schema(file: &ReportFile) -> Checked {
    let failed = file.result == Verdict::Failed;
    let first = file.findings.first().map(|finding| finding.code);
    require(first == failed.then_some(file.reason_code), "`reason_code` contradicts `findings`")?;
    let has_rules = !file.rules.is_empty();
    require(file.fault.configured == has_rules, "`fault.configured` contradicts `rules`")?;
    let is_found = |wanted| file.findings.iter().any(|finding| finding.code == wanted);
    let agrees = match file.fails_with {
        Some(wanted) => is_found(wanted) || file.exploration.is_some() || !file.expectation_met,
        None => file.expectation_met != failed,
    };
    require(agrees, "`expectation_met` contradicts `result`")?;
    let matches = file.rules.iter().fold(0u64, |sum, rule| sum.saturating_add(rule.matches));
    require(file.faults_injected as u64 <= matches, "there are more faults than matches")?;
    let attempts: usize = file.calls.iter().map(|call| call.attempts.len()).sum();
    let counted = attempts == file.operations_observed;
    require(counted, "`operations_observed` does not count the attempts in `calls`")?;
    let all_closed = file.recovery.successful == file.recovery.required;
    let may_leave_open = failed || matches!(file.reason_code, Reason::GaveUp | Reason::CarriedOn);
    require(all_closed || may_leave_open, "the run passed with a failure left open")
}
