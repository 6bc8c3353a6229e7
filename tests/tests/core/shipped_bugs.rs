//! Bugs from public bug reports: a client that has each, and the same client mended.
//!
//! Workers that retry in step and a breaker that flaps are with their checks, in `checks`.

use std::cell::Cell;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url, lookup, virtually};
use reqwest::Client;

#[track_caller]
fn pair(experiment: impl Fn() -> Experiment, buggy: Policy, finding: Reason) {
    assert_eq!(experiment().run(buggy.workload()).unwrap().reason(), finding);
    experiment().run(lookup).unwrap().assert();
}

#[test]
fn backoff_never_looks_at_the_hint() {
    for hint in [RetryHint::Seconds, RetryHint::Date, RetryHint::Millis] {
        let throttled = || virtually().fault(Fault::http_rate_limit(secs(30)).hint(hint));
        pair(throttled, Policy { obeys_hints: false, ..Policy::SOUND }, Reason::RetryAfterIgnored);
    }
}

#[test]
fn a_400_is_sent_again_unchanged() {
    let refused = || virtually().fault(Fault::http_error(400)).expect(Expect::ends_safely());
    pair(
        refused,
        Policy { retries_permanent_errors: true, ..Policy::SOUND },
        Reason::RetriedPermanentError,
    );
}

#[test]
fn an_html_504_becomes_a_parse_error() {
    pair(
        || virtually().fault(Fault::http_error_page(504)),
        Policy { parses_first: true, ..Policy::SOUND },
        Reason::WorkloadFailed,
    );
}

#[test]
fn retries_cover_the_headers_but_not_the_body() {
    let truncated = || virtually().fault(Fault::http_truncated_body(1));
    pair(truncated, Policy { retries_bad_bodies: false, ..Policy::SOUND }, Reason::WorkloadFailed);
}

#[test]
fn two_retry_layers_multiply() {
    let with_outer_layer = |tries: u32| {
        let experiment = virtually().fault(Fault::http_reset()).schedule(Schedule::always());
        let workload = async move |chaos: Chaos| {
            for _ in 1..tries {
                _ = lookup(chaos.clone()).await;
            }
            lookup(chaos).await
        };
        experiment.expect(Expect::gives_up().max_attempts(4)).run(workload).unwrap()
    };
    let report = with_outer_layer(4);
    assert_findings(&report, &[Reason::TooManyAttempts]);
    assert_eq!(report.calls()[0].attempts().len(), 16);
    with_outer_layer(1).assert();
}

/// Pays once, with the idempotency key that `key` gives for each attempt.
fn pay(key: fn(u32) -> Option<String>, expect: Expect) -> Report {
    let workload = async move |chaos: Chaos| {
        let (client, attempt) = (Client::new(), Cell::new(0));
        let request = || {
            let request = client.post(chaos.url() + "/charge").json(&json!({ "cents": 500 }));
            key(attempt.replace(attempt.get() + 1))
                .into_iter()
                .fold(request, |request, key| request.header("Idempotency-Key", key))
        };
        Policy::SOUND.send(request).await
    };
    virtually().fault(Fault::http_lost_response()).expect(expect).run(workload).unwrap()
}

#[test]
fn a_write_is_replayed_after_its_reply_was_lost() {
    let once = || Expect::recovers().at_most_once("POST /charge");
    assert_findings(&pay(|_| None, once()), &[Reason::DuplicateEffect]);
    assert_findings(&pay(|_| Some(String::new()), once()), &[Reason::DuplicateEffect]);
    pay(|_| Some("order-1".into()), once()).assert();
}

#[test]
fn each_attempt_makes_a_fresh_idempotency_key() {
    let changed = &[Reason::IdempotencyKeyChanged];
    assert_findings(&pay(|attempt| Some(format!("key-{attempt}")), Expect::recovers()), changed);
    assert_findings(
        &pay(|attempt| (attempt == 0).then(|| "key".into()), Expect::recovers()),
        changed,
    );
    pay(|attempt| Some(if attempt == 0 { "key" } else { "\"key\"" }.into()), Expect::recovers())
        .assert();
}

#[test]
fn a_pooled_connection_has_closed_and_the_call_is_lost() {
    let twice = |policy: Policy| {
        let workload = async move |chaos: Chaos| -> Result<_> {
            let client = Client::new();
            policy.get(&client, &customer_url(&chaos, 1)).await?;
            tokio::time::sleep(secs(1)).await;
            policy.get(&client, &customer_url(&chaos, 2)).await
        };
        virtually().fault(Fault::http_stale_connection()).run(workload).unwrap()
    };
    assert_findings(
        &twice(Policy { retries_broken_connections: false, ..Policy::SOUND }),
        &[Reason::WorkloadFailed],
    );
    twice(Policy::SOUND).assert();
}
