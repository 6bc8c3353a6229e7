//! Storms and cascades.

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url, lookup, statuses, virtually};
use futures_util::future::join_all;
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

fn faults(report: &Report) -> Vec<String> {
    let attempts = report.calls().into_iter().flat_map(|call| call.attempts().to_vec());
    attempts.map(|attempt| attempt.fault().unwrap_or("-").to_owned()).collect()
}

#[test]
fn a_storm_starts_at_the_first_selection_and_only_once() {
    let report =
        virtually().fault(Fault::rate_limit_storm(2)).schedule(2..).run(async |chaos: Chaos| {
            for _ in 0..6 {
                reqwest::get(chaos.url()).await.unwrap();
            }
        });
    assert_eq!(statuses(&report.unwrap()), [200, 429, 429, 200, 200, 200]);
}

#[test]
fn a_storm_or_cascade_must_be_spent_unless_the_workload_rightly_stops() {
    let cascade =
        Fault::cascade([Fault::http_reset(), Fault::http_latency(secs(1)), Fault::http_reset()]);
    let report = virtually().fault(cascade).run(lookup).unwrap();
    assert_findings(&report, &[Reason::FaultScheduleIncomplete]);
    assert!(
        report.findings()[0].message().ends_with("stage 2, http_reset, was not spent"),
        "{report}"
    );

    let storm = || virtually().fault(Fault::rate_limit_storm(9));
    let shrug = async |chaos: Chaos| drop(lookup(chaos).await);
    assert_findings(
        &storm().run(shrug).unwrap(),
        &[Reason::FaultScheduleIncomplete, Reason::RecoveryNotObserved],
    );
    storm().expect(Expect::carries_on()).run(shrug).unwrap().assert();
    storm().expect(Expect::gives_up()).run(lookup).unwrap().assert();
}

#[test]
fn an_early_request_waits_out_the_delay_between_stages() {
    let cascade = Fault::cascade([
        Fault::rate_limit_storm(2),
        Fault::token_timeout(secs(1)),
        Fault::http_error(503),
    ]);
    let ends = |wait| {
        let policy = Policy { attempts: 9, wait, ..Policy::SOUND };
        let report = virtually()
            .fault(cascade.clone().delay_between(secs(5)))
            .run(policy.workload())
            .unwrap();
        report.assert();
        report.calls()[0]
            .attempts()
            .iter()
            .map(|attempt| attempt.ended().unwrap().as_secs())
            .collect::<Vec<_>>()
    };
    assert_eq!(ends(|_| secs(1)), [0, 1, 7, 12, 13]);
    assert_eq!(ends(|_| secs(10)), [0, 10, 21, 31, 41]);
}

#[test]
fn a_stage_that_cannot_apply_stays_pending() {
    let body = |text: &str| ResponseTemplate::new(200).set_body_string(text);
    let mocks = [
        Mock::given(path("/short")).respond_with(body("1")),
        Mock::given(path("/long")).respond_with(body("12345")),
    ];
    let cascade = Fault::cascade([
        Fault::http_stale_connection(),
        Fault::http_truncated_body(3),
        Fault::http_error(503),
    ]);
    let report = virtually().mock(mocks).fault(cascade).run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        for path in ["/short", "/short", "/long"] {
            Policy::SOUND.get(&client, &(chaos.url() + path)).await?;
            tokio::time::sleep(secs(1)).await;
        }
        anyhow::Ok(())
    });
    let report = report.unwrap();
    report.assert();
    assert_eq!(
        faults(&report),
        ["-", "http_stale_connection", "-", "http_truncated_body", "http_error", "-"]
    );
}

#[test]
fn concurrent_requests_take_the_stages_in_arrival_order() {
    let cascade = Fault::cascade([
        Fault::rate_limit_storm(2),
        Fault::http_error(503),
        Fault::http_malformed_json(),
    ]);
    let report =
        virtually().fault(cascade).expect(Expect::carries_on()).run(async |chaos: Chaos| {
            join_all((0..6).map(|id| reqwest::get(customer_url(&chaos, id)))).await;
        });
    let report = report.unwrap();
    report.assert();
    assert_eq!(
        faults(&report),
        ["rate_limit_storm", "rate_limit_storm", "http_error", "http_malformed_json", "-", "-"]
    );
}

#[test]
fn a_stage_whose_request_leaves_during_the_delay_waits_for_the_next() {
    let cascade =
        || Fault::cascade([Fault::http_error(503), Fault::http_reset()]).delay_between(secs(12));
    let impatient =
        |attempts| Policy { attempts, timeout: Some(secs(5)), ..Policy::SOUND }.workload();
    let report = virtually().fault(cascade()).run(impatient(9)).unwrap();
    report.assert();
    assert_eq!(faults(&report), ["http_error", "http_error", "http_error", "http_reset", "-"]);
    assert_eq!(report.calls()[0].attempts()[3].ended(), Some(secs(12)));
    virtually().fault(cascade()).expect(Expect::gives_up()).run(impatient(2)).unwrap().assert();
}
