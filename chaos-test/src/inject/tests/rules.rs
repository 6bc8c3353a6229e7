//! Targets, schedules, and several rules on one request.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::log::AppliedFaultId;

#[test]
fn each_rule_counts_only_its_own_matches_from_one() {
    let mut bench = Bench::with([
        Rule::new(unavailable()).target("/a").schedule(2),
        Rule::new(Fault::http_reset()).target("/b").schedule([1, 3]),
    ]);
    assert_eq!(
        bench.faults(["/a", "/b", "/c", "/b", "/a", "/b", "/a"]),
        ["-", "http_reset", "-", "-", "http_error", "http_reset", "-"]
    );
    assert_eq!((bench.matches(0), bench.matches(1)), (3, 3));
    assert_eq!(bench.selections(1), [(1, Firing::Pending), (3, Firing::Pending)]);
}

#[test]
fn a_body_that_could_not_be_read_matches_no_json_target() {
    let mut bench = Bench::with([always(unavailable()).target(Target::any().json("/n", 1))]);
    let (wanted, other) = (json!({"n": 1}), json!({"n": 2}));
    let bodies = [JsonBody::Unread, JsonBody::Parsed(&other), JsonBody::Parsed(&wanted)];
    assert_eq!(
        bodies.map(|body| bench.decide_with("/a", body).chosen.is_some()),
        [false, false, true]
    );
}

#[test]
fn first_attempts_counts_each_call_apart() {
    let mut bench = Bench::with([Rule::new(unavailable()).schedule(Schedule::first_attempts(1))]);
    assert_eq!(bench.faults(["/a", "/a", "/a?x", "/a?x"]), ["http_error", "-", "http_error", "-"]);
}

#[test]
fn an_outage_is_timed_from_the_rules_first_match_and_not_the_runs_first_request() {
    let outage = Schedule::during(secs(10)..secs(20));
    let mut bench = Bench::with([Rule::new(unavailable()).target("/a").schedule(outage)]);
    bench.decide("/other");
    let faulted = [100_000, 109_999, 110_000, 119_999, 120_000].map(|at| {
        bench.script.now.at = millis(at);
        bench.decide("/a").chosen.is_some()
    });
    assert_eq!(faulted, [false, false, true, true, false]);
}

#[test]
fn a_rule_counts_only_while_it_is_switched_on() {
    let mut bench = Bench::with([Rule::new(unavailable()).target("/other")]);
    assert_eq!(bench.faults(["/a"]), ["-"]);
    let rule = bench.switch_on(Rule::new(Fault::http_reset()).schedule(2..));
    assert_eq!(bench.faults(["/a"; 2]), ["-", "http_reset"]);
    bench.injector.switch_off(rule);
    assert_eq!(bench.faults(["/a"]), ["-"]);
    assert_eq!(bench.matches(rule), 2);
}

#[test]
fn a_connection_fault_counts_no_requests() {
    let mut bench = Bench::with([always(Fault::tcp_reset())]);
    assert_eq!(bench.faults(["/a"]), ["-"]);
    assert_eq!(bench.matches(0), 0);
}

#[test]
fn delays_add_up_and_of_the_other_faults_the_first_declared_strikes() {
    let slow = |time| Fault::http_latency(secs(time));
    let mut bench = Bench::with([slow(2), unavailable(), slow(3), Fault::http_reset()]);
    let decision = bench.decide("/a");
    assert_eq!(
        (decision.delay, decision.delayed_by),
        (secs(5), vec![AppliedFaultId(0), AppliedFaultId(2)])
    );
    let chosen = decision.chosen.unwrap();
    assert_eq!((chosen.applied, chosen.fault), (AppliedFaultId(1), unavailable()));
    assert_eq!(bench.selections(3), [(1, Firing::Hidden { by: 1 })]);
}

#[test]
fn a_fault_that_cannot_apply_says_why_and_hides_no_other() {
    let mut bench =
        Bench::with([Rule::new(Fault::grpc_status(14)).schedule(2), always(unavailable())]);
    assert_eq!(bench.faults(["/a"; 3]), ["http_error"; 3]);
    let cause = "the request is not a gRPC call".to_owned();
    assert_eq!(bench.selections(0), [(2, Firing::NotApplicable(cause))]);
}

#[test]
fn a_fault_may_turn_out_not_to_apply_to_the_response() {
    let mut bench = Bench::with([Fault::stream_cut(1)]);
    let applied = bench.decide("/a").chosen.unwrap().applied;
    bench.injector.could_not_apply(&mut bench.script.log, applied, "no stream".into());
    assert_eq!(bench.faults(["/a"]), ["-"]);
    assert_eq!(bench.selections(0), [(1, Firing::NotApplicable("no stream".into()))]);
}

#[test]
fn a_dry_run_logs_what_would_happen_and_does_nothing() {
    let faults = [Fault::http_latency(secs(1)), unavailable(), Fault::http_reset()];
    let mut bench = Bench::with(faults).dry();
    let decision = bench.decide("/a");
    assert!(decision.chosen.is_none() && decision.delay.is_zero());
    assert_eq!(
        [0, 1, 2].map(|rule| bench.selections(rule)),
        [[(1, Firing::DryRun)], [(1, Firing::DryRun)], [(1, Firing::Hidden { by: 1 })]]
    );
}

#[test]
fn a_jittered_delay_follows_from_the_seed_and_the_occurrence() {
    let delays = |seed| {
        let mut bench = Bench::with([always(Fault::http_latency(millis(500)).jitter(millis(100)))]);
        bench.script.plan.seed = seed;
        [(); 2].map(|()| bench.decide("/a").delay)
    };
    assert_eq!(delays(0), [millis(426), millis(574)]);
    assert_ne!(delays(0), delays(7));
}

#[test]
fn each_fault_comes_down_to_what_the_client_is_meant_to_see() {
    for (fault, action) in [
        (unavailable(), Action::Answer),
        (Fault::http_disconnect(), Action::Close { after: Duration::ZERO }),
        (Fault::token_timeout(secs(3)), Action::Close { after: secs(3) }),
        (Fault::http_reset(), Action::Reset),
        (Fault::http_hang(), Action::Hang),
        (Fault::http_lost_response(), Action::LoseResponse),
        (Fault::http_truncated_body(1), Action::Transform),
        (Fault::http2_refused_stream(), Action::RefuseStream),
        (Fault::http2_goaway(), Action::GoAway),
    ] {
        let chosen = Bench::with([fault]).decide(request("/a").over_http2()).chosen;
        assert_eq!(chosen.map(|chosen| chosen.action), Some(action));
    }
}
