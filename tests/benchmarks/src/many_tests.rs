//! 100,000 macro tests in one process, under load and on both clocks, of correct and wrong clients.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::{Policy, customer_url};
use wiremock::{Mock, ResponseTemplate, matchers};

use crate::macro_test;
use crate::measure::{Targets, cores, peak_memory_mib, under_load, without_leaks};

const TESTS: u64 = 100_000;
const WARM_UP: u64 = 10_000;
const THREADS: usize = 16;

/// A fault on the first two requests, a client, its right verdict, and how often it asks.
type Case = (fn() -> Fault, Policy, fn() -> Expect, usize);

const HASTY: Policy = Policy { obeys_hints: false, ..Policy::SOUND };
const STUBBORN: Policy = Policy { retries_permanent_errors: true, ..Policy::SOUND };

/// Their number is odd, so that each meets both clocks and both kinds of mock.
const CASES: [Case; 9] = [
    (|| Fault::http_error(503), Policy::SOUND, Expect::recovers, 3),
    (Fault::http_reset, Policy::SOUND, Expect::recovers, 3),
    (Fault::http_lost_response, Policy::SOUND, Expect::recovers, 3),
    (|| Fault::http_truncated_body(0), Policy::SOUND, Expect::recovers, 3),
    (|| Fault::http_rate_limit(secs(0)), Policy::SOUND, Expect::recovers, 3),
    (|| Fault::http_error(503), Policy::attempts(2), Expect::gives_up, 2),
    (
        || Fault::http_rate_limit(secs(60)),
        HASTY,
        || Expect::fails_with(Reason::RetryAfterIgnored),
        3,
    ),
    (|| Fault::http_error(400), STUBBORN, || Expect::fails_with(Reason::RetriedPermanentError), 3),
    (Fault::http_reset, Policy::attempts(2), || Expect::fails_with(Reason::WorkloadFailed), 2),
];

/// Whether test `id` got its right verdict, saw only its own traffic, and got its own mock's answer.
fn one_test(id: u64) -> bool {
    let mixed_up = Arc::new(AtomicBool::new(false));
    let (fault, policy, expect, attempts) = CASES[id as usize % CASES.len()];
    let experiment = move || {
        let clock = if id.is_multiple_of(2) { Clock::Real } else { Clock::Virtual };
        let experiment = Experiment::new().clock(clock).fault(fault()).schedule([1, 2]);
        let answer = ResponseTemplate::new(200).set_body_json(id);
        match id % 4 < 2 {
            true => experiment.mock(Mock::given(matchers::any()).respond_with(answer)),
            false => experiment
                .mock(MockRoute::new("/customer/*", MockResponse::new().body(id.to_string()))),
        }
        .expect(expect())
    };
    let flag = Arc::clone(&mixed_up);
    let passed = macro_test::passes(experiment, async move |chaos: Chaos| {
        let answer = policy.get(&reqwest::Client::new(), &customer_url(&chaos, id)).await;
        let calls = chaos.calls();
        let is_own = calls.len() == 1
            && calls[0].path() == format!("/customer/{id}")
            && calls[0].attempts().len() == attempts
            && answer.iter().all(|answer| *answer == id);
        // A panic could pass for the failure that the case expects.
        flag.store(!is_own, Relaxed);
        answer
    });
    passed && !mixed_up.load(Relaxed)
}

fn failures_among(tests: std::ops::Range<u64>) -> u64 {
    let (next, failures) = (AtomicU64::new(tests.start), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(id) = Some(next.fetch_add(1, Relaxed)).filter(|id| *id < tests.end) {
                    failures.fetch_add(u64::from(!one_test(id)), Relaxed);
                }
            });
        }
    });
    failures.into_inner()
}

pub fn run(targets: &mut Targets) {
    let run_all = || {
        let (early, warm) = (failures_among(0..WARM_UP), peak_memory_mib());
        (early + failures_among(WARM_UP..TESTS), warm, peak_memory_mib())
    };
    let (failures, warm, memory) = without_leaks(targets, || under_load(cores(), run_all));
    targets.report(
        failures == 0,
        format!("{TESTS} tests on {THREADS} threads under load: {failures} wrong"),
    );
    targets.report(
        memory <= warm * 1.2,
        format!("peak memory {warm:.1} MiB after {WARM_UP} tests, {memory:.1} MiB at the end"),
    );
}
