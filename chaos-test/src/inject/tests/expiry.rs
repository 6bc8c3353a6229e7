//! Credentials and sessions that a fault ends for good.

use super::*;

const AUTH: &str = "http_auth_expired";
const SESSION: &str = "mcp_session_expired";

fn bearer(path: &str, token: &str) -> Request {
    request(path).header("authorization", token)
}

fn call(session: &str, tool: &str) -> Request {
    request("/mcp").session(session).tool(tool)
}

fn notification(session: &str) -> Request {
    request("/mcp").session(session)
}

#[test]
fn credentials_stay_expired_from_the_selected_request_on() {
    let mut bench = Bench::with([Rule::new(Fault::http_auth_expired()).schedule(2)]);
    let requests = ["old", "old", "old", "new", "old"].map(|token| bearer("/a", token));
    assert_eq!(bench.faults(requests), ["-", AUTH, AUTH, "-", AUTH]);
}

#[test]
fn credentials_expire_only_within_the_target_and_the_dependency() {
    let mut bench = Bench::with([Rule::new(Fault::http_auth_expired()).target("/a/*")]);
    let old = |path| bearer(path, "old");
    let requests = [old("/a/1"), old("/b"), old("/a/2").dependency(1), old("/a/2")];
    assert_eq!(bench.faults(requests), [AUTH, "-", "-", AUTH]);
}

#[test]
fn an_expiry_that_another_rule_hid_ends_nothing() {
    let mut bench = Bench::with([unavailable(), Fault::http_auth_expired()]);
    assert_eq!(bench.faults([&bearer("/a", "old"); 2]), ["http_error", "-"]);
}

#[test]
fn a_session_is_gone_for_every_call_whatever_the_target() {
    let rule = Rule::new(Fault::mcp_session_expired()).target(Target::any().tool("refund"));
    let mut bench = Bench::with([rule]);
    let requests = [
        call("old", "search"),
        call("old", "refund"),
        call("old", "search"),
        call("new", "refund"),
        call("old", "search").dependency(1),
    ];
    assert_eq!(bench.faults(requests), ["-", SESSION, SESSION, "-", "-"]);
}

#[test]
fn a_request_that_is_no_call_finds_the_session_gone_without_being_counted() {
    let mut bench = Bench::with([Fault::mcp_session_expired(), Fault::http_stale_connection()]);
    assert!(!bench.decide(notification("old")).session_is_gone);
    bench.decide(call("old", "refund"));
    let decision = bench.decide(notification("old"));
    assert!(decision.session_is_gone && decision.chosen.is_none());
    assert!(!bench.decide(notification("new")).session_is_gone);
    assert_eq!(bench.matches(0), 1);
}

#[test]
fn a_session_is_back_once_its_rule_is_switched_off() {
    let mut bench = Bench::with([Fault::mcp_session_expired()]);
    assert_eq!(bench.faults([call("old", "refund")]), [SESSION]);
    bench.injector.switch_off(0);
    assert_eq!(bench.faults([call("old", "refund")]), ["-"]);
    assert!(!bench.decide(notification("old")).session_is_gone);
}

#[test]
fn a_dry_run_rehearses_an_expiry_and_ends_no_session() {
    let mut bench = Bench::with([Fault::mcp_session_expired()]).dry();
    assert_eq!(bench.faults([&call("old", "refund"); 2]), ["-"; 2]);
    assert!(!bench.decide(notification("old")).session_is_gone);
    assert_eq!(bench.selections(0), [(1, Firing::DryRun), (2, Firing::DryRun)]);
}

#[test]
fn a_repeat_of_expired_credentials_uses_up_no_stage_of_a_cascade() {
    let stages = [unavailable(), Fault::http_auth_expired(), Fault::http_reset()];
    let mut bench = Bench::with([Fault::cascade(stages)]);
    let requests = ["old", "old", "old", "new", "new", "old"].map(|token| bearer("/a", token));
    assert_eq!(bench.faults(requests), ["http_error", AUTH, AUTH, "http_reset", "-", AUTH]);
}

#[test]
fn a_cascade_that_ended_a_session_strikes_only_its_calls() {
    let mut bench = Bench::with([Fault::cascade([Fault::mcp_session_expired()])]);
    assert_eq!(bench.faults([call("old", "refund"), notification("old")]), [SESSION, "-"]);
}
