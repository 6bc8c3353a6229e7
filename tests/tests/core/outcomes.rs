//! Each outcome against each way in which a workload can end.

use anyhow::{Result, bail};
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url, lookup, virtually};
use wiremock::matchers::{any, path};
use wiremock::{Mock, ResponseTemplate};

#[derive(Clone, Copy, Debug)]
enum Behaviour {
    Recovers,
    Tolerates,
    GivesUp,
    CarriesOn,
    FailsAfterRecovering,
    Panics,
}

fn run(behaviour: Behaviour, expect: Expect) -> Report {
    let fault = match behaviour {
        Behaviour::Tolerates => Fault::http_latency(secs(1)),
        _ => Fault::http_error(503),
    };
    let workload = async move |chaos: Chaos| -> Result<()> {
        let once = Policy::attempts(1).workload();
        match behaviour {
            Behaviour::Recovers | Behaviour::Tolerates => drop(lookup(chaos).await?),
            Behaviour::GivesUp => drop(once(chaos).await?),
            Behaviour::CarriesOn => drop(once(chaos).await),
            Behaviour::FailsAfterRecovering => bail!("unrelated: {}", lookup(chaos).await?),
            // Unwinding without the panic hook keeps a backtrace out of the test's time.
            Behaviour::Panics => {
                std::panic::resume_unwind(Box::new(once(chaos).await.unwrap_err().to_string()))
            }
        }
        Ok(())
    };
    virtually().fault(fault).expect(expect).run(workload).unwrap()
}

#[test]
fn each_outcome_accepts_only_its_own_behaviours() {
    use Behaviour::*;
    use Reason::{
        CarriedOn as Carried, FaultTolerated as Tolerated, GaveUp, RecoveryNotObserved as Open,
        RecoveryObserved as Observed, UnexpectedOutcome as Other, WorkloadFailed as Failed,
        WorkloadPanicked as Crashed,
    };
    let behaviours = [Recovers, Tolerates, GivesUp, CarriesOn, FailsAfterRecovering, Panics];
    for (expect, reasons) in [
        (Expect::survives(), [Observed, Tolerated, Failed, Open, Failed, Crashed]),
        (Expect::recovers(), [Observed, Other, Failed, Open, Failed, Crashed]),
        (Expect::tolerates(), [Other, Tolerated, Failed, Open, Failed, Crashed]),
        (Expect::gives_up(), [Other, Other, GaveUp, Open, Failed, Crashed]),
        (Expect::carries_on(), [Other, Other, Failed, Carried, Failed, Crashed]),
        (Expect::ends_safely(), [Observed, Tolerated, GaveUp, Open, Failed, Crashed]),
    ] {
        for (behaviour, reason) in behaviours.into_iter().zip(reasons) {
            let report = run(behaviour, expect.clone());
            let verdict = match reason {
                Observed => Verdict::Recovered,
                Tolerated | GaveUp | Carried => Verdict::Passed,
                _ => Verdict::Failed,
            };
            let expected = (verdict, reason, verdict != Verdict::Failed);
            assert_eq!(
                (report.verdict(), report.reason(), report.expectation_met()),
                expected,
                "{behaviour:?}, {expect:?}"
            );
        }
    }
}

#[test]
fn a_negative_control_passes_only_with_its_own_finding() {
    let control = || Expect::fails_with(Reason::RecoveryNotObserved);
    let report = run(Behaviour::CarriesOn, control());
    assert_eq!((report.verdict(), report.expectation_met()), (Verdict::Failed, true));
    assert!(!run(Behaviour::Recovers, control()).expectation_met());
    assert!(!run(Behaviour::GivesUp, control()).expectation_met());

    let misaimed = virtually()
        .fault(Fault::http_reset())
        .target("/nowhere")
        .expect(Expect::fails_with(Reason::WorkloadFailed));
    let report = misaimed.run(async |_: Chaos| Err::<(), _>("failed by itself")).unwrap();
    assert_findings(&report, &[Reason::WorkloadFailed, Reason::FaultNotTriggered]);
    assert!(!report.expectation_met());
}

#[test]
fn with_no_fault_a_success_is_a_baseline_and_no_recovery() {
    let report = virtually().run(lookup).unwrap();
    assert_eq!((report.verdict(), report.reason()), (Verdict::Passed, Reason::BaselineSucceeded));
    assert_findings(
        &virtually().expect(Expect::recovers()).run(lookup).unwrap(),
        &[Reason::UnexpectedOutcome],
    );
}

#[test]
fn an_upstreams_own_error_opens_no_chain_and_closes_none() {
    let broken = || Mock::given(any()).respond_with(ResponseTemplate::new(500));
    let shrug = async |chaos: Chaos| drop(lookup(chaos).await);
    virtually().mock(broken()).run(shrug).unwrap().assert();
    let faulted = || virtually().mock(broken()).fault(Fault::http_reset());
    assert_findings(&faulted().run(shrug).unwrap(), &[Reason::RecoveryNotObserved]);
    // The chain ends in the upstream's error, so the fault is not why the workload failed.
    assert_findings(
        &faulted().expect(Expect::gives_up()).run(lookup).unwrap(),
        &[Reason::WorkloadFailed],
    );
}

#[test]
fn carrying_on_lifts_no_check() {
    let report = virtually()
        .fault(Fault::http_rate_limit(secs(5)))
        .schedule(1..)
        .expect(Expect::carries_on());
    let report = report.run(async |chaos: Chaos| {
        drop(Policy { obeys_hints: false, ..Policy::SOUND }.workload()(chaos).await)
    });
    assert_findings(&report.unwrap(), &[Reason::RetryAfterIgnored]);
}

#[test]
fn a_request_still_held_when_the_workload_ends_was_never_answered() {
    for fault in [Fault::http_hang(), Fault::http_latency(secs(60))] {
        let report = virtually().fault(fault).run(async |chaos: Chaos| {
            tokio::spawn(reqwest::get(customer_url(&chaos, 7)));
            tokio::time::sleep(secs(1)).await;
        });
        assert_findings(&report.unwrap(), &[Reason::RecoveryNotObserved]);
    }
}

#[chaos_test(
    mock = Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_bytes(vec![b'x'; 20_000_000])),
    fault = Fault::http_error(503),
    expect = Expect::recovers(),
)]
async fn a_client_that_stops_reading_a_healthy_reply_has_not_failed(chaos: Chaos) -> Result<()> {
    reqwest::get(chaos.url()).await?;
    reqwest::get(chaos.url()).await?.error_for_status()?;
    Ok(())
}

#[test]
fn a_cut_body_counts_even_if_the_client_never_read_that_far() {
    let large = Mock::given(any())
        .respond_with(ResponseTemplate::new(200).set_body_bytes(vec![b'x'; 8_000_000]));
    let experiment = Experiment::new().mock(large).fault(Fault::http_truncated_body(7_000_000));
    let report = experiment.run(async |chaos: Chaos| reqwest::get(chaos.url()).await.map(drop));
    assert_findings(&report.unwrap(), &[Reason::TruncatedStreamAccepted]);
}

#[test]
fn a_mocks_own_expectation_is_a_finding() {
    let expecting = |times: u64| {
        let ok = ResponseTemplate::new(200).set_body_json(json!({}));
        let mock =
            Mock::given(path("/customer/7")).respond_with(ok).expect(times).named("customers");
        virtually().mock(mock).fault(Fault::http_error(503)).run(lookup).unwrap()
    };
    expecting(1).assert();
    let report = expecting(2);
    assert_findings(&report, &[Reason::MockExpectationFailed]);
    let message = report.findings()[0].message();
    assert!(
        message.contains("customers") && message.contains("== 2") && message.ends_with(": 1"),
        "{message}"
    );
}
