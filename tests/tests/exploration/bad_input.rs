//! What cannot be explored says so, before any fault is tried.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use chaos_test_e2e::{assert_findings, lookup, virtually};

use crate::fixture::{assert_says, found, only};

fn exploring() -> Experiment {
    virtually().explore(Explore::standard())
}

#[test]
fn a_baseline_that_fails_is_the_verdict() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let workload = async |chaos: Chaos| {
        RUNS.fetch_add(1, Relaxed);
        lookup(chaos).await?;
        Err::<(), _>(anyhow::anyhow!("out of tea"))
    };
    let expecting_it = exploring().expect(Expect::fails_with(Reason::WorkloadFailed));
    for report in [exploring().run(workload).unwrap(), expecting_it.run(workload).unwrap()] {
        assert_findings(&report, &[Reason::BaselineFailed]);
        assert!(!report.expectation_met());
        assert_says(&report, "out of tea");
        assert_says(&report, "nothing was explored");
    }
    assert_eq!(RUNS.load(Relaxed), 2);
}

#[test]
fn so_is_one_that_breaks_a_check() {
    let expect = Expect::ends_safely().never_calls("/customer/*");
    let report = exploring().expect(expect).run(lookup).unwrap();
    assert_findings(&report, &[Reason::ForbiddenCall]);
    assert_eq!(found(&report).runs(), 0);
}

#[test]
fn there_must_be_a_call_to_explore() {
    assert_says(exploring().run(async |_: Chaos| ()).unwrap_err(), "makes no calls");
    let error = exploring().target("/orders").run(lookup).unwrap_err();
    assert_says(error, "/orders matches none of the calls, which include GET /customer/7");
    let error = virtually().explore(only([Fault::llm_overloaded()])).run(lookup).unwrap_err();
    assert_says(error, "none of them can act on any call");
}

#[test]
fn a_second_baseline_may_not_make_more_calls_or_give_another_output() {
    static RUNS: AtomicU64 = AtomicU64::new(1);
    let more_each_time = exploring().run(async |chaos: Chaos| {
        for _ in 0..RUNS.fetch_add(1, Relaxed) {
            lookup(chaos.clone()).await.unwrap();
        }
    });
    assert_says(more_each_time.unwrap_err(), "GET /customer/7 was made more often");
    let counting = exploring()
        .run(async |chaos: Chaos| lookup(chaos).await.map(|_| RUNS.fetch_add(1, Relaxed)));
    assert_says(counting.unwrap_err(), "gave different outputs");
}

#[test]
fn a_plan_that_makes_no_sense_names_its_key() {
    let single_use = Mock::given(matchers::any()).respond_with(ResponseTemplate::new(200));
    for (experiment, problem) in [
        (exploring().mock(single_use), "`mock`: exploration runs the workload more than once"),
        (
            exploring().expect(Expect::recovers()),
            "`expect`: an exploration's runs end in different",
        ),
        (exploring().fault(Fault::http_reset()), "`explore`: it picks the faults itself"),
        (virtually().explore(Explore::standard().depth(3)), "`depth`: must be 1 to 2"),
        (virtually().explore(Explore::standard().jobs(0)), "`jobs`: must be 1 to 256"),
        (virtually().explore(Explore::standard().shard(3, 2)), "`shard`: must be 1 to 2"),
    ] {
        assert_says(experiment.run(lookup).unwrap_err(), problem);
    }
}
