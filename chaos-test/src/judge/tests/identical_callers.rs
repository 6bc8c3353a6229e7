//! Where identical calls overlap, a check fires only if no pairing clears the client.

use std::time::Duration;

use super::*;
use crate::plan::Dialect;

/// The callers connect together, and are then throttled one by one.
fn throttled_together(callers: usize, wait: Duration) -> Script {
    let mut script = Script::new();
    (0..callers).for_each(|_| _ = script.send(request("/a").connected(0), throttled(secs(5))));
    script.wait(wait);
    (0..callers).for_each(|_| _ = script.send("/a", 200));
    script
}

fn failing_together(callers: usize, attempts: usize) -> Script {
    let mut script = Script::new();
    (0..callers).for_each(|_| _ = script.send(request("/a").connected(0), unavailable()));
    (callers..attempts).for_each(|_| _ = script.send("/a", unavailable()));
    script.finish(failed("gave up")).clone()
}

#[test]
fn callers_are_not_blamed_for_each_others_requests() {
    for callers in 2..12 {
        let expect = || Expect::recovers().max_attempts(2);
        let judgement = throttled_together(callers, secs(5)).judge(expect());
        assert!(judgement.pairing.doubtful && judgement.expectation_met, "{callers} callers");
        let hasty = throttled_together(callers, secs(1)).judge(expect());
        assert_eq!((hasty.reason, hasty.expectation_met), (Reason::RetryAfterIgnored, false));
    }
}

#[test]
fn a_negative_control_is_not_met_by_callers_that_another_pairing_clears() {
    let control = || Expect::fails_with(Reason::RetryAfterIgnored);
    throttled_together(3, secs(1)).passes(control());
    let unexpected = unexpected_recovery();
    throttled_together(3, secs(5)).fails(control(), unexpected, []);
}

#[test]
fn a_twin_that_was_already_under_way_is_no_retry() {
    let mut script = Script::new();
    let (first, twin) = (script.begin("/a"), script.begin("/a"));
    script.end(first, unavailable()).end(twin, 200);
    script.fails(Expect::survives(), unrecovered(), [1]);
    script.fails(Expect::survives().pair_each_failure(), unrecovered(), [1]);
}

#[test]
fn callers_share_their_attempts_evenly_and_no_further() {
    failing_together(8, 24).passes(Expect::gives_up().max_attempts(3).min_attempts(3));
    let one_more = failing_together(8, 25).judge(Expect::gives_up().max_attempts(3));
    assert_eq!(one_more.reason, Reason::TooManyAttempts);
}

#[test]
fn callers_share_the_default_cap_too() {
    failing_together(2, 200).passes(Expect::gives_up());
    assert_eq!(failing_together(2, 201).reasons(Expect::gives_up()), [Reason::TooManyAttempts]);
}

#[test]
fn a_pairing_that_clears_one_finding_leaves_the_others() {
    let mut script = throttled_together(3, secs(5));
    script.send("/b", unavailable());
    script.fails(Expect::survives(), unrecovered(), [7]);
}

#[test]
fn a_pairing_that_trades_one_finding_for_another_is_not_taken() {
    let mut script = Script::new();
    let caller = request("/a").connected(0);
    script.send(&caller, throttled(secs(5))).send(&caller, 200);
    assert_eq!(script.reasons(Expect::survives()), [Reason::RetryAfterIgnored]);
}

#[test]
fn a_connection_that_merely_stays_open_does_not_share_anothers_attempts() {
    let connection = request("").dialect(Dialect::Tcp);
    let mut script = Script::new();
    script.begin(connection.clone().two_way());
    (0..4).for_each(|_| _ = script.send(&connection, Fault::tcp_down()));
    script.fails(Expect::carries_on().max_attempts(3), too_many("api: connection", 4, 3), 2..=5);
}

#[test]
fn a_baselines_burst_shows_callers_only_if_some_of_them_overlap() {
    let three_calls = |apart, overlap: bool| {
        let mut script = Script::on(Clock::Real);
        script.send("/a", 200).wait(apart);
        for _ in 0..2 {
            let connected = if overlap { 0 } else { script.now.tick + 1 };
            script.send(request("/a").connected(connected), 200).wait(apart);
        }
        script.finish(returned("")).clone()
    };
    let mut run = Script::on(Clock::Real);
    run.send("/a", throttled(secs(5))).wait(millis(60)).send("/a", 200);
    run.wait(secs(5)).send("/a", 200).send("/a", 200);
    let reason = |baseline: Script| run.judge_against(Expect::recovers(), &[&baseline]).reason;
    assert_eq!(reason(three_calls(millis(60), true)), Reason::RecoveryObserved);
    assert_eq!(reason(three_calls(millis(60), false)), Reason::CheckInconclusive);
    assert_eq!(reason(three_calls(secs(5), true)), Reason::CheckInconclusive);
}

/// On the real clock. Each request comes at its time in milliseconds, and the first `failures` fail.
fn at_times(times: &[u64], failures: usize, on_one_connection: bool) -> Script {
    let mut script = Script::on(Clock::Real);
    for (index, time) in times.iter().enumerate() {
        script.wait(millis(*time).saturating_sub(script.now.at));
        match index < failures {
            true => script.send("/a", unavailable()),
            false if on_one_connection && index > 0 => {
                script.send(request("/a").on_a_reused_connection(), 200)
            }
            false => script.send("/a", 200),
        };
    }
    script
}

#[test]
fn on_the_real_clock_the_times_decide_only_where_chance_cannot_explain_them() {
    let reason = |usual: &[u64], on_one_connection, times: &[u64]| {
        let baseline = at_times(usual, 0, on_one_connection);
        let expect = Expect::recovers().max_attempts(2);
        at_times(times, 3, false).judge_against(expect, &[&baseline]).reason
    };
    let workers = [0, 330, 580, 1000, 1330, 1580];
    assert_eq!(reason(&[0, 300, 600], false, &workers), Reason::RecoveryObserved);
    assert_eq!(reason(&[0, 100, 900], false, &workers), Reason::CheckInconclusive);
    let (a_loop, a_quick_loop) = ([0, 200, 400, 600, 601, 602], [0, 5, 15, 35, 36, 37]);
    assert_eq!(reason(&[0, 1, 2], true, &a_loop), Reason::TooManyAttempts);
    assert_eq!(reason(&[0, 1, 2], false, &a_loop), Reason::CheckInconclusive);
    assert_eq!(reason(&[0, 1, 2], true, &a_quick_loop), Reason::CheckInconclusive);
    // Two callers cannot share three failures.
    assert_eq!(reason(&[0, 300], false, &workers[..5]), Reason::TooManyAttempts);
}
