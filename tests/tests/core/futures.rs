//! `chaos.call`: retry code around a plain future.

use std::cell::Cell;

use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, statuses, virtually};
use tokio::time::{sleep, timeout};

/// Gives how often the future itself ran.
async fn search(chaos: Chaos, obeys_hints: bool) -> Result<u32, String> {
    let runs = Cell::new(0);
    for _ in 0..6 {
        let future = async { Ok::<_, String>(runs.replace(runs.get() + 1)) };
        match timeout(secs(5), chaos.call("search", future)).await {
            Ok(Ok(_)) => return Ok(runs.get()),
            Ok(Err(CallError::Injected { status: Some(400), fault, .. })) => {
                return Err(fault.to_owned());
            }
            Ok(Err(CallError::Injected { retry_after: Some(wait), .. })) if obeys_hints => {
                sleep(wait).await
            }
            _ => sleep(millis(100)).await,
        }
    }
    Err("out of attempts".to_owned())
}

fn aimed(fault: Fault) -> Experiment {
    virtually().fault(fault).target(Target::call("search"))
}

#[test]
fn each_fault_that_applies_is_recovered_from_and_the_future_runs_once() {
    let storm_then_silence =
        Fault::cascade([Fault::rate_limit_storm(2), Fault::token_timeout(secs(1))]);
    for (fault, expected) in [
        (Fault::http_error(503), vec![503, 0]),
        (Fault::http_rate_limit(secs(30)), vec![429, 0]),
        (Fault::http_hang(), vec![0, 0]),
        (Fault::http_latency(secs(6)), vec![0, 0]),
        (storm_then_silence, vec![429, 429, 0, 0]),
    ] {
        let workload = async |chaos| assert_eq!(search(chaos, true).await, Ok(1));
        let report = aimed(fault).expect(Expect::recovers()).run(workload).unwrap();
        report.assert();
        assert_eq!(statuses(&report), expected);
    }
}

#[test]
fn the_same_checks_judge_it() {
    for throttled in
        [Fault::http_rate_limit(secs(30)), Fault::http_error(429).headers([("Retry-After", "30")])]
    {
        let hasty = aimed(throttled).run(async |chaos| search(chaos, false).await);
        assert_findings(&hasty.unwrap(), &[Reason::RetryAfterIgnored]);
    }

    let stops =
        aimed(Fault::http_error(400)).expect(Expect::gives_up().error_contains("http_error"));
    stops.run(async |chaos| search(chaos, true).await).unwrap().assert();

    let patient = aimed(Fault::http_hang())
        .run(async |chaos: Chaos| chaos.call("search", async { Ok::<_, ()>(()) }).await);
    assert_findings(&patient.unwrap(), &[Reason::NoTimeout]);

    let tireless = async |chaos: Chaos| {
        while chaos.call("search", async { Ok::<_, ()>(()) }).await.is_err() {}
    };
    assert_findings(
        &aimed(Fault::http_error(503)).schedule(1..).run(tireless).unwrap(),
        &[Reason::TooManyAttempts],
    );
}

#[test]
fn the_futures_own_error_counts_as_the_upstreams() {
    let failing = async |chaos: Chaos| {
        let mut last = Ok(());
        for _ in 0..2 {
            last = chaos.call("search", async { Err("no index") }).await;
        }
        assert_eq!(last, Err(CallError::Inner("no index")));
    };
    virtually().run(failing).unwrap().assert();
    assert_findings(
        &aimed(Fault::http_error(503)).run(failing).unwrap(),
        &[Reason::RecoveryNotObserved],
    );
}

#[test]
fn only_a_call_target_of_that_name_reaches_it() {
    for target in [Target::any(), Target::call("fetch")] {
        let report = virtually()
            .fault(Fault::http_error(503))
            .target(target)
            .run(async |chaos| search(chaos, true).await);
        assert_findings(&report.unwrap(), &[Reason::FaultNotTriggered]);
    }
}

#[chaos_test(
    fault = Fault::http_error(503),
    target = Target::call("search"),
    clock = Clock::Virtual,
    expect = Expect::fails_with(Reason::RecoveryNotObserved),
)]
async fn a_twin_started_alongside_is_no_retry(chaos: Chaos) {
    let call = || chaos.call("search", async { Ok::<_, ()>(()) });
    let (first, second) = tokio::join!(call(), call());
    assert!(first.is_err() && second.is_ok());
}
