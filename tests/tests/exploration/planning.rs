//! Which plans are run: pairs, samples, shards and jobs.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, lookup, virtually};

use crate::fixture::{assert_says, found, get_each, only};

fn three_faults() -> Explore {
    only([Fault::http_error(503), Fault::http_reset(), Fault::http_error(400)]).depth(2)
}

/// The report, and the faults that each run met, sorted.
fn plans_of(experiment: Experiment) -> (Report, Vec<String>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let workload = move |chaos: Chaos| {
        let record = Arc::clone(&record);
        async move {
            let outcome = get_each(chaos.clone(), Policy::SOUND, &["/a", "/b"]).await;
            let met = |attempt: &Attempt| attempt.fault().map(|_| attempt.status());
            let calls = chaos.calls();
            let plan: Vec<Vec<_>> =
                calls.iter().map(|call| call.attempts().iter().filter_map(met).collect()).collect();
            if plan.iter().any(|faults| !faults.is_empty()) {
                record.lock().unwrap().push(format!("{plan:?}"));
            }
            outcome
        }
    };
    let report = experiment.run(workload).unwrap();
    report.assert();
    let mut plans = seen.lock().unwrap().clone();
    plans.sort();
    (report, plans)
}

#[test]
fn depth_two_runs_each_pair_that_can_happen_once() {
    let (report, mut plans) = plans_of(virtually().explore(three_faults()));
    // Two of the faults are retried: each meets three at its retry, and at /a three at /b too.
    let expected = 2 * 3 + 2 * (2 * 3) + 2 * 3;
    assert_eq!((found(&report).runs(), found(&report).not_applied()), (expected, 0));
    plans.dedup();
    assert_eq!(plans.len() as u64, expected);
}

#[test]
fn a_sample_is_fixed_by_the_seed_and_says_what_it_left_out() {
    let sample = |seed| plans_of(virtually().seed(seed).explore(three_faults().max_runs(10)));
    let (report, plans) = sample(1);
    assert_eq!((found(&report).runs(), found(&report).left_out(), plans.len()), (10, 14, 10));
    assert_says(&report, "14 plans were left out by max_runs");
    assert_eq!(plans, sample(1).1);
    assert_ne!(plans, sample(2).1);

    let (report, plans) = plans_of(virtually().explore(three_faults().max_runs(4)));
    assert_eq!((plans.len(), found(&report).left_out()), (4, 2));
    assert_says(&report, "every pair was left out too");
}

#[test]
fn shards_together_cover_exactly_the_whole() {
    for explore in [three_faults(), three_faults().max_runs(15)] {
        let (whole, all) = plans_of(virtually().explore(explore.clone()));
        let (_, singles) = plans_of(virtually().explore(explore.clone().depth(1)));
        let (mut runs, mut covered) = (0, singles.clone());
        for index in 1..=3 {
            let (part, plans) = plans_of(virtually().explore(explore.clone().shard(index, 3)));
            assert!(found(&part).runs() < found(&whole).runs());
            runs += found(&part).runs();
            // Each shard runs every single to find the pairs, and counts only its own.
            covered.extend(plans.into_iter().filter(|plan| !singles.contains(plan)));
        }
        covered.sort();
        assert_eq!((runs, covered), (found(&whole).runs(), all));
    }
}

#[test]
fn a_shard_passes_on_a_check_that_only_another_shard_can_judge() {
    let faults = || only([Fault::http_hang(), Fault::http_reset(), Fault::http_error(503)]);
    let shard = |index| {
        let expect = Expect::ends_safely().hangs_up_within(secs(600));
        let report = virtually().expect(expect).explore(faults().shard(index, 5)).run(lookup);
        report.as_ref().unwrap().assert();
        found(&report.unwrap()).runs()
    };
    assert_eq!((1..=5).map(shard).sum::<u64>(), 3);
}

#[test]
fn a_failure_is_reported_by_its_own_shard_alone() {
    let patient = Policy { timeout: None, ..Policy::SOUND };
    let failures = |index| {
        let explore = only([Fault::http_hang()]).shard(index, 3);
        let experiment = virtually().expect(Expect::ends_safely().hangs_up_within(secs(9)));
        experiment.explore(explore).run(patient.workload()).unwrap().findings().len()
    };
    assert_eq!((1..=3).map(failures).sum::<usize>(), 1);
}

#[test]
fn a_fault_that_fails_alone_is_in_no_pair() {
    let deaf = Policy { obeys_hints: false, ..Policy::SOUND };
    let explore = only([Fault::http_rate_limit(secs(60))]).depth(2);
    let report =
        virtually().explore(explore).run(move |chaos| get_each(chaos, deaf, &["/a", "/b"]));
    assert_eq!(found(&report.unwrap()).runs(), 2);
}

#[test]
fn jobs_change_no_result() {
    let (one, plans) = plans_of(virtually().explore(three_faults()));
    let (four, same) = plans_of(virtually().explore(three_faults().jobs(4)));
    assert_eq!((found(&one).gave_up(), plans), (found(&four).gave_up(), same));
}

#[test]
fn runs_overlap_only_if_that_is_asked_for_and_no_upstream_is_shared() {
    // With `company`, a faulted run waits until another is under way.
    let most_at_once = |experiment: Experiment, company: bool| {
        let counts = Arc::new([AtomicU64::new(0), AtomicU64::new(0)]);
        let shared = Arc::clone(&counts);
        let report = experiment.run_blocking(move |chaos: Chaos| {
            let [now, most] = &*shared;
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            let outcome = reqwest::blocking::get(chaos.url()).and_then(|it| it.error_for_status());
            while company && outcome.is_err() && most.load(SeqCst) < 2 {
                std::thread::sleep(millis(1));
            }
            now.fetch_sub(1, SeqCst);
            outcome.map(drop)
        });
        report.as_ref().unwrap().assert();
        (counts[1].load(SeqCst), report.unwrap())
    };
    let exploring = |jobs| Experiment::new().explore(three_faults().depth(1).jobs(jobs));
    assert_eq!(most_at_once(exploring(2), true).0, 2);
    assert_eq!(most_at_once(exploring(1), false).0, 1);

    let service = Experiment::new().start().unwrap();
    let (most, report) = most_at_once(exploring(3).upstream(service.url()), false);
    assert_eq!(most, 1);
    assert_says(report, "the runs share an upstream");
    service.finish(()).assert();
}
