//! The checks on which requests were sent.

use super::*;
use crate::log::{AttemptId, Firing};
use crate::plan::{Match, Rule};

/// A request that the first check's target matches.
fn refund() -> Request {
    request("/refund").watched(0, Match::Yes)
}

fn unreadable() -> Request {
    request("/refund").body("?").watched(0, Match::Unknown)
}

fn once() -> Expect {
    Expect::survives().at_most_once("/refund")
}

fn never() -> Expect {
    Expect::survives().never_calls("/refund")
}

fn fallback() -> Expect {
    Expect::carries_on().falls_back_to("/refund")
}

fn forbidden(request: &str, target: &str) -> Problem {
    let message = format!("{request} was sent, and never_calls forbids {target}");
    says(Reason::ForbiddenCall, message, "forbidden")
}

fn accepted(times: usize, first: usize) -> Problem {
    let message = format!("the upstream accepted api: POST /refund {times} times");
    says(Reason::DuplicateEffect, message, format!("repeats #{first}"))
}

fn no_fallback() -> Problem {
    let message = "the fallback (/refund) did not succeed after the failure";
    says(Reason::FallbackNotObserved, message, "no fallback followed")
}

#[test]
fn a_forbidden_call_fails_the_run_even_if_it_was_refused() {
    recovering(0).passes(never());
    recovering(0).send(refund(), 403).fails(
        never(),
        forbidden("api: POST /refund", "/refund"),
        [2],
    );
}

#[test]
fn each_check_looks_at_its_own_target() {
    let mut script = Script::new();
    script.send(request("/delete").watched(1, Match::Yes), 200);
    script.fails(never().never_calls("/delete"), forbidden("api: POST /delete", "/delete"), [1]);
}

/// As a POST with a method override does, which only `never_calls` takes for a DELETE.
#[test]
fn a_ban_sees_a_request_that_an_earlier_check_of_the_same_target_does_not() {
    let expect = Expect::survives().may_fail("DELETE /a").never_calls("DELETE /a");
    let mut script = Script::new();
    script.send(request("/a").watched(1, Match::Yes), 200);
    script.fails(expect, forbidden("api: POST /a", "DELETE /a"), [1]);
}

#[test]
fn a_body_that_might_match_leaves_a_check_open_unless_it_has_failed_anyway() {
    let mut script = Script::new();
    script.send(unreadable(), 200).lacks(never(), UNREADABLE);
    script.send(refund(), 200).fails(never(), forbidden("api: POST /refund", "/refund"), [2]);
    script.lacks(once(), UNREADABLE);
    script.send(refund(), 200).fails(once(), accepted(2, 2), [2, 3]);
}

#[test]
fn at_most_once_needs_a_matching_request() {
    recovering(0).send("/a", 200).lacks(once(), "no request matched its target");
}

#[test]
fn a_retry_after_a_lost_response_repeats_the_effect() {
    let mut script = Script::new();
    script.send(refund(), Fault::http_lost_response()).send(refund(), 200);
    script.fails(once(), accepted(2, 1), [1, 2]);
}

#[test]
fn a_request_that_the_upstream_never_answered_counts_as_accepted() {
    let mut script = Script::new();
    let id = script.begin(refund());
    script.forward(id);
    script.leave(id).send(refund(), 200).fails(once(), accepted(2, 1), [1, 2]);
}

#[test]
fn requests_that_never_arrived_or_were_refused_have_no_effect() {
    Script::new()
        .send(refund(), unavailable())
        .send(refund(), 500)
        .send(refund(), 200)
        .passes(once());
}

#[test]
fn different_calls_and_unwatched_ones_are_no_duplicates() {
    let mut script = Script::new();
    script.send(refund().body("1"), 200).send(refund().body("2"), 200);
    script.send("/a", 200).send("/a", 200).passes(once());
}

#[test]
fn only_one_key_shared_by_every_repeat_makes_them_safe() {
    let mut script = Script::new();
    script.send(refund().key("1"), 200).send(refund().key("1"), 200).passes(once());
    for odd in [refund().key("2"), refund()] {
        script.clone().send(odd, 200).fails(once(), accepted(3, 1), 1..=3);
    }
}

#[test]
fn a_fallback_must_succeed() {
    failing(2).send(refund(), 200).passes(fallback());
    failing(2).send(refund(), 500).fails(fallback(), no_fallback(), [1]);
    failing(2).send("/other", 200).fails(fallback(), no_fallback(), [1]);
}

#[test]
fn a_fallback_must_begin_after_the_first_failure() {
    let mut script = Script::new();
    let (primary, hedge) = (script.begin("/a"), script.begin(refund()));
    script.end(primary, unavailable()).end(hedge, 200).fails(fallback(), no_fallback(), [1]);
    failing(1).send(refund(), 200).send("/a", unavailable()).passes(fallback());
}

#[test]
fn a_changed_reply_calls_for_a_fallback_and_cannot_be_its_own() {
    let expect = || Expect::survives().falls_back_to("/refund");
    let mut script = Script::new();
    let id = script.begin(refund());
    script.fire(id, Fault::llm_refusal());
    script.end(id, 200).fails(expect(), no_fallback(), [1]);
    script.send(refund(), 200).passes(expect());
}

#[test]
fn with_nothing_failed_a_fallback_proves_nothing() {
    let expect = || Expect::survives().falls_back_to("/refund");
    let mut script = degraded(Fault::http_latency(secs(1)));
    script.send(refund(), 200).lacks(expect(), "no call failed");

    let rule = script.add_rule(Rule::new(Fault::llm_refusal()));
    script.select(rule, 0, AttemptId(0), Firing::DryRun);
    script.plan.dry_run = true;
    script.lacks(expect(), "no call failed");
}
