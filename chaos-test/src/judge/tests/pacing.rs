//! Backoff and jitter, at the edges of what counts as alike.

use super::*;

const QUEUEING: &str = "the waits differ by no more than it takes to handle that many requests";

fn too_few_waits(seen: usize) -> String {
    format!(
        "it needs 5 waits in one call that the server did not dictate, or 2 that clearly grow or \
         clearly do not, and saw {seen}"
    )
}

fn in_step(wait: &str) -> Problem {
    let message = format!("10 calls that failed together retried together, after {wait}");
    says(Reason::NoJitter, message, format!("each waited {wait}"))
}

/// One call that fails before each of these waits, in milliseconds, and then succeeds.
fn waiting(clock: Clock, waits: &[u64]) -> Script {
    let mut script = Script::on(clock);
    waits.iter().for_each(|wait| _ = script.send("/a", unavailable()).wait(millis(*wait)));
    script.send("/a", 200).clone()
}

fn backs_off(clock: Clock, waits: &[u64]) -> bool {
    match waiting(clock, waits).reasons(Expect::recovers().backoff())[..] {
        [] => true,
        [Reason::NoBackoff] => false,
        ref other => panic!("{other:?}"),
    }
}

/// One call for each pair: when it fails, and how long it then waits, in milliseconds.
fn herd(clock: Clock, calls: impl IntoIterator<Item = (u64, u64)>) -> Script {
    let mut steps = Vec::new();
    for (call, (fails_at, wait)) in calls.into_iter().enumerate() {
        steps.extend([(fails_at, false, call), (fails_at + wait, true, call)]);
    }
    steps.sort_unstable();
    let mut script = Script::on(clock);
    for (at, retries, call) in steps {
        script.now.at = millis(at);
        let call = request(&format!("/{call}"));
        _ = if retries { script.send(call, 200) } else { script.send(call, unavailable()) };
    }
    script
}

fn together(clock: Clock, waits: &[u64]) -> Script {
    herd(clock, waits.iter().map(|wait| (0, *wait)))
}

fn jitter() -> Expect {
    Expect::recovers().jitter()
}

#[test]
fn backoff_needs_five_waits_in_one_chain_unless_they_clearly_grow() {
    assert!(backs_off(Clock::Virtual, &[100, 200]));
    let mut script = waiting(Clock::Virtual, &[100, 400, 200, 800]);
    script.send("/b", unavailable()).wait(secs(2)).send("/b", 200);
    script.lacks(Expect::recovers().backoff(), &too_few_waits(4));
    assert!(backs_off(Clock::Virtual, &[100, 200, 400, 800, 1600]));
}

#[test]
fn a_short_chain_is_not_judged_beside_a_long_one() {
    let mut script = waiting(Clock::Virtual, &[100, 200, 400, 800, 1600]);
    (0..4).for_each(|_| _ = script.send("/b", unavailable()));
    script.send("/b", 200).passes(Expect::recovers().backoff());
}

#[test]
fn waits_that_the_server_dictated_are_not_the_clients_own() {
    let hinted = |hint| {
        let mut script = Script::new();
        (0..5).for_each(|_| _ = script.send("/a", throttled(hint)).wait(secs(1)));
        script.send("/a", 200).clone()
    };
    hinted(secs(1)).lacks(Expect::recovers().backoff(), &too_few_waits(0));
    assert_eq!(hinted(secs(0)).reasons(Expect::recovers().backoff()), [Reason::NoBackoff]);
}

#[test]
fn the_finding_tells_an_immediate_retry_from_a_constant_wait() {
    for (clock, wait, immediate) in [
        (Clock::Virtual, 2, true),
        (Clock::Virtual, 3, false),
        (Clock::Real, 4, true),
        (Clock::Real, 5, false),
    ] {
        let how = if immediate { "with no wait".to_owned() } else { format!("every {wait}ms") };
        let problem = says(
            Reason::NoBackoff,
            format!("api: POST /a was retried {how}"),
            format!("each waited {wait}ms"),
        );
        waiting(clock, &[wait; 5]).fails(Expect::recovers().backoff(), problem, 1..=6);
    }
}

#[test]
fn on_the_virtual_clock_waits_within_a_millisecond_and_two_percent_are_constant() {
    assert!(!backs_off(Clock::Virtual, &[1000, 1005, 1010, 1015, 1021]));
    assert!(backs_off(Clock::Virtual, &[1000, 1005, 1010, 1015, 1022]));
    assert!(!backs_off(Clock::Virtual, &[0, 1000, 1010, 1015, 1021]));
    assert!(backs_off(Clock::Virtual, &[0, 1000, 1010, 1015, 1022]));
}

#[test]
fn on_the_real_clock_the_margin_is_four_milliseconds_and_the_longest_fifth_is_left_out() {
    assert!(!backs_off(Clock::Real, &[1000, 1005, 1010, 1024, 9000]));
    assert!(backs_off(Clock::Real, &[1000, 1005, 1010, 1025, 9000]));
    assert!(!backs_off(Clock::Real, &[&[100; 8][..], &[500, 900]].concat()));
    assert!(backs_off(Clock::Real, &[&[100; 7][..], &[300, 500, 900]].concat()));
}

#[test]
fn four_immediate_waits_in_five_are_no_backoff() {
    assert!(!backs_off(Clock::Virtual, &[0, 2, 0, 0, 5000]));
    assert!(backs_off(Clock::Virtual, &[0, 3, 0, 0, 5000]));
}

#[test]
fn a_constant_wait_is_a_backoff_only_after_a_real_and_shorter_first_one() {
    assert!(backs_off(Clock::Virtual, &[3, 200, 200, 200, 200]));
    assert!(!backs_off(Clock::Virtual, &[2, 200, 200, 200, 200]));
    assert!(!backs_off(Clock::Virtual, &[900, 200, 200, 200, 200]));
}

#[test]
fn jitter_needs_ten_calls_that_failed_within_one_second() {
    let too_few = "it needs 10 calls that fail within a second and retry, and saw 9";
    together(Clock::Virtual, &[100; 9]).lacks(jitter(), too_few);
    let straggler = |at| herd(Clock::Virtual, [(5000, 2000); 9].into_iter().chain([(at, 2000)]));
    straggler(6001).lacks(jitter(), too_few);
    straggler(6000).fails(jitter(), in_step("2s"), 11..=20);
}

#[test]
fn each_herd_is_judged_whatever_came_before_it() {
    let spread = (0..10).map(|call| (2000, 100 + call * 50));
    let calls = [(0, 10)].into_iter().chain(spread).chain([(9000, 300); 10]);
    herd(Clock::Virtual, calls).fails(jitter(), in_step("300ms"), 33..=42);
}

#[test]
fn on_the_virtual_clock_nine_waits_in_ten_within_a_millisecond_are_in_step() {
    let with = |odd: [u64; 2]| together(Clock::Virtual, &[&[500; 8][..], &odd].concat());
    for odd in [[501, 900], [100, 499]] {
        assert_eq!(with(odd).reasons(jitter()), [Reason::NoJitter]);
    }
    with([502, 900]).passes(jitter());
    let of_twenty = |alike| [vec![500; alike], vec![900; 20 - alike]].concat();
    assert_eq!(together(Clock::Virtual, &of_twenty(18)).reasons(jitter()), [Reason::NoJitter]);
    together(Clock::Virtual, &of_twenty(17)).passes(jitter());
}

#[test]
fn on_the_real_clock_four_in_five_within_four_milliseconds_and_two_percent_are_in_step() {
    let with = |eighth| together(Clock::Real, &[&[1000; 7][..], &[eighth, 2000, 3000]].concat());
    assert_eq!(with(1024).reasons(jitter()), [Reason::NoJitter]);
    with(1025).passes(jitter());
}

#[test]
fn on_the_real_clock_a_spread_of_a_millisecond_for_each_call_may_be_mere_queueing() {
    let with = |eighth| together(Clock::Real, &[&[50; 7][..], &[eighth, 200, 300]].concat());
    with(60).lacks(jitter(), QUEUEING);
    with(61).passes(jitter());
}

#[test]
fn doubt_about_one_herd_outlasts_a_good_one_and_yields_to_a_bad_one() {
    let after_doubt = |step: u64| {
        let queued = (0..10).map(|call| (0, 50 + call));
        herd(Clock::Real, queued.chain((0..10).map(|call| (5000, 100 + call * step))))
    };
    after_doubt(50).lacks(jitter(), QUEUEING);
    assert_eq!(after_doubt(0).reasons(jitter()), [Reason::NoJitter]);
}

#[test]
fn a_spread_that_the_machines_load_explains_is_no_pass() {
    let on_a_busy_machine = |mut script: Script, expect| {
        script.log.lag = millis(15);
        script.reasons(expect)
    };
    let backoff = || Expect::recovers().backoff();
    for noisy in [[100, 131, 108, 122, 116], [1, 24, 9, 40, 16], [0, 100, 130, 110, 120]] {
        assert!(backs_off(Clock::Real, &noisy));
        let reasons = on_a_busy_machine(waiting(Clock::Real, &noisy), backoff());
        assert_eq!(reasons, [Reason::CheckInconclusive], "{noisy:?}");
    }
    assert_eq!(on_a_busy_machine(waiting(Clock::Real, &[50, 100, 200, 400, 800]), backoff()), []);
    let spread =
        |step: u64| together(Clock::Real, &Vec::from_iter((0..10).map(|it| 500 + it * step)));
    assert_eq!(on_a_busy_machine(spread(6), jitter()), [Reason::CheckInconclusive]);
    assert_eq!(on_a_busy_machine(spread(40), jitter()), []);
}
