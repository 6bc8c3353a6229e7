//! The checks on each retry, and on the length of a chain.

use super::*;
use crate::plan::RetryHint;

fn sent_again() -> Problem {
    let message = "api: POST /a was sent again unchanged after a permanent error";
    says(Reason::RetriedPermanentError, message, "#1 was permanent")
}

fn retried(first: Request, fault: Fault, second: Request) -> Script {
    Script::new().send(first, fault).send(second, 200).clone()
}

#[test]
fn a_hasty_retry_is_shown_with_both_waits() {
    let mut script = Script::new();
    script.wait(secs(60)).send("/a", throttled(secs(30))).wait(millis(100)).send("/a", 200);
    let message = "retried before Retry-After had passed";
    let ignored = says(Reason::RetryAfterIgnored, message, "waited 100ms, was asked for 30s");
    script.fails(Expect::recovers(), ignored, [1, 2]);
    script.passes(Expect::recovers().allow(Reason::RetryAfterIgnored));
}

#[test]
fn a_hint_that_is_a_date_has_a_second_of_slack() {
    let after = |wait| {
        let dated = Fault::http_rate_limit(secs(5)).hint(RetryHint::Date);
        Script::new().send("/a", dated).wait(wait).send("/a", 200).reasons(Expect::recovers())
    };
    assert_eq!(after(secs(4)), []);
    assert_eq!(after(millis(3999)), [Reason::RetryAfterIgnored]);
}

#[test]
fn a_hint_runs_from_the_end_of_the_failed_attempt() {
    let mut script = Script::new();
    let slow = script.begin("/a");
    script.wait(secs(10)).end(slow, throttled(secs(5))).send("/a", 200);
    assert_eq!(script.reasons(Expect::recovers()), [Reason::RetryAfterIgnored]);
}

#[test]
fn a_hint_binds_neither_another_call_nor_a_client_that_gives_up() {
    let mut script = Script::new();
    script.send("/a", throttled(secs(5))).send("/b", 200).finish(failed("throttled"));
    script.passes(Expect::gives_up());
}

#[test]
fn a_permanent_error_may_not_be_answered_by_the_same_request() {
    let repeated = |fault| retried(request("/a"), fault, request("/a").header("x-try", "2"));
    for fault in [Fault::http_error(400), unavailable().retryable(false)] {
        repeated(fault.clone()).fails(Expect::recovers(), sent_again(), [1, 2]);
        repeated(fault).passes(Expect::recovers().allow(Reason::RetriedPermanentError));
    }
    repeated(Fault::http_error(400).retryable(true)).passes(Expect::recovers());
}

#[test]
fn new_credentials_make_a_retry_fair() {
    for name in ["authorization", "cookie", "api-key", "x-api-key", "x-goog-api-key"] {
        let with = |value| request("/a").header(name, value);
        let retry = |value| retried(with("old"), Fault::http_auth_expired(), with(value));
        retry("new").passes(Expect::recovers());
        retry("old").fails(Expect::recovers(), sent_again(), [1, 2]);
    }
}

#[test]
fn a_retry_must_keep_its_idempotency_key() {
    let keyed = |key| request("/a").key(key);
    retried(keyed("1"), unavailable(), keyed("1")).passes(Expect::recovers());
    for (first, second) in
        [(keyed("1"), keyed("2")), (keyed("1"), request("/a")), (request("/a"), keyed("1"))]
    {
        let script = retried(first, unavailable(), second);
        let message = "a retry of api: POST /a carried another Idempotency-Key";
        let changed = says(Reason::IdempotencyKeyChanged, message, "another key than #1");
        script.fails(Expect::recovers(), changed, [1, 2]);
        script.passes(Expect::recovers().allow(Reason::IdempotencyKeyChanged));
    }
}

#[test]
fn a_shortened_prompt_is_a_fair_retry_and_may_take_a_new_key() {
    let prompt = |text, key| request("/chat").body(text).key(key);
    retried(prompt("a long prompt", "1"), Fault::llm_context_overflow(), prompt("short", "2"))
        .passes(Expect::recovers());
}

#[test]
fn max_attempts_counts_the_first_try_and_the_success() {
    let expect = || Expect::recovers().max_attempts(3);
    recovering(2).passes(expect());
    recovering(3).fails(expect(), too_many("api: POST /a", 4, 3), 1..=4);
}

#[test]
fn max_attempts_counts_each_chain_afresh() {
    recovering(1)
        .send("/a", unavailable())
        .send("/a", 200)
        .passes(Expect::recovers().max_attempts(2));
}

#[test]
fn a_chain_may_have_a_hundred_attempts_unless_the_test_says_otherwise() {
    recovering(99).passes(Expect::recovers());
    let script = recovering(100);
    script.fails(Expect::recovers(), too_many("api: POST /a", 101, 100), 1..=101);
    script.passes(Expect::recovers().max_attempts(101));
    script.passes(Expect::recovers().allow(Reason::TooManyAttempts));
    let lower = Expect::recovers().max_attempts(5);
    script.fails(lower, too_many("api: POST /a", 101, 5), 1..=101);
}

#[test]
fn min_attempts_binds_only_a_chain_that_was_left_open() {
    let expect = || Expect::ends_safely().min_attempts(3);
    failing(3).finish(failed("gave up")).passes(expect());
    let message = "api: POST /a was given up after 2 attempts, fewer than 3";
    let too_few = says(Reason::TooFewAttempts, message, "attempt 2, of 3 required");
    failing(2).finish(failed("gave up")).fails(expect(), too_few, [1, 2]);
    recovering(1).passes(expect());
}
