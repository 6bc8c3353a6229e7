//! Refuses a report of Agent Chaos's schema 2 or 3 whose verdict does not follow from the rest.

use std::time::Duration;

use super::legacy::NOT_COMPLETED;
use super::{Checked, Saved, all_differ, require, window_size};
use crate::inject::Selector;
use crate::plan::{Reason, Schedule};
use crate::report::json::{ReportFile, Trigger, Window};

pub(super) fn check(saved: &Saved) -> Checked {
    let file = &saved.file;
    let (fault, recovery, injected) = (&file.fault, &file.recovery, file.faults_injected);
    let is_described = [fault.kind.is_some(), fault.trigger.is_some()] == [fault.configured; 2];
    require(is_described, "`fault.configured` contradicts the rest of `fault`")?;
    let has_evidence = fault.injected || recovery.required > 0;
    require(fault.configured || !has_evidence, "there is no fault, yet there is evidence of one")?;
    require(injected <= file.operations_observed, "there are more faults than operations")?;
    let required = recovery.required;
    require(required <= injected, "more recoveries are required than faults were injected")?;
    let retried = file.retries_observed.min(file.successful_operations);
    require(recovery.successful <= retried, "there are more recoveries than successful retries")?;
    let retries = recovery.evidence.iter().filter_map(|row| row.retry_operation_id.as_ref());
    require(all_differ(retries), "one retry closes two evidence rows")?;

    let TriggerProgress { fired, as_drawn, unfinished } = progress(file)?;
    let agrees = as_drawn && fired == injected && fault.injected == (fired > 0);
    // In schema 2, only an internal error may have more faults than the schedule called for.
    let overran = fault.configured && unfinished.is_none() && injected > fired;
    let excused = match file.schema_version {
        2 => overran && file.reason_code == Reason::InternalError,
        _ => was_cut_short(file.reason_code),
    };
    require(agrees || excused, "`faults_injected` contradicts the trigger's selections")?;

    let failed_to_run = is_run_error(file.reason_code) && saved.reason_code != NOT_COMPLETED;
    let expected = expected_reason(file, unfinished);
    let follows = failed_to_run || saved.reason_code == expected;
    require(follows, &format!("the evidence calls for the reason {expected}"))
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

fn expected_reason(file: &ReportFile, unfinished: Option<Reason>) -> &'static str {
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

struct TriggerProgress {
    fired: usize,
    /// Whether a probability's selections are the ones that its seed gives.
    as_drawn: bool,
    unfinished: Option<Reason>,
}

fn progress(file: &ReportFile) -> Result<TriggerProgress, String> {
    let invalid = |error| format!("in `fault`, {error}");
    let Some(trigger) = &file.fault.trigger else {
        return Ok(TriggerProgress { fired: 0, as_drawn: true, unfinished: None });
    };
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
            Ok(TriggerProgress { fired: completed_occurrences.len(), as_drawn: true, unfinished })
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
            let possible = evaluated <= window_size(window).min(file.operations_observed as u64);
            require(possible, "more occurrences were evaluated than there were")?;
            let all = evaluated == window_size(window);
            require(completed == all, "the window's completion contradicts its evaluations")?;
            let seen = start..start.saturating_add(evaluated);
            let valid =
                selected.is_sorted_by(|a, b| a < b) && selected.iter().all(|n| seen.contains(n));
            require(valid, "the selected occurrences are not among those evaluated, in order")?;
            let mut selector = Selector::new(&schedule, 0, 0);
            let occurrences = (0..evaluated).map(|n| start + n);
            let drawn = occurrences.filter(|n| selector.selects(*n, Duration::ZERO, None));
            let as_drawn = drawn.eq(selected.iter().copied());
            let unfinished = (!completed).then_some(Reason::TriggerWindowIncomplete);
            Ok(TriggerProgress { fired: selected.len(), as_drawn, unfinished })
        }
        _ => Err(format!("schema {} has no such trigger", file.schema_version)),
    }
}
