//! `must_survive`: where giving up is not good enough.

use std::collections::HashSet;

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::fixture::{assert_says, found, get_each, only};

fn explore(explore: Explore, policy: Policy) -> Result<Report, Error> {
    virtually().explore(explore).run(move |chaos| get_each(chaos, policy, &["/a", "/b"]))
}

#[test]
fn giving_up_fails_only_for_those_faults_at_those_calls() {
    let faults = only([Fault::http_error(503), Fault::http_reset()]);
    let demand = faults.must_survive("/a", [Fault::http_reset()]);
    let report = explore(demand.clone(), Policy::attempts(1)).unwrap();
    assert_findings(&report, &[Reason::WorkloadFailed]);
    assert_eq!((found(&report).failed(), found(&report).gave_up()), (1, 3));
    assert_says(&report, "must_survive names this fault at this call");
    let failure = &found(&report).failures()[0];
    assert_says(failure.paste(), "Fault::http_reset(),\n    target = \"GET /a\"");
    assert_says(failure.paste(), "Expect::survives()");
    assert!(!failure.is_flaky());

    explore(demand.clone(), Policy::SOUND).unwrap().assert();
    let known = demand.known(Reason::WorkloadFailed, "/a", "no retries yet");
    explore(known, Policy::attempts(1)).unwrap().assert();
}

#[test]
fn a_named_fault_is_not_its_outage() {
    let demand = Explore::standard().must_survive("/a", [Fault::http_error(503)]);
    explore(demand, Policy::SOUND).unwrap().assert();
}

#[test]
fn with_no_faults_named_it_takes_a_fallback() {
    let demand = || Explore::standard().must_survive("/a", []);
    let report = explore(demand(), Policy::SOUND).unwrap();
    assert_findings(&report, &[Reason::WorkloadFailed]);
    assert_eq!(found(&report).failed(), 3, "{report}");
    assert_says(found(&report).failures()[0].paste(), "schedule = 1..,\n");
    assert_says(found(&report).failures()[0].paste(), "Expect::carries_on()");

    let with_a_mirror = async |chaos: Chaos| {
        let client = reqwest::Client::new();
        let get = async |name| Policy::SOUND.get(&client, &(chaos.url_of(name) + "/a")).await;
        match get("main").await {
            Ok(answer) => Ok(answer),
            Err(_) => get("mirror").await,
        }
    };
    let both =
        virtually().dependency(Dependency::new("main")).dependency(Dependency::new("mirror"));
    both.explore(demand()).run(with_a_mirror).unwrap().assert();
}

#[test]
fn a_pair_may_give_up_on_a_fault_that_is_not_named() {
    let faults = || only([Fault::http_error(503), Fault::http_error(400)]).depth(2);
    let demand = || faults().must_survive(Target::any(), []);
    let report = explore(demand(), Policy::SOUND).unwrap();
    report.assert();
    assert!(found(&report).gave_up() > 2);
    assert_findings(&explore(demand(), Policy::attempts(2)).unwrap(), &[Reason::WorkloadFailed; 2]);
}

#[test]
fn a_demand_that_no_plan_makes_is_an_error() {
    let faults = || only([Fault::http_error(400)]);
    for (demand, problem) in [
        (faults().must_survive("/c", []), "/c matches none of the calls that are explored"),
        (faults().skip("/a").must_survive("/a", []), "/a matches none of the calls"),
        (faults().must_survive("/a", []), "no transient fault is tried at /a"),
        (faults().must_survive("/a", [Fault::http_reset()]), "http_reset is not tried at /a"),
    ] {
        let error = explore(demand, Policy::SOUND).unwrap_err();
        assert_says(error, &format!("invalid `must_survive`: {problem}"));
    }
}

#[test]
fn a_demand_that_the_sample_left_out_is_inconclusive() {
    let reason = |seed| {
        let demand = only([Fault::http_reset()]).max_runs(1).must_survive("/b", []);
        let workload = |chaos| get_each(chaos, Policy::attempts(1), &["/a", "/b"]);
        virtually().seed(seed).explore(demand).run(workload).unwrap().reason()
    };
    let reasons: HashSet<_> = (0..8).map(reason).collect();
    assert_eq!(reasons, [Reason::WorkloadFailed, Reason::CheckInconclusive].into());
}
