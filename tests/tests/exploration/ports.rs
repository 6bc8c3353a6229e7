//! With one job, a dependency keeps its port from run to run.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use chaos_test::prelude::*;
use chaos_test_e2e::raw::until;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::fixture::{found, only};

fn caching(experiment: Experiment, faults: Explore, policy: Policy) -> Report {
    let urls = OnceLock::new();
    let workload = async move |chaos: Chaos| {
        let urls = urls.get_or_init(|| ["a", "b"].map(|name| chaos.url_of(name)));
        for url in urls {
            policy.get(&reqwest::Client::new(), url).await?;
        }
        anyhow::Ok(())
    };
    let both = experiment.dependency(Dependency::new("a")).dependency(Dependency::new("b"));
    both.explore(faults).run(workload).unwrap()
}

#[test]
fn a_cached_url_stays_good_on_either_clock_and_after_a_port_was_down() {
    for experiment in [Experiment::new(), virtually()] {
        let faults = only([Fault::tcp_down(), Fault::http_reset(), Fault::http_error(503)]);
        let report = caching(experiment, faults, Policy::SOUND);
        report.assert();
        assert_eq!((found(&report).runs(), found(&report).not_applied()), (6, 0));
    }
}

#[test]
fn it_stays_good_after_a_run_that_was_stopped() {
    let patient = Policy { timeout: None, ..Policy::SOUND };
    let report = caching(virtually(), only([Fault::http_hang(), Fault::http_reset()]), patient);
    assert_findings(&report, &[Reason::NoTimeout; 2]);
    assert_eq!((found(&report).runs(), found(&report).failed()), (4, 2));
}

#[test]
fn a_thread_that_cannot_be_stopped_does_not_reach_the_next_run() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    // After a 418 it calls /stray for as long as the test lasts.
    let workload = |chaos: Chaos| {
        let client = reqwest::blocking::Client::new();
        let reply = client.get(chaos.url() + "/a").send()?;
        while reply.status() == 418 && !IS_OVER.load(SeqCst) {
            _ = client.get(chaos.url() + "/stray").send();
        }
        reply.error_for_status().map(drop)
    };
    let known = only([Fault::http_error(418), Fault::http_reset()]);
    let known = known.known_under(
        Reason::RequestBudgetExceeded,
        "/a",
        [Fault::http_error(418)],
        "it spins",
    );
    let report = Experiment::new().max_requests(3).explore(known).run_blocking(workload);
    IS_OVER.store(true, SeqCst);
    let report = report.unwrap();
    report.assert();
    assert_eq!((found(&report).known(), found(&report).gave_up()), (1, 1));
}

#[test]
fn a_thread_that_each_run_leaves_behind_does_not_reach_the_next() {
    static LEFT_BEHIND: Mutex<Vec<String>> = Mutex::new(Vec::new());
    // It sends what the threads of earlier runs would, so that their timing plays no part.
    let workload = async |chaos: Chaos| {
        let earlier = LEFT_BEHIND.lock().unwrap().first().cloned();
        if let Some(url) = earlier {
            _ = reqwest::get(url + "/heartbeat").await;
        }
        LEFT_BEHIND.lock().unwrap().push(chaos.url());
        Policy::SOUND.get(&reqwest::Client::new(), &chaos.url()).await
    };
    let report = virtually().explore(only([Fault::http_error(503)])).run(workload).unwrap();
    report.assert();
    assert_eq!(found(&report).runs(), 1);
}

/// Its first failure starts a thread that calls /health for as long as the workload exists.
fn watching_after_a_failure(is_sound: bool) -> Report {
    let tries = Arc::new(AtomicUsize::new(0));
    let workload = move |chaos: Chaos| {
        let (client, url) = (reqwest::blocking::Client::new(), chaos.url());
        let failed = client.get(&url).send()?.error_for_status().is_err();
        if failed && Arc::weak_count(&tries) == 0 {
            let (tries, client, url) = (Arc::downgrade(&tries), client.clone(), url.clone());
            std::thread::spawn(move || {
                while let Some(tries) = tries.upgrade() {
                    _ = client.get(format!("{url}/health")).send();
                    tries.fetch_add(1, SeqCst);
                }
            });
        }
        if Arc::weak_count(&tries) > 0 {
            // So one whole try falls within each later run.
            let before = tries.load(SeqCst);
            until(|| tries.load(SeqCst) > before + 1);
        }
        if failed && is_sound {
            client.get(&url).send()?.error_for_status()?;
        }
        anyhow::Ok(())
    };
    Experiment::new().explore(only([Fault::http_error(503)])).run_blocking(workload).unwrap()
}

#[test]
fn a_thread_that_only_a_fault_starts_neither_fails_an_exploration_nor_hides_a_bug() {
    watching_after_a_failure(true).assert();
    assert_findings(&watching_after_a_failure(false), &[Reason::RecoveryNotObserved]);
}
