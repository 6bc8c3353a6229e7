//! What counts as a failure, and what is handed back for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, virtually};

use crate::agent::Bug;
use crate::fixture::{assert_says, found, get_each, only};

/// Takes any status for an answer.
async fn careless(chaos: Chaos) -> reqwest::Result<()> {
    reqwest::get(chaos.url()).await.map(drop)
}

#[test]
fn a_check_must_be_judged_in_some_run_but_not_in_each() {
    let run = |expect, explore| virtually().expect(expect).explore(explore).run(lookup).unwrap();
    let patient = || Expect::ends_safely().at_most_once("/customer/7").hangs_up_within(secs(600));
    run(patient(), only([Fault::http_reset(), Fault::http_hang()])).assert();

    let never_held = run(patient(), only([Fault::http_reset()]));
    assert_findings(&never_held, &[Reason::CheckInconclusive]);
    assert_says(&never_held, "no run of the exploration gave the check enough to judge");

    let misspelt = run(patient().at_most_once("/costumer/7"), only([Fault::http_hang()]));
    assert_findings(&misspelt, &[Reason::CheckInconclusive]);
    assert!(!misspelt.expectation_met());
}

#[test]
fn a_fault_that_does_not_apply_is_counted_and_proves_nothing() {
    let run = |explore| virtually().explore(explore).run(lookup).unwrap();
    let too_long = || Fault::http_truncated_body(5_000);
    let report = run(only([too_long(), Fault::http_reset(), Fault::stream_cut(1)]));
    report.assert();
    assert_says(&report, "2 runs at depth 1: 1 recovered, 1 in which a fault did not apply");
    assert_says(&report, "stream_cut after 1 event can act on none of the calls");

    let report = run(only([too_long()]));
    assert_findings(&report, &[Reason::FaultNotApplicable]);
    assert_says(&report, "no fault applied in any run");
}

#[test]
fn a_failure_that_does_not_repeat_is_flaky_and_still_fails() {
    static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
    let report = virtually().explore(only([Fault::http_reset()])).run(async |chaos: Chaos| {
        let outcome = careless(chaos).await;
        assert!(outcome.is_ok() || HAS_CRASHED.swap(true, Relaxed), "only this once");
        outcome
    });
    let report = report.unwrap();
    assert_findings(&report, &[Reason::WorkloadPanicked]);
    assert!(found(&report).failures()[0].is_flaky() && !report.expectation_met());
    assert_says(report, "FLAKY");
}

#[test]
fn a_fallback_is_safe_only_under_carries_on_and_its_calls_are_explored_at_depth_two() {
    let with_fallback = async |chaos: Chaos| {
        let get = async |path| get_each(chaos.clone(), Policy::attempts(1), &[path]).await;
        match get("/main").await {
            Ok(()) => "fresh",
            Err(_) => get("/cache").await.map(|()| "stale").unwrap(),
        }
    };
    let with_fallback = move |chaos| async move { anyhow::Ok(with_fallback(chaos).await) };
    let run = |expect, depth| {
        let explore = only([Fault::http_error(503)]).depth(depth);
        virtually().expect(expect).explore(explore).run(with_fallback).unwrap()
    };
    assert_eq!(run(Expect::ends_safely(), 1).reason(), Reason::RecoveryNotObserved);
    assert_says(run(Expect::carries_on(), 1), "1 run at depth 1: 1 carried on");
    assert_findings(&run(Expect::carries_on().matches_baseline(), 1), &[Reason::OutputChanged]);

    let report = run(Expect::carries_on(), 2);
    assert_findings(&report, &[Reason::WorkloadPanicked]);
    assert_says(&report, "+F1");
    assert_says(&report, r#"Rule::new(Fault::http_error(503)).target("GET /cache").schedule(1)"#);
}

#[test]
fn a_pair_shrinks_to_the_fault_that_it_needs() {
    // The limit fails alone and after a 503, and these two plans fall into different shards.
    let explore = only([Fault::http_error(503), Fault::http_rate_limit(secs(60))]).depth(2);
    let mut shrunk = 0;
    for index in 1..=12 {
        let expect = Expect::ends_safely().finishes_within(secs(50));
        let shard = virtually().expect(expect).explore(explore.clone().shard(index, 12));
        let report = shard.run(lookup).unwrap();
        for failure in found(&report).failures() {
            assert_says(failure.paste(), "fault = Fault::http_rate_limit(secs(60)),");
            shrunk += 1;
        }
    }
    assert_eq!(shrunk, 2);
}

#[test]
fn a_negative_control_needs_its_finding() {
    let run = |reason| {
        let explore = only([Fault::http_error(503)]);
        virtually().expect(Expect::fails_with(reason)).explore(explore).run(careless).unwrap()
    };
    run(Reason::RecoveryNotObserved).assert();
    assert!(!run(Reason::NoTimeout).expectation_met());
    let sound = virtually().expect(Expect::fails_with(Reason::NoTimeout));
    assert!(!sound.explore(only([Fault::http_hang()])).run(lookup).unwrap().expectation_met());
}

#[test]
fn concurrent_calls_on_one_route_are_told_apart_by_fingerprint() {
    static FLIP: AtomicBool = AtomicBool::new(false);
    let workload = async |chaos: Chaos| {
        let client = reqwest::Client::new();
        let search = async |word: &str| {
            let policy = Policy { obeys_hints: word != "rash", ..Policy::SOUND };
            policy.get(&client, &format!("{}/search?q={word}", chaos.url())).await
        };
        let words = if FLIP.fetch_not(Relaxed) { ["rash", "calm"] } else { ["calm", "rash"] };
        tokio::try_join!(search(words[0]), search(words[1])).map(drop)
    };
    let explore = only([Fault::http_rate_limit(secs(60))]);
    let report = virtually().explore(explore).run(workload).unwrap();
    let [failure] = found(&report).failures() else { panic!("{report}") };
    assert!(!failure.is_flaky() && found(&report).failed() == 1, "{report}");
    assert_says(failure.paste(), r#"target = Target::new("GET /search").fingerprint(""#);
    assert!(!report.to_string().contains("rash"));
}

#[test]
fn what_is_printed_holds_no_secret_and_names_what_it_leaves_out() {
    let workload = async |chaos: Chaos| {
        let client = reqwest::Client::new();
        let pay = || client.post(chaos.url() + "/pay").header("x-tenant", "hush-1");
        Policy::SOUND.send(pay).await
    };
    let run = |fault, expect| {
        let report = virtually().expect(expect).explore(only([fault])).run(workload).unwrap();
        assert!(!report.to_string().contains("hush"), "{report}");
        found(&report).failures()[0].paste().to_owned()
    };
    let tenant = Target::new("/pay").header("x-tenant", "hush-1");
    let paste = run(Fault::http_lost_response(), Expect::ends_safely().at_most_once(tenant));
    assert_says(paste, r#".at_most_once(Target::new("POST /pay").fingerprint(""#);

    let wordy = Fault::http_error(503).body("hush-2").headers([("x-trace", "hush-3")]);
    let no_retry =
        Expect::ends_safely().check("no retry", |calls| match calls[0].attempts().len() {
            1 => Ok(()),
            _ => Err("it retried".into()),
        });
    let paste = run(wordy, no_retry);
    assert_says(&paste, "// Add your `body` to the 503.\n    // Add your `headers` to the 503.");
    assert_says(&paste, "// Add your check \"no retry\" to `expect`.");
}

#[test]
fn the_message_shows_the_grid_and_each_cause() {
    let explore = only([Fault::http_error(503), Fault::http_error(400), Fault::stream_cut(1)]);
    let report = crate::planted::explore(Bug::MakesAFreshKeyEachAttempt, Target::any(), explore);
    let text = report.to_string();
    let is_steady = |line: &&str| {
        !["  -->", "  events", "  cells", "  page"].iter().any(|at| line.starts_with(at))
    };
    insta::assert_snapshot!(text.lines().filter(is_steady).collect::<Vec<_>>().join("\n"));
}

#[test]
fn state_that_outlives_a_run_and_hides_later_calls_is_no_pass() {
    static BREAKER_IS_OPEN: AtomicBool = AtomicBool::new(false);
    let explore = only([Fault::http_reset(), Fault::http_error(503)]);
    let report =
        virtually().expect(Expect::carries_on()).explore(explore).run(async |chaos: Chaos| {
            if !BREAKER_IS_OPEN.load(Relaxed) {
                BREAKER_IS_OPEN
                    .store(Policy::attempts(1).workload()(chaos).await.is_err(), Relaxed);
            }
        });
    let report = report.unwrap();
    assert_findings(&report, &[Reason::BaselineFailed]);
    assert_says(report, "outlives a run");
}

#[test]
fn a_negative_control_cannot_be_sharded() {
    let control = virtually().expect(Expect::fails_with(Reason::RecoveryNotObserved));
    let error = control.explore(Explore::standard().shard(1, 2)).run(careless).unwrap_err();
    assert!(error.to_string().contains("only one shard"), "{error}");
}

#[test]
fn min_attempts_is_inconclusive_until_some_fault_calls_for_that_many() {
    let run = |fault, attempts| {
        let experiment = virtually().expect(Expect::ends_safely().min_attempts(3));
        experiment.explore(only([fault])).run(Policy::attempts(attempts).workload()).unwrap()
    };
    // One is permanent, one breaks no call, and one is over after the second attempt.
    for fault in [Fault::http_error(400), Fault::http_latency(secs(1)), Fault::http_error(503)] {
        let report = run(fault, 2);
        assert_findings(&report, &[Reason::CheckInconclusive]);
        assert!(!report.expectation_met() && report.verdict() == Verdict::Failed);
        assert_says(report, "min_attempts could not be judged: no transient fault called for 3");
    }
    assert_findings(&run(Fault::rate_limit_storm(100), 2), &[Reason::TooFewAttempts]);
    run(Fault::rate_limit_storm(100), 3).assert();
    run(Fault::rate_limit_storm(2), 3).assert();
}

#[test]
fn error_contains_is_inconclusive_until_some_run_gives_up() {
    let run = |explore| {
        let experiment = virtually().expect(Expect::ends_safely().error_contains("400"));
        experiment.explore(explore).run(lookup).unwrap()
    };
    let report = run(only([Fault::http_error(503)]));
    assert_findings(&report, &[Reason::CheckInconclusive]);
    assert_says(report, "error_contains could not be judged");
    run(only([Fault::http_error(503), Fault::http_error(400)])).assert();
}

#[test]
fn an_error_part_way_keeps_the_failures_found_so_far() {
    let run = |expect, explore| {
        virtually().expect(expect).explore(explore).run(async |chaos: Chaos| {
            if careless(chaos.clone()).await.is_err() {
                chaos.url_of("spare");
            }
        })
    };
    let control = Expect::fails_with(Reason::RecoveryNotObserved);
    for expect in [Expect::ends_safely(), control] {
        let report = run(expect, only([Fault::http_error(503), Fault::http_reset()])).unwrap();
        assert_findings(&report, &[Reason::RecoveryNotObserved]);
        assert!(!report.expectation_met());
        assert_says(found(&report).failures()[0].paste(), "Fault::http_error(503)");
        assert_says(report, "it ended on this error: invalid `dependency`");
    }
    let with_none_found = run(Expect::ends_safely(), only([Fault::http_reset()]));
    assert_says(with_none_found.unwrap_err(), r#"no dependency is named "spare""#);
}
