//! Refuses a report whose counts or verdict contradict its own evidence.

use std::collections::HashSet;
use std::time::Duration;

use super::legacy::NOT_COMPLETED;
use super::{Saved, require};
use crate::inject::Selector;
use crate::plan::{Reason, Schedule, Verdict};
use crate::report::json::{RecoveryRows, ReportFile, SCHEMA_VERSION, Trigger, Window};

type Checked = Result<(), String>;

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
        SCHEMA_VERSION => ours(file),
        _ => agent_chaos(saved),
    }
}

fn counts(file: &ReportFile) -> Checked {
    let observed = file.operations_observed;
    let ended = file.successful_operations.saturating_add(file.failed_operations);
    require(ended <= observed, "more operations ended than were observed")?;
    require(file.retries_observed <= observed, "there are more retries than operations")?;
    require(
        file.recovery.required <= file.failed_operations,
        "more recoveries are required than operations failed",
    )?;
    let workload = &file.workload;
    require(file.workload_exit_code == workload.exit_code, "the two exit codes differ")?;
    require(
        !(workload.timed_out && workload.interrupted),
        "the workload both timed out and was interrupted",
    )
}

fn evidence(recovery: &RecoveryRows) -> Checked {
    let rows = &recovery.evidence;
    let closed = rows.iter().filter(|row| row.retry_operation_id.is_some()).count();
    require(recovery.required == rows.len(), "`recovery.required` does not count the evidence")?;
    require(
        recovery.successful == closed,
        "`recovery.successful` does not count the retries in the evidence",
    )?;
    let timed = rows
        .iter()
        .all(|row| row.retry_operation_id.is_some() == row.recovery_latency_ms.is_some());
    require(timed, "an evidence row has only one of a retry and a latency")?;
    require(
        all_differ(rows.iter().map(|row| &row.failed_operation_id)),
        "one failure has two evidence rows",
    )
}

fn all_differ<'a>(ids: impl IntoIterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    ids.into_iter().all(|id| seen.insert(id))
}

fn ours(file: &ReportFile) -> Checked {
    let failed = file.result == Verdict::Failed;
    let first = file.findings.first().map(|finding| finding.code);
    require(first == failed.then_some(file.reason_code), "`reason_code` contradicts `findings`")?;
    require(
        file.fault.configured != file.rules.is_empty(),
        "`fault.configured` contradicts `rules`",
    )?;
    let expected = file.findings.iter().any(|finding| Some(finding.code) == file.fails_with)
        || file.exploration.is_some();
    require(
        if file.fails_with.is_some() {
            expected || !file.expectation_met
        } else {
            file.expectation_met != failed
        },
        "`expectation_met` contradicts `result`",
    )?;
    let matches = file.rules.iter().fold(0u64, |sum, rule| sum.saturating_add(rule.matches));
    require(file.faults_injected as u64 <= matches, "there are more faults than matches")?;
    let attempts = || file.calls.iter().flat_map(|call| &call.attempts);
    require(
        attempts().count() == file.operations_observed,
        "`operations_observed` does not count the attempts in `calls`",
    )?;
    let all_closed = file.recovery.successful == file.recovery.required;
    let may_leave_open = failed || matches!(file.reason_code, Reason::GaveUp | Reason::CarriedOn);
    require(all_closed || may_leave_open, "the run passed with a failure left open")
}

/// Schemas 2 and 3, whose verdict follows from the rest of the report.
fn agent_chaos(saved: &Saved) -> Checked {
    let file = &saved.file;
    let (fault, recovery) = (&file.fault, &file.recovery);
    let described = [fault.kind.is_some(), fault.trigger.is_some()];
    require(
        described == [fault.configured; 2],
        "`fault.configured` contradicts the rest of `fault`",
    )?;
    require(
        fault.configured || (!fault.injected && recovery.required == 0),
        "there is no fault, yet there is evidence of one",
    )?;
    require(
        file.faults_injected <= file.operations_observed,
        "there are more faults than operations",
    )?;
    require(
        recovery.required <= file.faults_injected,
        "more recoveries are required than faults were injected",
    )?;
    let retried = file.retries_observed.min(file.successful_operations);
    require(recovery.successful <= retried, "there are more recoveries than successful retries")?;
    let retries = recovery.evidence.iter().filter_map(|row| row.retry_operation_id.as_ref());
    require(all_differ(retries), "one retry closes two evidence rows")?;

    let progress = fault.trigger.as_ref().map(|trigger| progress(trigger, file)).transpose()?;
    let Progress { fired, as_drawn, unfinished } =
        progress.unwrap_or(Progress { fired: 0, as_drawn: true, unfinished: None });
    let agrees = as_drawn && fired == file.faults_injected && fault.injected == (fired > 0);
    let excused = match file.schema_version {
        2 => {
            file.reason_code == Reason::InternalError
                && fault.configured
                && unfinished.is_none()
                && file.faults_injected > fired
        }
        _ => was_cut_short(file.reason_code),
    };
    require(agrees || excused, "`faults_injected` contradicts the trigger's selections")?;

    let failed_to_run = is_run_error(file.reason_code) && saved.reason_code != NOT_COMPLETED;
    let due = due_reason(file, unfinished);
    require(
        failed_to_run || saved.reason_code == due,
        &format!("the evidence calls for the reason {due}"),
    )
}

fn is_run_error(reason: Reason) -> bool {
    reason.is_setup_failure() && reason != Reason::BaselineFailed
}

/// Such a run may have ended between selecting a request and injecting its fault.
fn was_cut_short(reason: Reason) -> bool {
    is_run_error(reason)
        || matches!(
            reason,
            Reason::Interrupted | Reason::WorkloadTimedOut | Reason::WorkloadExitCodeMismatch
        )
}

fn due_reason(file: &ReportFile, unfinished: Option<Reason>) -> &'static str {
    let (workload, recovery) = (&file.workload, &file.recovery);
    let of_recoveries = match recovery.required {
        0 => Reason::FaultTolerated,
        required if required == recovery.successful => Reason::RecoveryObserved,
        _ => Reason::RecoveryNotObserved,
    };
    let reason = match workload.exit_code {
        _ if workload.interrupted => Reason::Interrupted,
        _ if workload.timed_out => Reason::WorkloadTimedOut,
        None => return NOT_COMPLETED,
        Some(code) if code != workload.expected_exit_code => Reason::WorkloadExitCodeMismatch,
        _ if !file.fault.configured => Reason::BaselineSucceeded,
        _ if file.faults_injected == 0 => Reason::FaultNotTriggered,
        _ => unfinished.unwrap_or(of_recoveries),
    };
    reason.code()
}

struct Progress {
    fired: usize,
    /// Whether a probability's selections are the ones that its seed gives.
    as_drawn: bool,
    unfinished: Option<Reason>,
}

fn progress(trigger: &Trigger, file: &ReportFile) -> Result<Progress, String> {
    let invalid = |error| format!("in `fault`, {error}");
    match *trigger {
        Trigger::OccurrenceSchedule {
            ref scheduled_occurrences,
            ref completed_occurrences,
            completed,
        } => {
            Schedule::from(scheduled_occurrences.clone()).validate().map_err(invalid)?;
            let in_order = scheduled_occurrences.starts_with(completed_occurrences);
            require(in_order, "the completed occurrences are not the start of the schedule")?;
            let all = scheduled_occurrences == completed_occurrences;
            require(completed == all, "the schedule's completion contradicts its occurrences")?;
            let unfinished = (!completed).then_some(Reason::FaultScheduleIncomplete);
            Ok(Progress { fired: completed_occurrences.len(), as_drawn: true, unfinished })
        }
        Trigger::SeededProbability {
            probability,
            seed,
            window: Some(window @ Window { start_occurrence: start, end_occurrence: end }),
            evaluated_occurrences: evaluated,
            selected_occurrences: ref selected,
            completed,
        } => {
            let schedule = Schedule::probability(probability).seed(seed).window(start..=end);
            schedule.validate().map_err(invalid)?;
            let possible = evaluated <= size(window).min(file.operations_observed as u64);
            require(possible, "more occurrences were evaluated than there were")?;
            require(
                completed == (evaluated == size(window)),
                "the window's completion contradicts its evaluations",
            )?;
            let inside = selected
                .iter()
                .all(|occurrence| (start..start.saturating_add(evaluated)).contains(occurrence));
            require(
                inside && selected.is_sorted_by(|a, b| a < b),
                "the selected occurrences are not among those evaluated, in order",
            )?;
            let mut selector = Selector::new(&schedule, 0, 0);
            let drawn = (0..evaluated)
                .map(|n| start + n)
                .filter(|n| selector.selects(*n, Duration::ZERO, None));
            let unfinished = (!completed).then_some(Reason::TriggerWindowIncomplete);
            Ok(Progress {
                fired: selected.len(),
                as_drawn: drawn.eq(selected.iter().copied()),
                unfinished,
            })
        }
        _ => Err(format!("schema {} has no such trigger", file.schema_version)),
    }
}

pub(super) fn size(window: Window) -> u64 {
    window.end_occurrence.saturating_sub(window.start_occurrence).saturating_add(1)
}
