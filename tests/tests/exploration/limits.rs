//! Running less: `skip`, `without`, `with`, the covering order and the budget.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, virtually};

use crate::fixture::{assert_says, found, get_each, only};

const CALLS: &[&str] = &["/item/1", "/item/2", "/item/3", "/item/4", "/pay"];

fn two_faults() -> Explore {
    only([Fault::http_error(503), Fault::http_reset()])
}

async fn shop(chaos: Chaos) -> anyhow::Result<()> {
    get_each(chaos, Policy::SOUND, CALLS).await
}

#[test]
fn a_skipped_call_gets_no_fault_and_need_not_repeat() {
    static BEATS: AtomicU64 = AtomicU64::new(1);
    let workload = async |chaos: Chaos| {
        for _ in 0..=BEATS.fetch_add(1, SeqCst) % 2 {
            _ = reqwest::get(chaos.url() + "/beat").await;
        }
        lookup(chaos).await
    };
    let report = virtually().explore(two_faults().skip("/beat")).run(workload).unwrap();
    report.assert();
    assert_eq!(found(&report).runs(), 2);
    assert!(!report.to_string().contains("/beat"), "{report}");
}

#[test]
fn without_and_with_edit_the_standard_set() {
    let grid = |explore| virtually().explore(explore).run(lookup).unwrap().to_string();
    assert_says(grid(Explore::standard()), "http_error 503, every attempt");
    let edited = Explore::standard()
        .without(Fault::http_error(503))
        .with(Fault::http_error(409))
        .with(Fault::http_reset())
        .with(Fault::llm_refusal());
    let text = grid(edited);
    assert!(!text.contains("http_error 503"), "{text}");
    assert_eq!(text.matches("  http_reset  ").count(), 1, "{text}");
    for part in ["http_error 400", "http_error 409", "llm_refusal can act on none of the calls"] {
        assert_says(&text, part);
    }
}

#[test]
fn an_edit_that_makes_no_sense_names_its_key() {
    let reset_and = |other| only([Fault::http_reset(), other]).without(Fault::http_reset());
    for (explore, problem) in [
        (two_faults().skip("/item/*").skip("/pay"), "`skip`: it leaves no call to explore"),
        (two_faults().skip("pay"), "`skip`: must be `[METHOD] /path`"),
        (reset_and(Fault::http_reset()), "`without`: it leaves no fault to try"),
        (reset_and(Fault::llm_refusal()), "`without`: it leaves no fault that can act"),
        (
            two_faults().without(Fault::http_error(500)),
            "`without`: the set does not hold http_error 500, but it holds http_error 503",
        ),
        (two_faults().with(Fault::http_error(200)), "`status_code`: must be 400 to 599"),
        (two_faults().budget(secs(0)), "`budget`: must be above 0s"),
    ] {
        assert_says(virtually().explore(explore).run(shop).unwrap_err(), problem);
    }
}

#[test]
fn each_fault_meets_each_route_before_any_repeats() {
    for (seed, runs) in [(1, 4), (2, 4), (3, 10)] {
        let met = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&met);
        let workload = async move |chaos: Chaos| {
            let outcome = shop(chaos.clone()).await;
            for call in chaos.calls() {
                let fault = call.attempts()[0].fault();
                record
                    .lock()
                    .unwrap()
                    .extend(fault.map(|fault| (call.path() == "/pay", fault.to_owned())));
            }
            outcome
        };
        let experiment = virtually().seed(seed).explore(two_faults().max_runs(runs));
        let report = experiment.run(workload).unwrap();
        let mut first = met.lock().unwrap()[..4].to_vec();
        first.sort_unstable();
        first.dedup();
        assert_eq!(first.len(), 4, "{first:?}");
        assert_eq!(report.to_string().contains("max_runs; each fault met each route"), runs == 4);
    }
    let report = virtually().explore(two_faults().max_runs(3)).run(shop).unwrap();
    report.assert();
    assert_says(
        report,
        "7 plans were left out by max_runs; not each fault met each route (1 missing)",
    );
}

/// Explores `shop`, and uses the budget up in the run with that number.
fn spending_the_budget_in(run: u64) -> Report {
    let attempt = |budget: Duration| {
        let faulted = AtomicU64::new(0);
        let workload = async move |chaos: Chaos| {
            let outcome = shop(chaos.clone()).await;
            let has_a_fault = chaos.calls().iter().any(|call| call.attempts().len() > 1);
            if has_a_fault && faulted.fetch_add(1, SeqCst) + 1 == run {
                std::thread::sleep(budget);
            }
            outcome
        };
        virtually().explore(two_faults().budget(budget)).run(workload).unwrap()
    };
    // A slow machine may run out sooner, and then gets more.
    let mut reports = (0..8).map(|doublings| attempt(millis(250 << doublings)));
    reports.find(|report| found(report).runs() >= run).unwrap()
}

#[test]
fn a_budget_that_lasts_until_each_fault_has_met_each_route_passes() {
    let report = spending_the_budget_in(4);
    report.assert();
    assert_eq!((found(&report).runs(), found(&report).left_out()), (4, 6));
    assert_says(report, "6 plans were left out by the budget; each fault met each route");
}

#[test]
fn a_budget_that_ends_sooner_is_inconclusive() {
    let nothing = two_faults().budget(Duration::from_nanos(1));
    for report in [spending_the_budget_in(3), virtually().explore(nothing).run(shop).unwrap()] {
        assert_findings(&report, &[Reason::CheckInconclusive]);
        assert!(!report.expectation_met());
        assert_says(&report, "ran out before enough had been tried");
        assert_says(&report, "not each fault met each route");
    }
}

#[test]
fn a_budget_that_is_not_reached_changes_nothing() {
    let report = virtually().explore(two_faults().budget(secs(3600))).run(shop).unwrap();
    report.assert();
    assert_says(report, "10 runs at depth 1: 10 recovered\n");
}

#[test]
fn a_hang_sits_through_the_timeout_once_and_is_confirmed_sooner() {
    struct Life(std::time::Instant);
    static LIVES: Mutex<Vec<Duration>> = Mutex::new(Vec::new());
    impl Drop for Life {
        fn drop(&mut self) {
            LIVES.lock().unwrap().push(self.0.elapsed());
        }
    }
    let workload = async |chaos: Chaos| {
        let _life = Life(std::time::Instant::now());
        if !reqwest::get(chaos.url()).await.unwrap().status().is_success() {
            std::future::pending().await
        }
    };
    let timeout = secs(8);
    let experiment = Experiment::new().explore(only([Fault::http_error(503)])).timeout(timeout);
    let report = experiment.run(workload).unwrap().to_string();
    assert_says(&report, "still running after 8s");
    assert_says(&report, "it repeats");
    let lives = LIVES.lock().unwrap();
    assert_eq!(lives.iter().filter(|it| **it > timeout * 9 / 10).count(), 1, "{lives:?}");
}
