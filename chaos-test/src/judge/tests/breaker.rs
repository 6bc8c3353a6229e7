//! A breaker that should open after three failures, for ten seconds.

use super::*;
use crate::plan::{Brief, Dialect};

const NEVER_OPENED: &str = "no dependency failed 3 times in a row";

fn breaker() -> Expect {
    Expect::carries_on().circuit_breaker(3, secs(10))
}

/// The third failure ends a minute into the run.
fn tripped() -> Script {
    failing(2).wait(secs(60)).send("/a", unavailable()).clone()
}

fn too_soon(request: &str, waited: u64, opened_at: usize) -> Problem {
    let message = format!("{request} was sent within the breaker's cooldown of 10s");
    let note = format!("{} after the breaker opened at #{opened_at}", Brief(millis(waited)));
    says(Reason::CircuitBreakerIgnored, message, note)
}

#[test]
fn it_takes_that_many_failures_in_a_row() {
    tripped().passes(breaker());
    failing(2).lacks(breaker(), NEVER_OPENED);
    let mut interrupted = failing(2);
    interrupted.send("/b", 200).send("/a", unavailable()).send("/a", unavailable());
    interrupted.lacks(breaker(), NEVER_OPENED);
}

#[test]
fn no_call_may_come_within_the_cooldown() {
    tripped().wait(millis(9979)).send("/b", 200).fails(
        breaker(),
        too_soon("api: POST /b", 9979, 3),
        [3, 4],
    );
    tripped().wait(millis(9980)).send("/b", 200).passes(breaker());
}

#[test]
fn a_success_within_the_cooldown_does_not_close_it() {
    let findings = tripped().send("/b", 200).wait(secs(1)).send("/b", 200).findings(breaker());
    assert_eq!(
        findings,
        [
            (too_soon("api: POST /b", 0, 3), vec![3, 4]),
            (too_soon("api: POST /b", 1000, 3), vec![3, 5])
        ]
    );
}

#[test]
fn a_request_that_was_already_on_its_way_is_excused() {
    let opened = tripped().now.tick;
    tripped().send(request("/b").connected(opened - 1), 200).passes(breaker());
    let mut script = tripped();
    let connected = script.tick().tick;
    script.send(request("/b").connected(connected), 200).fails(
        breaker(),
        too_soon("api: POST /b", 0, 3),
        [3, 4],
    );
}

#[test]
fn a_request_on_an_old_connection_is_a_probe_once_the_cooldown_is_over() {
    let mut script = tripped();
    script.wait(secs(10)).send(request("/b").connected(0), unavailable());
    script.send("/c", 200).fails(breaker(), too_soon("api: POST /c", 0, 4), [4, 5]);
}

#[test]
fn a_probe_goes_alone() {
    let mut script = tripped();
    let probe = script.wait(secs(10)).begin("/b");
    script.send("/c", 200).send("/d", 200).end(probe, 200);
    let extra = |path, row| {
        let message = format!("api: POST {path} was sent while the breaker's probe was still open");
        (says(Reason::CircuitBreakerIgnored, message, "the probe #4 was still open"), vec![4, row])
    };
    assert_eq!(script.findings(breaker()), [extra("/c", 5), extra("/d", 6)]);
}

#[test]
fn a_good_probe_closes_it_and_the_count_starts_again() {
    let mut script = tripped();
    script.wait(secs(10)).send("/b", 200);
    (0..3).for_each(|_| _ = script.send("/c", unavailable()));
    script.passes(breaker());
    script.send("/b", 200).fails(breaker(), too_soon("api: POST /b", 0, 7), [7, 8]);
}

#[test]
fn a_failed_probe_starts_the_cooldown_again() {
    let mut script = tripped();
    script.wait(secs(10)).send("/a", unavailable());
    script.clone().wait(secs(10)).send("/b", 200).passes(breaker());
    script.wait(secs(9)).send("/b", 200).fails(
        breaker(),
        too_soon("api: POST /b", 9000, 4),
        [4, 5],
    );
}

#[test]
fn the_upstreams_own_permanent_errors_are_no_failures() {
    for status in [400, 404] {
        failing(2).send("/b", status).lacks(breaker(), NEVER_OPENED);
    }
    for status in [429, 500] {
        failing(2).send("/b", status).passes(breaker());
    }
    failing(2).send("/b", Fault::http_error(404)).passes(breaker());
}

#[test]
fn a_reply_that_fails_behind_a_good_status_is_a_failure() {
    let mut script = failing(2);
    let id = script.begin("/b");
    script.send_head(id, 200);
    script.end(id, 500).passes(breaker());
}

#[test]
fn each_dependency_has_a_breaker_of_its_own() {
    tripped().send(request("/a").dependency(1), 200).passes(breaker());
    failing(2).send(request("/a").dependency(1), unavailable()).lacks(breaker(), NEVER_OPENED);
}

#[test]
fn each_name_of_a_wrapped_future_has_a_breaker_of_its_own() {
    let call = |name| request(name).dialect(Dialect::Future);
    let mut script = Script::new();
    (0..3).for_each(|_| _ = script.send(call("search"), unavailable()));
    script.send(call("fetch"), 200).passes(breaker());
    script.send(call("search"), unavailable()).fails(
        breaker(),
        too_soon("api: call search", 0, 3),
        [3, 5],
    );
}
