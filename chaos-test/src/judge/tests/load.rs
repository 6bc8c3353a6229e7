//! The checks on how hard the client presses.

use super::*;

/// A call of its own for each of these times, which fails and is retried then.
fn retrying_at(times: &[u64]) -> Script {
    let mut script = Script::new();
    for (call, at) in times.iter().enumerate() {
        let call = request(&format!("/{call}"));
        script.send(&call, unavailable()).now.at = millis(*at);
        script.send(&call, 200);
    }
    script
}

#[test]
fn a_window_may_hold_as_many_retries_as_the_limit_over_all_calls() {
    let expect = || Expect::recovers().max_retry_rate(2, secs(1));
    retrying_at(&[5000, 5500, 6000, 6500]).passes(expect());
    let storm =
        says(Reason::RetryStorm, "3 retries fell within 1s, more than 2", "retry 3 since #4");
    retrying_at(&[0, 5000, 5500, 5999, 9000]).fails(expect(), storm, [4, 6, 8]);
}

#[test]
fn the_first_of_the_busiest_windows_is_shown() {
    let script = retrying_at(&[0, 0, 2000, 2000, 2000, 4000, 4000, 4000]);
    let storm =
        says(Reason::RetryStorm, "3 retries fell within 1s, more than 1", "retry 3 since #6");
    script.fails(Expect::recovers().max_retry_rate(1, secs(1)), storm, [6, 8, 10]);
}

#[test]
fn first_tries_are_no_retries() {
    recovering(0).send("/a", 200).passes(Expect::survives().max_retry_rate(0, secs(1)));
}

#[test]
fn as_many_requests_as_the_limit_may_be_open_at_once() {
    let mut script = Script::new();
    for _ in 0..2 {
        let open = ["/a", "/b", "/c"].map(|path| script.begin(path));
        open.into_iter().for_each(|id| _ = script.end(id, 200));
    }
    script.passes(Expect::survives().max_in_flight(3));
    for limit in [1, 2] {
        let message = format!("3 requests were open at once, more than {limit}");
        let peak = says(Reason::TooManyInFlight, message, "3 open");
        script.fails(Expect::survives().max_in_flight(limit), peak, [3]);
    }
}

#[test]
fn a_hang_up_may_be_seen_fifty_milliseconds_late_but_only_on_the_real_clock() {
    let overlaps = |clock, lag| {
        let mut script = Script::on(clock);
        let held = script.hang("/a");
        let next = script.wait(secs(1)).begin("/a");
        script.wait(millis(lag)).leave(held).end(next, 200);
        script.judge(Expect::survives().max_in_flight(1)).has(Reason::TooManyInFlight)
    };
    assert_eq!([overlaps(Clock::Real, 50), overlaps(Clock::Real, 51)], [false, true]);
    assert_eq!([overlaps(Clock::Virtual, 0), overlaps(Clock::Virtual, 1)], [false, true]);
}

#[test]
fn a_request_that_is_abandoned_at_once_hides_no_other() {
    let mut script = Script::on(Clock::Real);
    let (first, dropped) = (script.wait(secs(1)).begin("/a"), script.begin("/b"));
    script.leave(dropped).end(first, 200);
    let peak = says(Reason::TooManyInFlight, "2 requests were open at once, more than 1", "2 open");
    script.fails(Expect::survives().max_in_flight(1), peak, [2]);
}
