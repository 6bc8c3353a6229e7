//! Whether a response asks for a retry, and when.

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers::any};
use chaos_test_e2e::{assert_findings, virtually};

use crate::{answering, assert_says, get};

fn retried_after(seconds: u64, fault: Fault) -> Report {
    let report = virtually().fault(fault).run(async move |chaos: Chaos| {
        get(chaos.url()).send().await?;
        tokio::time::sleep(secs(seconds)).await;
        get(chaos.url()).send().await.map(drop)
    });
    report.unwrap()
}

fn with_header(status: u16, name: &str, value: &str) -> Fault {
    Fault::http_error(status).headers([(name, value)])
}

#[test]
fn retryable_decides_then_the_response_and_then_the_status() {
    let error = Fault::http_error;
    for transient in [
        error(421),
        error(498),
        error(403).retry_after(secs(1)),
        with_header(413, "Retry-After", "1"),
        with_header(400, "x-should-retry", "true"),
        with_header(402, "Stripe-Should-Retry", "true"),
        with_header(400, "x-amzn-ErrorType", "ThrottlingException:http://internal"),
        with_header(400, "x-amzn-query-error", "RequestThrottled;Sender"),
        with_header(403, "x-ratelimit-remaining", "0"),
        with_header(403, "RateLimit-Remaining", "0"),
        error(400).body(r#"{"__type":"com.amazon#ThrottlingException"}"#),
        error(400).body("<Error><Code>RequestTimeout</Code></Error>"),
        error(403).body(r#"{"errors":[{"reason":"userRateLimitExceeded"}]}"#),
        with_header(500, "x-should-retry", "false").retryable(true),
    ] {
        retried_after(5, transient).assert();
    }
    for permanent in [
        error(400).body(r#"{"__type":"ValidationException"}"#),
        error(400).body(r#"{"error":"Unknown parameter: RequestTimeout","retry_after":null}"#),
        with_header(401, "x-ratelimit-remaining", "0"),
        with_header(503, "x-should-retry", "False"),
        with_header(403, "x-ratelimit-remaining", "10"),
        with_header(500, "x-should-retry", "false"),
        with_header(429, "X-Should-Retry", "false").retry_after(secs(1)),
        with_header(400, "x-should-retry", "true").retryable(false),
    ] {
        assert_findings(&retried_after(5, permanent), &[Reason::RetriedPermanentError]);
    }
}

#[test]
fn a_vendors_hint_is_in_milliseconds_and_the_shortest_hint_is_enough() {
    for name in ["x-amz-retry-after", "x-ms-retry-after-ms"] {
        let hint = || with_header(503, name, "3000");
        assert_findings(&retried_after(2, hint()), &[Reason::RetryAfterIgnored]);
        retried_after(3, hint()).assert();
        retried_after(3, hint().retry_after(secs(9))).assert();
    }
}

#[test]
fn a_hint_too_long_to_hold_is_still_a_hint() {
    let hint = |value| retried_after(5, with_header(503, "retry-after", value));
    assert_findings(&hint("99999999999999999999999"), &[Reason::RetryAfterIgnored]);
    hint("inf").assert();
    hint("NaN").assert();
}

#[test]
fn the_upstreams_own_refusal_of_a_retry_is_judged_too() {
    for (should, findings) in [("false", &[Reason::RetriedPermanentError][..]), ("true", &[])] {
        let refusal = ResponseTemplate::new(500).insert_header("x-should-retry", should);
        let experiment = virtually()
            .mock(Mock::given(any()).respond_with(refusal).up_to_n_times(1))
            .mock(answering(200, "/customer/7"))
            .fault(Fault::http_error(503));
        let report = experiment.run(chaos_test_e2e::Policy::attempts(3).workload());
        assert_findings(&report.unwrap(), findings);
    }
}

#[test]
fn a_failure_says_which_fault_was_never_retried() -> anyhow::Result<()> {
    let run = |attempts| {
        let outage = virtually().fault(Fault::http_reset()).schedule(1..);
        outage.run(chaos_test_e2e::Policy::attempts(attempts).workload())
    };
    assert_says(
        run(1)?.findings()[0].message(),
        "GET /customer/7 was never retried after http_reset",
    );
    assert_says(
        run(3)?.findings()[0].message(),
        "met http_reset, and was given up after 3 attempts",
    );
    Ok(())
}

#[test]
fn the_help_does_not_contradict_the_timeline() -> anyhow::Result<()> {
    for fault in [Fault::http_error(503), Fault::http_reset()] {
        let twice = |expect| virtually().fault(fault.clone()).expect(expect);
        // The fault is why it fails, though the call was retried.
        let report = twice(Expect::ends_safely()).run(async |chaos: Chaos| {
            let first = crate::send(get(chaos.url())).await;
            crate::send(get(chaos.url())).await?;
            first
        })?;
        assert_findings(&report, &[Reason::WorkloadFailed]);
        assert_says(&report, "no call ended in an injected failure");
        // Its second request is shown as a retry, and was none.
        let report = twice(Expect::recovers().matches_baseline()).run(async |chaos: Chaos| {
            _ = get(chaos.url()).send().await;
            get(chaos.url()).send().await.map(drop)
        })?;
        assert_says(&report, "retry of #1");
        assert_says(&report, "a poll or a twin call was taken for the retry");
    }
    Ok(())
}

#[test]
fn a_missing_fallback_is_named_in_a_whole_sentence() -> anyhow::Result<()> {
    for target in [Target::any().dependency("b"), Target::new("GET /spare").dependency("b")] {
        let both = virtually().dependency(Dependency::new("a")).dependency(Dependency::new("b"));
        let expect = Expect::carries_on().falls_back_to(target.clone());
        let experiment = both.fault(Fault::http_error(503)).expect(expect);
        let report =
            experiment.run(async |chaos: Chaos| get(chaos.url()).send().await.map(drop))?;
        let sentence = format!("the fallback ({target}) did not succeed after the failure");
        assert_eq!(report.findings()[0].message(), sentence);
    }
    Ok(())
}
