//! The other ways to read identical calls that overlap.

use super::*;

const CHARITABLE: Reading = Reading::Charitable { max_attempts: 100 };

/// A request whose connection was opened before anything was answered.
fn caller() -> Request {
    request("/a").connected(0)
}

#[test]
fn only_an_overlap_within_a_failed_call_raises_doubt() {
    let doubtful = |first: &str, second: &str| {
        let mut script = Script::new();
        let open = [first, second].map(|path| script.begin(path));
        script
            .end(open[0], 200)
            .end(open[1], 200)
            .send("/a", unavailable())
            .send("/c", unavailable());
        script.pairing().doubtful
    };
    assert_eq!(
        [doubtful("/a", "/a"), doubtful("/a", "/b"), doubtful("/b", "/b")],
        [true, false, false]
    );
}

#[test]
fn attempts_that_follow_each_other_at_one_instant_do_not_overlap() {
    let mut script = Script::new();
    for _ in 0..3 {
        let id = script.begin("/a");
        script.wait(secs(1)).end(id, unavailable());
    }
    assert!(!script.pairing().doubtful);
}

#[test]
fn an_abandoned_attempt_overlaps_only_with_what_began_over_fifty_milliseconds_before_its_end() {
    let doubtful = |lag| {
        let mut script = Script::new();
        let held = script.hang("/a");
        let next = script.wait(secs(1)).begin("/a");
        script.wait(millis(lag)).leave(held).end(next, 200).pairing().doubtful
    };
    assert_eq!([doubtful(50), doubtful(51)], [false, true]);
}

#[test]
fn a_charitable_reading_takes_an_unfair_retry_for_another_callers_first_try() {
    for (first, fault, second) in [
        (caller(), throttled(secs(5)), caller()),
        (caller(), Fault::http_error(400), caller()),
        (caller().key("1"), unavailable(), caller().key("2")),
    ] {
        let mut script = Script::new();
        script.send(first, fault).send(second, unavailable());
        assert_eq!(script.chains(), [[1, 2]]);
        assert_eq!(script.chains_by(CHARITABLE), [[1], [2]]);
    }
}

#[test]
fn a_retry_is_fair_from_the_moment_that_the_hint_has_passed() {
    let chains = |wait| {
        let mut script = Script::new();
        script.wait(secs(60)).send(caller(), throttled(secs(5))).wait(millis(wait));
        script.send(caller(), 200).chains_by(CHARITABLE)
    };
    assert_eq!((chains(4979), chains(4980)), (vec![vec![1]], vec![vec![1, 2]]));
}

#[test]
fn a_charitable_reading_fills_a_chain_to_the_limit_before_it_starts_another() {
    let mut script = Script::new();
    script.send(caller(), unavailable()).send(caller(), unavailable());
    script.send("/a", unavailable()).send("/a", unavailable());
    assert_eq!(script.chains_by(Reading::Charitable { max_attempts: 2 }), [[1, 2], [3, 4]]);
}

#[test]
fn a_crowded_reading_gives_each_caller_a_failure_first_but_lets_a_success_retry() {
    let mut script = Script::new();
    script.send(caller(), unavailable()).send(caller(), unavailable()).send(caller(), 200);
    assert_eq!(script.chains_by(Reading::Crowded), [vec![1, 3], vec![2]]);
}

#[test]
fn no_reading_invents_more_callers_than_were_seen_at_once() {
    let hint = || throttled(secs(5));
    let mut alone = Script::new();
    alone.send("/a", hint()).send("/a", hint());
    let mut two = Script::new();
    two.send(caller(), hint()).send(caller(), hint()).send("/a", hint());
    for reading in [CHARITABLE, Reading::Crowded] {
        assert_eq!(alone.chains_by(reading), [[1, 2]]);
        assert_eq!(two.chains_by(reading), [vec![1, 3], vec![2]]);
    }
}

#[test]
fn a_caller_whose_failure_is_still_on_its_way_is_accounted_for() {
    let mut script = Script::new();
    let waiting = script.begin("/a");
    script.send("/a", throttled(secs(5))).send("/a", unavailable()).end(waiting, unavailable());
    assert_eq!(script.chains_by(CHARITABLE), [vec![1], vec![2, 3]]);
}

#[test]
fn a_caller_who_is_still_held_is_accounted_for() {
    let mut script = Script::new();
    let held = script.hang("/a");
    for _ in 0..2 {
        let id = script.begin("/a");
        script.wait(millis(1)).end(id, throttled(secs(5)));
    }
    script.wait(secs(1)).leave(held);
    assert_eq!(script.chains_by(CHARITABLE), [vec![1], vec![2, 3]]);
}

#[test]
fn a_caller_who_has_recovered_may_start_afresh() {
    let mut script = Script::new();
    script.send(caller(), unavailable()).send(caller(), 200);
    script.send("/a", throttled(secs(5))).send("/a", unavailable());
    assert_eq!(script.chains_by(CHARITABLE), [vec![1, 2], vec![3], vec![4]]);
}
