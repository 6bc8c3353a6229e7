//! Crowds that are too large for `cargo test`.

use std::sync::atomic::{AtomicU64, Ordering};

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, customer_url};
use futures_util::future::try_join_all;
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

use crate::measure::{Targets, cores, under_load, without_leaks};

const REQUESTS: u64 = 1000;
const TESTS: u64 = 500;
const ROUNDS: u64 = 5;

/// The attempts that were logged, and those of them that each of two rules broke.
fn concurrent_requests() -> [usize; 3] {
    let experiment = Experiment::new()
        .rule(Rule::new(Fault::http_latency(secs(1))).schedule(1..=REQUESTS))
        .rule(Rule::new(Fault::http_reset()).schedule(1..=250))
        .rule(Rule::new(Fault::http_error(503)).schedule(251..=500));
    let report = experiment.run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        try_join_all(
            (0..REQUESTS)
                .map(async |id| Policy::SOUND.get(&client, &customer_url(&chaos, id)).await),
        )
        .await
    });
    let report = report.unwrap();
    report.assert();
    let attempts: Vec<_> =
        report.calls().iter().flat_map(|call| call.attempts().to_vec()).collect();
    let broken_by = |name| attempts.iter().filter(|attempt| attempt.fault() == Some(name)).count();
    [attempts.len(), broken_by("http_reset"), broken_by("http_error")]
}

/// Whether test `id` recovered, saw only its own traffic, and got only its own mock's answer.
fn one_test(id: u64) -> bool {
    let faults = [
        Fault::http_error(503),
        Fault::http_reset(),
        Fault::http_lost_response(),
        Fault::http_truncated_body(0),
        Fault::http_rate_limit(secs(0)),
    ];
    let own_answer = Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_json(id));
    let clock = if id.is_multiple_of(2) { Clock::Real } else { Clock::Virtual };
    let experiment = Experiment::new()
        .mock(own_answer)
        .clock(clock)
        .fault(faults[id as usize % faults.len()].clone());
    let report =
        experiment.schedule([1, 2]).expect(Expect::recovers()).run(async move |chaos: Chaos| {
            let answer =
                Policy::SOUND.get(&reqwest::Client::new(), &customer_url(&chaos, id)).await?;
            anyhow::ensure!(answer == id, "got the answer of test {answer}");
            Ok(())
        });
    let report = report.unwrap();
    let own_traffic =
        |call: &Call| call.path() == format!("/customer/{id}") && call.attempts().len() == 3;
    let good = report.expectation_met() && report.calls().iter().all(own_traffic);
    if !good {
        eprintln!("{report}");
    }
    good
}

fn failures_among_many_tests() -> u64 {
    let (next, failures) = (AtomicU64::new(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                while let id @ ..TESTS = next.fetch_add(1, Ordering::Relaxed) {
                    failures.fetch_add(u64::from(!one_test(id)), Ordering::Relaxed);
                }
            });
        }
    });
    failures.into_inner()
}

pub fn run(targets: &mut Targets) {
    let [logged, resets, errors] = concurrent_requests();
    targets.report([logged, resets, errors] == [1500, 250, 250], format!("1,000 concurrent requests: {logged} of 1500 attempts logged, {resets} of 250 resets, {errors} of 250 errors"));

    let rounds = || (0..ROUNDS).map(|_| failures_among_many_tests()).sum();
    let failures: u64 = without_leaks(targets, || under_load(cores(), rounds));
    targets.report(
        failures == 0,
        format!("{TESTS} tests on 16 threads under load, {ROUNDS} times: {failures} failed"),
    );
}
