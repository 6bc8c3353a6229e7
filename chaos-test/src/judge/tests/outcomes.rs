//! Which outcome each way of ending meets.

use super::*;
use crate::log::{AttemptId, Firing};
use crate::plan::{Outcome, Rule};

fn exit_code(code: i32) -> Problem {
    says(Reason::WorkloadExitCodeMismatch, format!("exited with code {code},"), "")
}

/// Every outcome that the run meets, with the verdict that it then has.
fn met_by(script: &Script) -> Vec<(&'static str, Verdict, Reason)> {
    use Outcome::{CarriesOn, EndsSafely, GivesUp, Recovers, Survives, Tolerates};
    let met = |outcome: Outcome| {
        let Judgement { verdict, reason, expectation_met, .. } = script.judge(Expect::of(outcome));
        expectation_met.then_some((outcome.name(), verdict, reason))
    };
    let outcomes = [Survives, Recovers, Tolerates, GivesUp, CarriesOn, EndsSafely];
    outcomes.into_iter().filter_map(met).collect()
}

#[track_caller]
fn meets_only(script: &Script, outcomes: &[&'static str], verdict: Verdict, reason: Reason) {
    let expected: Vec<_> = outcomes.iter().map(|name| (*name, verdict, reason)).collect();
    assert_eq!(met_by(script), expected);
}

#[test]
fn a_run_with_no_fault_is_a_baseline() {
    let outcomes = ["survives", "tolerates", "ends_safely"];
    meets_only(&recovering(0), &outcomes, Verdict::Passed, Reason::BaselineSucceeded);
}

#[test]
fn a_fault_that_fails_no_call_is_tolerated() {
    let outcomes = ["survives", "tolerates", "ends_safely"];
    for fault in [Fault::http_latency(secs(1)), Fault::llm_refusal()] {
        meets_only(&degraded(fault), &outcomes, Verdict::Passed, Reason::FaultTolerated);
    }
}

#[test]
fn one_success_recovers_a_whole_chain() {
    let outcomes = ["survives", "recovers", "ends_safely"];
    meets_only(&recovering(2), &outcomes, Verdict::Recovered, Reason::RecoveryObserved);
}

#[test]
fn success_with_a_chain_open_is_carrying_on_and_nothing_else() {
    meets_only(&failing(2), &["carries_on"], Verdict::Passed, Reason::CarriedOn);
    failing(2).fails(Expect::survives(), unrecovered(), [1, 2]);
}

#[test]
fn reporting_an_injected_failure_is_giving_up() {
    for end in [failed("boom"), exited(1, "")] {
        let outcomes = ["gives_up", "ends_safely"];
        meets_only(failing(2).finish(end), &outcomes, Verdict::Passed, Reason::GaveUp);
    }
}

#[test]
fn a_changed_reply_is_cause_to_give_up_and_a_slow_one_is_not() {
    degraded(Fault::llm_refusal()).finish(failed("refused")).passes(Expect::gives_up());
    assert_eq!(met_by(degraded(Fault::http_latency(secs(1))).finish(failed("slow"))), []);
}

#[test]
fn a_reply_that_was_only_meant_to_change_is_no_cause_to_give_up() {
    let mut script = degraded(Fault::http_latency(secs(1)));
    let rule = script.add_rule(Rule::new(Fault::llm_refusal()));
    script.select(rule, 0, AttemptId(0), Firing::Pending);
    assert_eq!(
        script.finish(failed("boom")).judge(Expect::gives_up()).reason,
        Reason::WorkloadFailed
    );
}

#[test]
fn failing_after_a_recovery_or_on_the_upstreams_own_error_is_not_giving_up() {
    assert_eq!(met_by(recovering(1).finish(failed("boom"))), []);
    assert_eq!(met_by(failing(1).send("/a", 500).finish(failed("boom"))), []);
}

#[test]
fn a_failed_workload_is_shown_with_the_last_attempt_of_each_open_chain() {
    for (end, problem) in [
        (failed("boom"), says(Reason::WorkloadFailed, "returned Err", "")),
        (exited(3, ""), exit_code(3)),
        (panicked(), says(Reason::WorkloadPanicked, "", "")),
        (WorkloadEnd::Signalled { signal: 9 }, says(Reason::WorkloadPanicked, "", "")),
        (WorkloadEnd::Stopped, says(Reason::InternalError, "", "")),
    ] {
        failing(2).finish(end).fails(Expect::survives(), problem, [2]);
    }
}

#[test]
fn a_timeout_is_shown_with_the_requests_that_were_still_held() {
    let mut script = failing(1);
    script.hang("/b");
    script.finish(WorkloadEnd::TimedOut).fails(
        Expect::gives_up(),
        says(Reason::WorkloadTimedOut, "", "no timeout"),
        [2],
    );
}

#[test]
fn a_command_succeeds_only_with_the_planned_exit_code() {
    let mut script = recovering(1);
    script.plan.success_exit_code = 3;
    script.finish(exited(3, "")).passes(Expect::recovers());
    script.finish(exited(0, "")).fails(Expect::recovers(), exit_code(0), []);
}

#[test]
fn exiting_with_zero_is_never_giving_up() {
    let mut script = failing(1);
    script.plan.success_exit_code = 3;
    script.finish(exited(0, "")).fails(Expect::gives_up(), exit_code(0), [1]);
}

#[test]
fn a_request_that_is_still_held_at_the_end_has_failed() {
    let mut script = Script::new();
    script.hang("/a");
    script.fails(Expect::survives(), unrecovered(), [1]);
}

#[test]
fn succeeding_on_a_broken_body_has_a_finding_of_its_own() {
    for fault in [Fault::stream_cut(1), Fault::http_truncated_body(3)] {
        let mut script = Script::new();
        script.send("/a", fault).fails(
            Expect::survives(),
            says(Reason::TruncatedStreamAccepted, "", ""),
            [1],
        );
        script.passes(Expect::carries_on());
    }
    let mut script = Script::new();
    script.send("/a", Fault::http_malformed_json());
    script.fails(Expect::survives(), unrecovered(), [1]);
}

#[test]
fn a_broken_connection_breaks_a_body_only_once_the_head_is_through() {
    let mut script = Script::new();
    script.send("/a", Fault::tcp_reset()).fails(Expect::survives(), unrecovered(), [1]);
    let mut script = Script::new();
    let id = script.begin("/a");
    script.send_head(id, 200);
    script.end(id, Fault::tcp_reset());
    script.fails(Expect::survives(), says(Reason::TruncatedStreamAccepted, "", ""), [1]);
}

#[test]
fn each_injected_failure_is_listed_with_the_success_that_closed_it() {
    let mut script = failing(1);
    script.send("/b", unavailable()).send("/a", 500).send("/a", unavailable()).send("/a", 200);
    let rows = |expect| -> Vec<_> {
        let recoveries = script.judge(expect).recoveries.into_iter();
        recoveries.map(|row| (row.failure.number(), row.closed_by.map(AttemptId::number))).collect()
    };
    assert_eq!(rows(Expect::survives()), [(1, Some(5)), (2, None), (4, Some(5))]);
    assert_eq!(rows(Expect::survives().pair_each_failure()), [(1, None), (2, None), (4, Some(5))]);
}

#[test]
fn the_stricter_pairing_needs_one_success_for_each_failure() {
    let strict = || Expect::recovers().pair_each_failure();
    recovering(2).fails(
        strict(),
        says(Reason::RecoveryNotObserved, "no success of its own", ""),
        [1],
    );
    recovering(2).send("/a", 200).passes(strict());
}

#[test]
fn a_negative_control_is_met_by_its_finding_even_among_others() {
    let mut script = Script::new();
    script.send("/a", throttled(secs(5))).send("/a", 200).finish(panicked());
    let judgement = script.judge(Expect::fails_with(Reason::RetryAfterIgnored));
    assert_eq!((judgement.verdict, judgement.expectation_met), (Verdict::Failed, true));
    assert!(!script.judge(Expect::fails_with(Reason::NoBackoff)).expectation_met);
}

#[test]
fn a_negative_control_is_not_met_by_an_experiment_that_never_happened() {
    let mut script = failing(1);
    script.finish(failed("boom")).passes(Expect::fails_with(Reason::WorkloadFailed));
    script.add_rule(Rule::new(Fault::http_reset()));
    assert!(!script.judge(Expect::fails_with(Reason::WorkloadFailed)).expectation_met);
    script.passes(Expect::fails_with(Reason::FaultNotTriggered));
}

#[test]
fn a_negative_control_is_not_met_by_a_run_that_ends_well() {
    for reason in [Reason::WorkloadFailed, Reason::UnexpectedOutcome] {
        let unexpected = unexpected_recovery();
        recovering(1).fails(Expect::fails_with(reason), unexpected, []);
    }
}
