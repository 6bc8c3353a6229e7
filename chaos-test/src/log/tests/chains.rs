//! Which attempt is the retry of which failure.

use super::*;

fn connection() -> Request {
    request("").dialect(Dialect::Tcp)
}

/// Identical calls that are all under way before any is answered.
fn together(calls: impl IntoIterator<Item = (Request, Fault)>) -> Script {
    let mut script = Script::new();
    let begun: Vec<_> =
        calls.into_iter().map(|(call, fault)| (script.begin(call), fault)).collect();
    begun.into_iter().for_each(|(id, fault)| _ = script.end(id, fault));
    script
}

#[test]
fn a_chain_runs_from_an_injected_failure_to_the_next_success() {
    let mut script = Script::new();
    script.send("/a", 500).send("/b", unavailable()).send("/a", unavailable()).send("/a", 500);
    script.send("/a", 200).send("/a", 200).send("/a", unavailable());
    assert_eq!(script.chains(), [vec![2], vec![3, 4, 5], vec![7]]);

    let pairing = script.pairing();
    let open: Vec<_> = pairing.open_chains().map(|chain| chain.first().number()).collect();
    assert_eq!(open, [2, 7]);
    let places = pairing.retries().map(|(retry, of, place)| (retry.number(), of.number(), place));
    assert_eq!(places.collect::<Vec<_>>(), [(4, 3, 2), (5, 4, 3)]);
    assert!(!pairing.doubtful);
}

#[test]
fn a_request_that_began_before_the_failure_was_delivered_is_no_retry() {
    let mut script = Script::new();
    let first = script.begin("/a");
    let early = script.wait(secs(1)).begin("/a");
    script.end(first, unavailable()).end(early, 200).send("/a", 200);
    assert_eq!(script.chains(), [[1, 3]]);
}

#[test]
fn the_request_after_an_abandoned_one_is_its_retry_however_late_the_hang_up_is_seen() {
    let mut script = Script::new();
    let held = script.hang("/a");
    script.wait(secs(1)).send("/a", 200).wait(secs(1)).leave(held);
    assert_eq!(script.chains(), [[1, 2]]);
}

#[test]
fn a_request_that_set_off_with_a_held_one_that_outlasted_it_is_its_twin() {
    let is_retry = |next: Request, began_after, outlasted_by| {
        let mut script = Script::new();
        script.tick();
        let held = script.wait(secs(1)).hang("/a");
        script.wait(millis(began_after)).send(next, 200).wait(millis(outlasted_by)).leave(held);
        script.pairing().chains[0].closed
    };
    assert!(!is_retry(request("/a"), 9, 51));
    assert!(is_retry(request("/a"), 10, 51));
    assert!(is_retry(request("/a"), 9, 50));
    assert!(!is_retry(request("/a").connected(1), 500, 51));
}

#[test]
fn an_idempotency_key_settles_whose_retry_it_is() {
    let keyed = |key| request("/a").key(key);
    let mut script = together([(keyed("1"), unavailable()), (keyed("2"), unavailable())]);
    script.send(keyed("3"), 200).send(keyed("2"), 200).send(keyed("1"), 200);
    assert_eq!(script.chains(), [[1, 5], [2, 4]]);
}

#[test]
fn a_key_that_never_returns_leaves_the_failure_to_the_next_request() {
    let mut script = Script::new();
    script.send(request("/a").key("1"), unavailable()).send(request("/a").key("2"), 200);
    assert_eq!(script.chains(), [[1, 2]]);
}

#[test]
fn a_retry_goes_to_the_failure_that_it_answers_most_fairly() {
    let faults = [Fault::http_error(400), throttled(secs(9)), throttled(secs(5)), unavailable()];
    let mut script = together(faults.map(|fault| (request("/a"), fault)));
    (0..4).for_each(|_| _ = script.send("/a", 200));
    assert_eq!(script.chains(), [[1, 8], [2, 7], [3, 6], [4, 5]]);
}

#[test]
fn new_credentials_answer_a_permanent_error_before_they_break_a_hint() {
    let faults = [throttled(secs(5)), Fault::http_auth_expired()];
    let mut script = together(faults.map(|fault| (request("/a"), fault)));
    script.send(request("/a").header("authorization", "new"), 200);
    assert_eq!(script.chains(), [vec![1], vec![2, 3]]);
}

#[test]
fn identical_callers_take_turns() {
    let mut script = together([(); 2].map(|()| (request("/a"), unavailable())));
    (0..4).for_each(|_| _ = script.send("/a", unavailable()));
    assert_eq!(script.chains(), [[1, 3, 5], [2, 4, 6]]);
}

#[test]
fn one_good_connection_recovers_every_broken_one() {
    let mut script = together([(); 3].map(|()| (connection(), Fault::tcp_reset())));
    script.send(connection(), Fault::tcp_reset()).send(connection(), 200);
    assert_eq!(script.chains(), [vec![1, 4, 5], vec![2, 5], vec![3, 5]]);
    assert!(!script.pairing().doubtful);
}

#[test]
fn a_spare_connection_that_is_never_used_retries_nothing() {
    let mut script = Script::new();
    script.send(connection(), Fault::tcp_reset()).begin(connection());
    assert_eq!(script.send(connection(), 200).chains(), [[1, 3]]);
}

#[test]
fn a_request_that_is_still_under_way_is_already_a_retry() {
    let mut script = Script::new();
    script.send("/a", unavailable()).begin("/a");
    assert_eq!(script.chains(), [[1, 2]]);
    assert!(!script.pairing().chains[0].closed);
}

#[test]
fn a_connection_that_was_opened_before_another_stalled_does_not_recover_it() {
    let mut script = Script::new();
    let stalls = script.begin(connection());
    let older = script.wait(secs(1)).begin(connection());
    script.hold(stalls, Fault::tcp_timeout(secs(0)));
    script.leave(stalls).end(older, 200).send(connection(), 200);
    assert_eq!(script.chains(), [[1, 3]]);
}
