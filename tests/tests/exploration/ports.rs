//! With one job, a dependency keeps its port from run to run.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use chaos_test::prelude::*;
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
