//! The checks on the workload itself, and the test's own.

use super::*;

const NEVER_HELD: &str = "no fault held a request until the client left, or up to the limit";

fn mismatch(text: &str) -> Problem {
    says(Reason::ErrorMismatch, format!("the workload's error does not hold {text:?}"), "")
}

#[test]
fn the_error_must_hold_the_text() {
    for end in [failed("Exhausted(503)"), exited(1, "Exhausted(503)")] {
        let script = failing(1).finish(end).clone();
        script.passes(Expect::gives_up().error_contains("503"));
        script.fails(Expect::gives_up().error_contains("429"), mismatch("429"), []);
    }
}

#[test]
fn the_text_is_found_although_debug_has_escaped_it() {
    let script = failing(1).finish(failed(&format!("{:?}", "no \"id\" here"))).clone();
    script.passes(Expect::gives_up().error_contains("no \"id\" h"));
    let wrong_at_an_end = ["Xo \"id\" h", "no \"id\" X"];
    for text in wrong_at_an_end {
        script.fails(Expect::gives_up().error_contains(text), mismatch(text), []);
    }
}

#[test]
fn a_command_that_succeeds_is_still_held_to_its_stderr() {
    let expect = || Expect::carries_on().error_contains("cache");
    failing(1).finish(exited(0, "using the cache")).passes(expect());
    failing(1).finish(exited(0, "")).fails(expect(), mismatch("cache"), []);
}

#[test]
fn a_missing_error_is_a_mismatch_unless_the_outcome_has_the_last_word() {
    let reasons = |expect: Expect| recovering(1).reasons(expect.error_contains("503"));
    assert_eq!(reasons(Expect::survives()), [Reason::ErrorMismatch]);
    assert_eq!(reasons(Expect::gives_up()), [Reason::UnexpectedOutcome]);
    assert_eq!(reasons(Expect::ends_safely()), []);
    let expect = Expect::gives_up().error_contains("503");
    failing(1).finish(panicked()).fails(expect, says(Reason::WorkloadPanicked, "", ""), [1]);
}

#[test]
fn a_timeout_is_shown_only_by_leaving_a_request_that_a_fault_holds() {
    let expect = || Expect::survives().hangs_up_within(secs(5));
    let mut script = Script::new();
    let id = script.hang("/a");
    script.clone().wait(secs(1)).leave(id).send("/a", 200).passes(expect());
    script.end(id, Fault::http_hang()).send("/a", 200).lacks(expect(), NEVER_HELD);

    let mut script = Script::new();
    let never_held = script.begin("/a");
    script.leave(never_held).lacks(expect(), NEVER_HELD);
}

#[test]
fn leaving_a_healthy_reply_after_a_delay_shows_no_timeout() {
    let mut script = Script::new();
    let id = script.begin("/a");
    script.hold(id, Fault::http_latency(secs(1)));
    script.release(id);
    script.send_head(id, 200);
    script.leave(id).lacks(Expect::survives().hangs_up_within(secs(5)), NEVER_HELD);
}

#[test]
fn a_workload_may_take_exactly_its_limit_from_its_own_start() {
    let expect = || Expect::survives().finishes_within(secs(2));
    let mut script = Script::new();
    script.log.workload_started = script.wait(secs(60)).tick();
    script.wait(secs(2)).passes(expect());
    let slow = says(Reason::TooSlow, "the workload took 2.001s, longer than 2s", "");
    script.wait(millis(1)).fails(expect(), slow, []);
}

#[test]
fn a_tests_own_check_sees_the_calls_and_fails_with_its_message() {
    let expect = || {
        Expect::survives().check("brief", |calls| match calls[0].attempts().len() {
            ..=2 => Ok(()),
            count => Err(format!("{count} attempts")),
        })
    };
    let problem = |message: &str| {
        says(Reason::CheckFailed, format!("the check \"brief\" failed: {message}"), "")
    };
    recovering(1).passes(expect());
    recovering(2).fails(expect(), problem("3 attempts"), []);
    Script::new().fails(expect(), problem("the check panicked"), []);
}

#[test]
fn a_check_that_is_set_aside_finds_nothing() {
    let expect = Expect { checks: vec![crate::plan::Check::SetAside], ..Expect::recovers() };
    recovering(1).passes(expect);
}

#[test]
fn a_panic_is_a_crash_and_an_error_that_only_quotes_one_is_not() {
    let reasons = |code, stderr, expect: Expect| {
        failing(1).finish(exited(code, stderr)).reasons(expect.no_crash())
    };
    let rust = "thread 'main' panicked at src/main.rs:3:9:\nindex out of bounds";
    let go = "panic: runtime error: index out of range\n\ngoroutine 1 [running]:";
    let java = "Exception in thread \"main\" java.lang.NullPointerException";
    for (code, stderr) in [(101, rust), (2, go), (1, java), (13, "")] {
        assert_eq!(
            reasons(code, stderr, Expect::gives_up()),
            [Reason::WorkloadCrashed],
            "{stderr}"
        );
    }
    for (code, stderr) in [(1, rust), (2, "panic: the shop is down"), (101, "")] {
        assert_eq!(reasons(code, stderr, Expect::gives_up()), [], "{stderr}");
    }
    assert_eq!(reasons(13, "", Expect::gives_up().gives_up_with([13])), []);
}

#[test]
fn a_deadline_in_a_backoff_is_named_and_proves_nothing_in_an_exploration() {
    let judge = |waits: [u64; 3], explored| {
        let mut script = Script::on(Clock::Real);
        waits.iter().for_each(|wait| _ = script.send("/a", unavailable()).wait(secs(*wait)));
        script.send("/a", unavailable()).finish(WorkloadEnd::TimedOut);
        script.judge(Expect { explored, ..Expect::ends_safely() }).violations.remove(0)
    };
    let alone = judge([4, 11, 15], false);
    assert!(
        alone.reason() == Reason::WorkloadTimedOut && alone.message.contains("its next attempt")
    );
    assert_eq!(judge([4, 11, 15], true).reason(), Reason::FaultScheduleIncomplete);
    let mut hung = Script::new();
    hung.send("/a", unavailable()).send("/a", unavailable()).wait(secs(60));
    let hung = hung.finish(WorkloadEnd::TimedOut).judge(Expect::survives());
    assert!(!hung.violations[0].message.contains("its next attempt"));
    assert_eq!(judge([9, 9, 9], true).reason(), Reason::WorkloadTimedOut);
}

#[test]
fn a_deadline_within_a_hint_is_no_hang() {
    for (waited, is_waiting) in [(60, true), (900, false)] {
        let mut script = Script::new();
        script.send("/a", throttled(secs(600))).wait(secs(waited)).finish(WorkloadEnd::TimedOut);
        let message = script.judge(Expect::survives()).violations.remove(0).message;
        assert_eq!(message.contains("waiting for its next attempt"), is_waiting, "{message}");
    }
}
