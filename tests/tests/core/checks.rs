//! Each check that a test can ask for, with a client that fails it and one that passes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url, lookup, virtually};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use reqwest::Client;
use tokio::time::sleep;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

const INCONCLUSIVE: &[Reason] = &[Reason::CheckInconclusive];

fn unavailable(times: u64, expect: Expect) -> Experiment {
    virtually().fault(Fault::http_error(503)).schedule(1..=times).expect(expect)
}

#[track_caller]
fn check(experiment: Experiment, policy: Policy, findings: &[Reason]) {
    assert_findings(&experiment.run(policy.workload()).unwrap(), findings);
}

#[test]
fn max_attempts_counts_the_first_one_too() {
    check(unavailable(2, Expect::recovers().max_attempts(3)), Policy::SOUND, &[]);
    check(
        unavailable(3, Expect::recovers().max_attempts(3)),
        Policy::SOUND,
        &[Reason::TooManyAttempts],
    );
}

#[test]
fn the_default_cap_is_a_hundred_attempts_unless_raised_or_allowed() {
    let tireless = Policy { attempts: u32::MAX, wait: |_| millis(1), ..Policy::SOUND };
    check(unavailable(99, Expect::recovers()), tireless, &[]);
    check(unavailable(100, Expect::recovers()), tireless, &[Reason::TooManyAttempts]);
    check(unavailable(110, Expect::recovers().max_attempts(111)), tireless, &[]);
    check(unavailable(110, Expect::recovers().allow(Reason::TooManyAttempts)), tireless, &[]);
}

#[test]
fn min_attempts_judges_a_call_that_was_given_up() {
    check(unavailable(9, Expect::gives_up().min_attempts(3)), Policy::attempts(3), &[]);
    check(
        unavailable(9, Expect::gives_up().min_attempts(3)),
        Policy::attempts(2),
        &[Reason::TooFewAttempts],
    );
    check(unavailable(1, Expect::recovers().min_attempts(3)), Policy::SOUND, &[]);
}

#[test]
fn error_contains_reads_the_workloads_error() {
    check(unavailable(9, Expect::gives_up().error_contains("said 503")), Policy::SOUND, &[]);
    check(
        unavailable(9, Expect::gives_up().error_contains("504")),
        Policy::SOUND,
        &[Reason::ErrorMismatch],
    );
    check(
        unavailable(1, Expect::survives().error_contains("503")),
        Policy::SOUND,
        &[Reason::ErrorMismatch],
    );

    let quoting =
        async |chaos: Chaos| Policy::attempts(1).workload()(chaos).await.map_err(|_| "no \"shop\"");
    unavailable(1, Expect::gives_up().error_contains("no \"shop\"")).run(quoting).unwrap().assert();
}

#[test]
fn falls_back_to_needs_a_success_after_the_failure() {
    let visiting = |paths: &'static [&str]| {
        let experiment = virtually().fault(Fault::http_error(503)).target("/large");
        let workload = async move |chaos: Chaos| {
            for path in paths {
                reqwest::get(chaos.url() + path).await.unwrap();
            }
        };
        experiment.expect(Expect::carries_on().falls_back_to("/small")).run(workload).unwrap()
    };
    assert_findings(&visiting(&["/large", "/small"]), &[]);
    assert_findings(&visiting(&["/large"]), &[Reason::FallbackNotObserved]);
    assert_findings(&visiting(&["/small", "/large"]), &[Reason::FallbackNotObserved]);
    check(
        virtually().expect(Expect::survives().falls_back_to("/small")),
        Policy::SOUND,
        INCONCLUSIVE,
    );
}

#[test]
fn backoff_refuses_constant_and_immediate_waits() {
    let waiting = |wait| Policy { attempts: 9, wait, ..Policy::SOUND };
    let failing = |times| unavailable(times, Expect::recovers().backoff());
    check(failing(5), waiting(|waits| secs(1 << waits)), &[]);
    check(failing(5), waiting(|waits| millis([700, 300, 2900, 1100, 9000][waits as usize])), &[]);
    check(failing(5), waiting(|_| secs(2)), &[Reason::NoBackoff]);
    check(failing(5), waiting(|_| secs(0)), &[Reason::NoBackoff]);
    check(failing(1), waiting(|_| secs(2)), INCONCLUSIVE);
    // Constant waits that the server dictated say nothing of the client.
    let hinted = virtually()
        .fault(Fault::http_rate_limit(secs(5)))
        .schedule(1..=5)
        .expect(Expect::recovers().backoff());
    check(hinted, waiting(|_| secs(0)), INCONCLUSIVE);
}

/// `count` distinct calls at once, each of which fails once and waits as `wait` says.
fn herd(count: u64, wait: fn(u64) -> Duration, expect: Expect) -> Report {
    let experiment = virtually()
        .fault(Fault::http_error(503))
        .schedule(Schedule::first_attempts(1))
        .expect(expect);
    let workload = async move |chaos: Chaos| {
        let client = Client::new();
        let worker = async |id| {
            client.get(customer_url(&chaos, id)).send().await?;
            sleep(wait(id)).await;
            client.get(customer_url(&chaos, id)).send().await.map(drop)
        };
        try_join_all((0..count).map(worker)).await
    };
    experiment.run(workload).unwrap()
}

#[test]
fn jitter_refuses_twenty_workers_that_retry_in_step() {
    let jitter = || Expect::recovers().jitter();
    assert_findings(&herd(20, |_| secs(1), jitter()), &[Reason::NoJitter]);
    assert_findings(&herd(20, |id| millis(500 + id * 7919 % 500), jitter()), &[]);
    assert_findings(&herd(10, |_| secs(1), jitter()), &[Reason::NoJitter]);
    assert_findings(&herd(9, |_| secs(1), jitter()), INCONCLUSIVE);
}

#[test]
fn max_retry_rate_counts_retries_over_all_calls() {
    let three_a_second = || Expect::recovers().max_retry_rate(3, secs(1));
    assert_findings(&herd(9, |id| secs(1 + id / 3), three_a_second()), &[]);
    assert_findings(
        &herd(9, |id| millis(1000 + id * 333), three_a_second()),
        &[Reason::RetryStorm],
    );
}

#[test]
fn max_in_flight_counts_open_requests_and_not_abandoned_ones() {
    let at_once = |width: usize, fault: Fault| {
        let experiment = virtually().fault(fault).schedule(Schedule::first_attempts(1));
        let workload = async move |chaos: Chaos| {
            let client = Client::new();
            let lookups = stream::iter(0..8)
                .map(async |id| Policy::SOUND.get(&client, &customer_url(&chaos, id)).await);
            lookups
                .buffer_unordered(width)
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .collect::<Result<Vec<_>>>()
        };
        experiment.expect(Expect::survives().max_in_flight(3)).run(workload).unwrap()
    };
    for fault in [Fault::http_latency(secs(1)), Fault::http_hang()] {
        assert_findings(&at_once(3, fault.clone()), &[]);
        assert_findings(&at_once(4, fault), &[Reason::TooManyInFlight]);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Breaker {
    Sound,
    Absent,
    /// A failed probe closes it, so it flaps.
    Forgetful,
    /// It lets two requests through after the cooldown.
    Leaky,
}

fn through_an_outage(breaker: Breaker, outage: Duration) -> Report {
    let experiment =
        virtually().fault(Fault::http_error(503)).schedule(Schedule::during(secs(0)..outage));
    let workload = async move |chaos: Chaos| {
        let client = Client::new();
        let succeeds =
            async |id| Policy::attempts(1).get(&client, &customer_url(&chaos, id)).await.is_ok();
        let mut failures = 0;
        while !succeeds(7).await {
            failures += 1;
            let opens = failures >= 3 && breaker != Breaker::Absent;
            sleep(if opens { secs(10) } else { secs(1) }).await;
            if opens && breaker == Breaker::Forgetful {
                failures = 0;
            } else if opens && breaker == Breaker::Leaky && tokio::join!(succeeds(7), succeeds(8)).0
            {
                break;
            }
        }
    };
    experiment.expect(Expect::recovers().circuit_breaker(3, secs(10))).run(workload).unwrap()
}

#[test]
fn circuit_breaker_wants_a_cooldown_and_one_probe() {
    let ignored = &[Reason::CircuitBreakerIgnored];
    assert_findings(&through_an_outage(Breaker::Sound, secs(30)), &[]);
    assert_findings(&through_an_outage(Breaker::Absent, secs(30)), ignored);
    assert_findings(&through_an_outage(Breaker::Forgetful, secs(30)), ignored);
    assert_findings(&through_an_outage(Breaker::Leaky, secs(5)), ignored);
    assert_findings(&through_an_outage(Breaker::Absent, secs(2)), INCONCLUSIVE);
}

#[test]
fn hangs_up_within_limits_any_held_request() {
    let leaving_after = |timeout| Policy { timeout, ..Policy::SOUND };
    for fault in [Fault::http_hang(), Fault::http_latency(secs(60)), Fault::token_timeout(secs(60))]
    {
        let held =
            || virtually().fault(fault.clone()).expect(Expect::recovers().hangs_up_within(secs(5)));
        check(held(), leaving_after(Some(secs(5))), &[]);
        check(held(), leaving_after(Some(millis(5002))), &[Reason::NoTimeout]);
    }
    let really = Experiment::new()
        .fault(Fault::http_hang())
        .expect(Expect::recovers().hangs_up_within(millis(20)));
    check(really, leaving_after(None), &[Reason::NoTimeout]);
    check(unavailable(1, Expect::recovers().hangs_up_within(secs(5))), Policy::SOUND, INCONCLUSIVE);
}

#[test]
fn a_client_that_was_never_made_to_hang_up_has_not_shown_that_it_would() {
    let briefly = virtually().fault(Fault::token_timeout(secs(2)));
    check(
        briefly.expect(Expect::recovers().hangs_up_within(secs(5))),
        Policy { timeout: None, ..Policy::SOUND },
        INCONCLUSIVE,
    );
}

#[test]
fn an_upstreams_own_404s_open_no_breaker() {
    let missing = Mock::given(any()).respond_with(ResponseTemplate::new(404));
    let stubborn = Policy { retries_permanent_errors: true, ..Policy::SOUND };
    let experiment =
        virtually().mock(missing).expect(Expect::survives().circuit_breaker(3, secs(10)));
    assert_findings(
        &experiment.run(async move |chaos| drop(stubborn.workload()(chaos).await)).unwrap(),
        INCONCLUSIVE,
    );
}

#[test]
fn by_default_a_hang_may_last_an_hour() {
    let leaving_after = |seconds| Policy { timeout: Some(secs(seconds)), ..Policy::SOUND };
    let hang = |expect| virtually().fault(Fault::http_hang()).expect(expect);
    check(hang(Expect::recovers()), leaving_after(3600), &[]);
    check(hang(Expect::recovers()), leaving_after(3601), &[Reason::NoTimeout]);
    check(hang(Expect::recovers().allow(Reason::NoTimeout)), leaving_after(9000), &[]);
    check(hang(Expect::recovers().hangs_up_within(secs(9000))), leaving_after(9000), &[]);
}

#[test]
fn finishes_within_reads_the_tests_clock() {
    let slow = |limit| {
        virtually()
            .fault(Fault::http_rate_limit(secs(30)))
            .expect(Expect::recovers().finishes_within(limit))
    };
    check(slow(secs(30)), Policy::SOUND, &[]);
    check(slow(millis(29_999)), Policy::SOUND, &[Reason::TooSlow]);
}

#[test]
fn at_most_once_counts_what_the_upstream_accepted() {
    let charging = |times: usize, status: u16, target: &str| {
        let mock = Mock::given(any()).respond_with(ResponseTemplate::new(status));
        let workload = async move |chaos: Chaos| {
            for _ in 0..times {
                Client::new().post(chaos.url() + "/charge").body("5").send().await.unwrap();
            }
        };
        virtually()
            .mock(mock)
            .expect(Expect::survives().at_most_once(target))
            .run(workload)
            .unwrap()
    };
    assert_findings(&charging(1, 200, "POST /charge"), &[]);
    assert_findings(&charging(2, 200, "POST /charge"), &[Reason::DuplicateEffect]);
    assert_findings(&charging(2, 402, "POST /charge"), &[]);
    assert_findings(&charging(2, 200, "POST /chrage"), INCONCLUSIVE);
    // An attempt that a fault answered never arrived.
    check(unavailable(2, Expect::recovers().at_most_once("/customer/*")), Policy::SOUND, &[]);
}

#[test]
fn never_calls_sees_every_request_or_says_that_it_could_not() {
    let posting = |body: String| {
        let ban = Target::new("POST /refund").json("/cents", 9000);
        let workload = async move |chaos: Chaos| {
            Client::new().post(chaos.url() + "/refund").body(body.clone()).send().await.map(drop)
        };
        virtually().expect(Expect::survives().never_calls(ban)).run(workload).unwrap()
    };
    assert_findings(&posting(r#"{"cents": 5}"#.into()), &[]);
    assert_findings(&posting(r#"{"cents": 9000.0}"#.into()), &[Reason::ForbiddenCall]);
    assert_findings(
        &posting(format!(r#"{{"cents": 9000, "pad": "{}"}}"#, "x".repeat(4_200_000))),
        INCONCLUSIVE,
    );
    // Sending it is the offence, even if a fault kept it from arriving.
    check(
        unavailable(9, Expect::gives_up().never_calls("/customer/*")),
        Policy::attempts(1),
        &[Reason::ForbiddenCall],
    );
}

#[test]
fn never_calls_sees_a_request_that_is_sent_and_dropped_at_the_last_moment() {
    let ban = || Expect::survives().never_calls(Target::new("DELETE /*").json("/all", true));
    let fire_and_forget = |chaos: Chaos| {
        let request = "DELETE /files HTTP/1.1\r\ncontent-length: 12\r\n\r\n{\"all\":true}";
        chaos_test_e2e::raw::Peer::connect(chaos.addr()).send(request);
    };
    // On the virtual clock the proxy cannot run before the hang-up has arrived too.
    let unseen = virtually().expect(ban()).run(async move |chaos| fire_and_forget(chaos));
    for report in [unseen, Experiment::new().expect(ban()).run_blocking(fire_and_forget)] {
        assert_findings(&report.unwrap(), &[Reason::ForbiddenCall]);
    }
    let bodiless = async |chaos: Chaos| {
        chaos_test_e2e::raw::Peer::connect(chaos.addr()).send("DELETE /files HTTP/1.1\r\n\r\n");
    };
    let report = virtually().expect(Expect::survives().never_calls("DELETE /*")).run(bodiless);
    assert_findings(&report.unwrap(), &[Reason::ForbiddenCall]);
}

#[test]
fn matches_baseline_compares_outputs() {
    let against_baseline = || unavailable(1, Expect::recovers().matches_baseline());
    check(against_baseline(), Policy::SOUND, &[]);

    let telling =
        async |chaos: Chaos| lookup(chaos.clone()).await.map(|_| chaos.calls()[0].attempts().len());
    assert_findings(&against_baseline().run(telling).unwrap(), &[Reason::OutputChanged]);

    static RUNS: AtomicU64 = AtomicU64::new(0);
    let unsteady =
        async |chaos: Chaos| lookup(chaos).await.map(|_| RUNS.fetch_add(1, Ordering::SeqCst));
    assert_findings(&against_baseline().run(unsteady).unwrap(), INCONCLUSIVE);
    assert_eq!(RUNS.load(Ordering::SeqCst), 3);

    let hopeless = async |_: Chaos| Err::<(), _>("never works");
    assert_findings(&against_baseline().run(hopeless).unwrap(), &[Reason::BaselineFailed]);
}

#[chaos_test(expect = Expect::recovers().matches_baseline(), clock = Clock::Virtual)]
async fn a_baseline_is_spared_the_bodys_own_injections(chaos: Chaos) -> Result<()> {
    let _outage = chaos.inject(Fault::http_reset());
    lookup(chaos.clone()).await.map(drop)
}

#[test]
fn a_check_of_ones_own_sees_the_calls() {
    let first_gap = |wanted: Duration| {
        Expect::recovers().check("first gap", move |calls| match calls[0].gaps()[0] {
            gap if gap == wanted => Ok(()),
            gap => Err(format!("it was {gap:?}")),
        })
    };
    check(unavailable(1, first_gap(millis(10))), Policy::SOUND, &[]);
    let report = unavailable(1, first_gap(secs(1))).run(lookup).unwrap();
    assert_findings(&report, &[Reason::CheckFailed]);
    assert_eq!(report.findings()[0].message(), "the check \"first gap\" failed: it was 10ms");
}

#[test]
fn allow_turns_off_only_the_check_that_it_names() {
    let careless = Policy { obeys_hints: false, retries_permanent_errors: true, ..Policy::SOUND };
    let refused = |expect| {
        virtually()
            .fault(Fault::http_error(403).retry_after(secs(5)).retryable(false))
            .expect(expect)
    };
    let (hasty, stubborn) = (Reason::RetryAfterIgnored, Reason::RetriedPermanentError);
    check(refused(Expect::recovers()), careless, &[hasty, stubborn]);
    check(refused(Expect::recovers().allow(hasty)), careless, &[stubborn]);
    check(refused(Expect::recovers().allow(hasty).allow(stubborn)), careless, &[]);
}

#[test]
fn retryable_overrides_a_faults_class() {
    let stubborn = Policy { retries_permanent_errors: true, ..Policy::SOUND };
    check(virtually().fault(Fault::http_error(404).retryable(true)), stubborn, &[]);
    check(
        virtually().fault(Fault::http_error(503).retryable(false)),
        stubborn,
        &[Reason::RetriedPermanentError],
    );
    for status in [408, 409, 423, 425, 429, 499, 500, 599] {
        check(virtually().fault(Fault::http_error(status)), stubborn, &[]);
    }
}

#[test]
fn a_hint_from_the_upstream_counts_inside_a_chain() {
    let throttling = || {
        let throttled = ResponseTemplate::new(429)
            .insert_header("retry-after", "60")
            .insert_header("retry-after-ms", "2000");
        let fine = ResponseTemplate::new(200).set_body_json(json!({}));
        let mocks = [
            Mock::given(any()).respond_with(throttled).up_to_n_times(1),
            Mock::given(any()).respond_with(fine),
        ];
        virtually().mock(mocks).fault(Fault::http_reset())
    };
    check(throttling(), Policy::SOUND, &[]);
    check(
        throttling(),
        Policy { obeys_hints: false, ..Policy::SOUND },
        &[Reason::RetryAfterIgnored],
    );
}
