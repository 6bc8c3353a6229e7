//! Workers that make one call at different times, and loops whose requests look the same.

use std::time::Duration;

use chaos_test::Reason::{CheckInconclusive, RetryAfterIgnored, TooManyAttempts};
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::{assert_passes, assert_says, failures};

const NOTE: &str = "several callers may make one call";
const PATIENT: Policy = Policy { wait: |_| secs(5), ..Policy::attempts(2) };
const HASTY: Policy = Policy { wait: |_| millis(300), obeys_hints: false, ..Policy::attempts(9) };

/// Each of three makes the call once, this long after the last began.
fn workers(experiment: Experiment, apart: Duration, policy: Policy) -> Report {
    let workload = async move |chaos: Chaos| {
        let worker = async |place: u32| {
            tokio::time::sleep(apart * place).await;
            policy.get(&reqwest::Client::new(), &chaos.url()).await
        };
        tokio::try_join!(worker(0), worker(1), worker(2))
    };
    experiment.run(workload).unwrap()
}

/// Makes the call three times, with this pause after each.
fn a_loop(experiment: Experiment, pause: Duration, policy: Policy) -> Report {
    let workload = async move |chaos: Chaos| {
        for _ in 0..3 {
            policy.get(&reqwest::Client::new(), &chaos.url()).await?;
            tokio::time::sleep(pause).await;
        }
        anyhow::Ok(())
    };
    experiment.run(workload).unwrap()
}

fn rate_limit() -> Fault {
    Fault::http_rate_limit(millis(850)).hint(RetryHint::Millis)
}

fn throttled(expect: Expect) -> Experiment {
    virtually().fault(rate_limit()).expect(expect.matches_baseline())
}

fn down_three_times() -> Experiment {
    let expect = Expect::recovers().max_attempts(2).matches_baseline();
    virtually().fault(Fault::http_error(503)).schedule(1..=3).expect(expect)
}

#[test]
fn workers_that_keep_their_own_times_pass_with_a_note() {
    for apart in [millis(20), millis(200), millis(700)] {
        for experiment in [throttled(Expect::recovers()), down_three_times()] {
            assert_passes(&workers(experiment, apart, PATIENT), Reason::RecoveryObserved, NOTE);
        }
    }
}

#[test]
fn a_worker_is_still_blamed_for_its_own_requests() {
    let report = workers(throttled(Expect::recovers()), millis(200), HASTY);
    assert_findings(&report, &[RetryAfterIgnored]);
    let report = workers(down_three_times(), secs(9), HASTY);
    assert!(!report.expectation_met(), "{report}");
    assert_says(&report, "attempted 4 times");
}

#[test]
fn a_loop_that_retrying_holds_up_is_one_caller() {
    for pause in [Duration::ZERO, secs(1)] {
        assert_findings(&a_loop(down_three_times(), pause, HASTY), &[TooManyAttempts]);
    }
    assert_findings(&a_loop(throttled(Expect::recovers()), secs(1), HASTY), &[RetryAfterIgnored]);
}

#[test]
fn a_loop_that_retries_at_its_usual_pace_is_neither_passed_nor_blamed() {
    for (experiment, finding) in [
        (down_three_times(), "TOO_MANY_ATTEMPTS"),
        (throttled(Expect::recovers()), "RETRY_AFTER_IGNORED"),
    ] {
        let report = a_loop(experiment, millis(300), HASTY);
        assert_findings(&report, &[CheckInconclusive]);
        assert!(!report.expectation_met());
        assert_says(&report, &format!("if it is one, this is {finding}"));
    }
    a_loop(throttled(Expect::fails_with(RetryAfterIgnored)), millis(300), HASTY).assert();
}

#[test]
fn an_exploration_keeps_the_doubt_unless_it_names_the_finding() {
    let explore = || Explore::standard().faults([rate_limit()]);
    workers(virtually().explore(explore()), millis(200), PATIENT).assert();
    // Only the first call is faulted, since no later request could be the retry of the last.
    let first = || explore().max_runs(1);
    let report = a_loop(virtually().explore(first()), millis(300), HASTY);
    assert_findings(&report, &[CheckInconclusive]);
    assert_eq!((failures(&report), report.expectation_met()), (vec![], false));
    let known = first().known(RetryAfterIgnored, "/*", "an old bug");
    a_loop(virtually().explore(known), millis(300), HASTY).assert();
    let control = virtually().explore(first()).expect(Expect::fails_with(RetryAfterIgnored));
    a_loop(control, millis(300), HASTY).assert();
}
