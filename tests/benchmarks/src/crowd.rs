//! More requests at once than `cargo test` has time for.

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, customer_url};
use futures_util::future::try_join_all;

use crate::measure::Targets;

const REQUESTS: u64 = 1000;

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

pub fn run(targets: &mut Targets) {
    let [logged, resets, errors] = concurrent_requests();
    targets.report([logged, resets, errors] == [1500, 250, 250], format!("1,000 concurrent requests: {logged} of 1500 attempts logged, {resets} of 250 resets, {errors} of 250 errors"));
}
