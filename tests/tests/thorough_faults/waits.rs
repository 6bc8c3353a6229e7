//! Hints that are no whole number of seconds ahead, and `max_wait`.

use std::time::{Duration, SystemTime};

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, virtually};

use crate::assert_ends;
use crate::wire::{each_way, fetch, shop};

#[test]
fn an_odd_hint_is_sent_as_it_is_and_binds_nobody() {
    type IsRight = fn(&str) -> bool;
    let half_a_minute_ago: IsRight = |text| {
        let age = SystemTime::now().duration_since(httpdate::parse_http_date(text).unwrap());
        age.is_ok_and(|age| age >= secs(29))
    };
    let cases: [(_, _, IsRight); 5] = [
        (RetryHint::Negative, secs(30), |text| text == "-30"),
        (RetryHint::Negative, secs(0), |text| text == "-1"),
        (RetryHint::Fraction, millis(1500), |text| text == "1.5"),
        (RetryHint::Fraction, secs(30), |text| text == "30.0"),
        (RetryHint::PastDate, secs(30), half_a_minute_ago),
    ];
    for (hint, wait, is_right) in cases {
        let runs = each_way(Fault::http_rate_limit(wait).hint(hint), shop, move |chaos| {
            let reply = fetch(chaos, "GET /customer");
            assert!(
                reply.status() == 429 && reply.header("retry-after").is_some_and(is_right),
                "{reply:?}"
            );
            assert_eq!(fetch(chaos, "GET /customer").status(), 200);
        });
        runs.recover().reach(1);
    }
}

const TWO_WEEKS: Duration = Duration::from_secs(14 * 24 * 3600);

fn limited(fault: Fault, expect: Expect) -> Experiment {
    virtually().fault(fault).expect(expect.max_wait(secs(60)))
}

#[test]
fn max_wait_refuses_a_backoff_with_no_cap() {
    let waiting = |wait| {
        let outage = limited(Fault::http_error(503), Expect::recovers()).schedule(1..=8);
        outage.run(Policy { attempts: 9, wait, ..Policy::SOUND }.workload()).unwrap()
    };
    assert_ends(&waiting(|waits| secs(1 << waits)), Reason::WaitedTooLong, "longer than 60s");
    assert_findings(&waiting(|waits| secs(60.min(1 << waits))), &[]);
    assert_findings(&waiting(|waits| millis(100) * waits), &[]);
    assert_findings(&waiting(|_| secs(60)), &[]);
    assert_findings(&waiting(|_| secs(61)), &[Reason::WaitedTooLong]);
}

#[test]
fn giving_up_is_the_right_answer_to_a_hint_beyond_max_wait() {
    let hinted = |wait, policy: Policy| {
        let expect = Expect::ends_safely().min_attempts(2);
        limited(Fault::http_rate_limit(wait), expect).run(policy.workload()).unwrap()
    };
    assert_ends(&hinted(TWO_WEEKS, Policy::SOUND), Reason::WaitedTooLong, "give up on a hint");
    assert_findings(&hinted(TWO_WEEKS, Policy::attempts(1)), &[]);
    assert_findings(&hinted(secs(60), Policy::SOUND), &[]);
    assert_findings(&hinted(secs(60), Policy::attempts(1)), &[Reason::TooFewAttempts]);
}

#[test]
fn max_wait_counts_no_time_that_an_attempt_took() {
    let patient = Policy { timeout: Some(secs(600)), ..Policy::SOUND };
    limited(Fault::http_hang(), Expect::recovers()).run(patient.workload()).unwrap().assert();
}

#[test]
fn max_wait_holds_on_the_real_clock() {
    let waiting = |limit| {
        let experiment = Experiment::new().fault(Fault::http_error(503));
        let policy = Policy { wait: |_| millis(100), ..Policy::SOUND };
        experiment.expect(Expect::recovers().max_wait(limit)).run(policy.workload()).unwrap()
    };
    assert_findings(&waiting(millis(10)), &[Reason::WaitedTooLong]);
    assert_findings(&waiting(secs(50)), &[]);
}

#[test]
fn max_wait_needs_a_failure() {
    let report = limited(Fault::http_latency(secs(1)), Expect::survives()).run(lookup).unwrap();
    assert_ends(&report, Reason::CheckInconclusive, "no call failed");
}
