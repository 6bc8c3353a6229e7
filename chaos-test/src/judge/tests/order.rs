//! The order of findings, and which hide which.

use super::*;
use crate::log::{AttemptId, Firing, Stop};
use crate::plan::Rule;

/// A run with a finding from each of the rows 6 to 10.
fn wrong_in_every_way() -> Script {
    let mut script = Script::new();
    script.log.unmet_mocks.push("expected 2".into());
    script.send("/hasty", throttled(secs(5))).send("/hasty", 200);
    script.send("/dropped", unavailable()).send("/cut", Fault::stream_cut(1));
    let half_fired = script.add_rule(Rule::new(Fault::http_latency(secs(1))).schedule([1, 2]));
    script.select(half_fired, 0, AttemptId(0), Firing::Fired);
    script.add_rule(Rule::new(Fault::http_reset()));
    script
}

#[test]
fn every_finding_is_listed_and_the_first_is_the_reason() {
    let expect = || Expect::survives().min_attempts(2).max_attempts(1);
    assert_eq!(
        wrong_in_every_way().reasons(expect()),
        [
            Reason::FaultNotTriggered,
            Reason::FaultScheduleIncomplete,
            Reason::TruncatedStreamAccepted,
            Reason::RecoveryNotObserved,
            Reason::RetryAfterIgnored,
            Reason::TooManyAttempts,
            Reason::TooFewAttempts,
            Reason::TooFewAttempts,
            Reason::MockExpectationFailed,
        ]
    );
    assert_eq!(wrong_in_every_way().judge(expect()).reason, Reason::FaultNotTriggered);
}

#[test]
fn a_failed_set_up_or_an_interruption_hides_everything() {
    let mut script = wrong_in_every_way();
    script.finish(WorkloadEnd::Interrupted).fails(
        Expect::survives(),
        says(Reason::Interrupted, "", ""),
        [],
    );
    script.log.run_error = Some((Reason::ProxyStartFailed, String::new()));
    script.fails(Expect::survives(), says(Reason::ProxyStartFailed, "", ""), []);
}

#[test]
fn a_stopped_run_keeps_only_the_findings_of_its_checks() {
    for (stop, reason) in [
        (Stop::RequestBudget, Reason::RequestBudgetExceeded),
        (Stop::Attempts(AttemptId(2)), Reason::TooManyAttempts),
        (Stop::Hang(AttemptId(2)), Reason::NoTimeout),
    ] {
        let mut script = wrong_in_every_way();
        script.log.stop = Some(stop);
        assert_eq!(
            script.finish(WorkloadEnd::Stopped).reasons(Expect::survives()),
            [reason, Reason::RetryAfterIgnored, Reason::MockExpectationFailed]
        );
    }
}

#[test]
fn a_stopped_run_names_its_limit_once() {
    let mut script = failing(101);
    script.finish(WorkloadEnd::Stopped).log.stop = Some(Stop::Attempts(AttemptId(100)));
    script.fails(
        Expect::survives(),
        says(Reason::TooManyAttempts, "more than 100 times", "stopped here"),
        [101],
    );

    let mut script = Script::new();
    script.log.stop = Some(Stop::Hang(script.hang("/a")));
    script.finish(WorkloadEnd::Stopped);
    script.fails(Expect::survives(), says(Reason::NoTimeout, "", "held for 1h"), [1]);
    let sooner = Expect::survives().hangs_up_within(secs(5));
    script.fails(sooner, says(Reason::NoTimeout, "", "held for 5s"), [1]);
}

#[test]
fn a_failed_workload_hides_what_it_left_unfinished() {
    for (end, reason) in
        [(failed("boom"), Reason::WorkloadFailed), (panicked(), Reason::WorkloadPanicked)]
    {
        assert_eq!(
            wrong_in_every_way().finish(end).reasons(Expect::survives()),
            [
                reason,
                Reason::FaultNotTriggered,
                Reason::RetryAfterIgnored,
                Reason::MockExpectationFailed
            ]
        );
    }
}

#[test]
fn carrying_on_excuses_no_check_and_no_unfired_rule() {
    assert_eq!(
        wrong_in_every_way().reasons(Expect::carries_on()),
        [Reason::FaultNotTriggered, Reason::RetryAfterIgnored, Reason::MockExpectationFailed]
    );
}

#[test]
fn an_inconclusive_check_and_an_unexpected_outcome_appear_only_alone() {
    assert_eq!(failing(1).reasons(Expect::tolerates().backoff()), [Reason::RecoveryNotObserved]);
    assert_eq!(recovering(1).reasons(Expect::tolerates().backoff()), [Reason::CheckInconclusive]);
    assert_eq!(recovering(1).reasons(Expect::tolerates()), [Reason::UnexpectedOutcome]);
}
