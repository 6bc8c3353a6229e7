//! reqwest-retry and backon, unmodified and at their default settings.

use anyhow::Result;
use backon::{ExponentialBuilder, Retryable};
use chaos_test::prelude::*;
use chaos_test_e2e::{customer_url, virtually};
use reqwest::multipart::Form;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use serde_json::Value;

fn client() -> reqwest::Client {
    reqwest::Client::builder().timeout(secs(3)).build().unwrap()
}

fn middleware(
    policy: impl reqwest_retry::RetryPolicy + Send + Sync + 'static,
) -> ClientWithMiddleware {
    ClientBuilder::new(client()).with(RetryTransientMiddleware::new_with_policy(policy)).build()
}

async fn with_reqwest_retry(chaos: Chaos) -> Result<Value> {
    let client = middleware(ExponentialBackoff::builder().build_with_max_retries(3));
    Ok(client.get(customer_url(&chaos, 7)).send().await?.error_for_status()?.json().await?)
}

async fn with_backon(chaos: Chaos) -> Result<Value> {
    let client = client();
    let fetch = || async {
        client.get(customer_url(&chaos, 7)).send().await?.error_for_status()?.json().await
    };
    Ok(fetch.retry(ExponentialBuilder::default()).await?)
}

fn story(report: Report) -> (usize, Reason) {
    (report.calls()[0].attempts().len(), report.reason())
}

#[test]
fn each_fault_gives_the_known_attempts_and_the_verdict_that_goes_with_them() {
    use Reason::*;
    let (recovered, failed) = ((2, RecoveryObserved), (1, WorkloadFailed));
    let (hasty, stubborn) = ((2, RetryAfterIgnored), (2, RetriedPermanentError));
    let limited = |wait, hint| Rule::new(Fault::http_rate_limit(secs(wait)).hint(hint));
    let plain_429 =
        Fault::http_error(429).body("slow down").headers([("content-type", "text/plain")]);
    for (rule, by_reqwest_retry, by_backon) in [
        (
            Rule::new(Fault::http_error(503)).schedule([1, 2]),
            (3, RecoveryObserved),
            (3, RecoveryObserved),
        ),
        (limited(3, RetryHint::Seconds), hasty, hasty),
        (limited(30, RetryHint::Seconds), hasty, hasty),
        (limited(30, RetryHint::Date), hasty, hasty),
        (limited(30, RetryHint::Millis), hasty, hasty),
        (plain_429.into(), recovered, recovered),
        (Fault::llm_quota_exhausted().provider(Provider::OpenAi).into(), stubborn, stubborn),
        (Fault::http_error(400).into(), failed, stubborn),
        (Fault::http_error(401).into(), failed, stubborn),
        (Fault::http_error(529).into(), recovered, recovered),
        (Fault::http_error_page(504).into(), recovered, recovered),
        (Fault::http_disconnect().into(), recovered, recovered),
        (Fault::http_reset().into(), recovered, recovered),
        (Fault::http_hang().into(), recovered, recovered),
        (Fault::http_malformed_json().into(), failed, recovered),
        (Fault::http_truncated_body(1).into(), failed, recovered),
    ] {
        let experiment = || virtually().rule(rule.clone());
        assert_eq!(
            story(experiment().run(with_reqwest_retry).unwrap()),
            by_reqwest_retry,
            "reqwest-retry, {rule:?}"
        );
        assert_eq!(story(experiment().run(with_backon).unwrap()), by_backon, "backon, {rule:?}");
    }
}

#[chaos_test(fault = Fault::http_rate_limit(secs(1)), expect = Expect::recovers())]
async fn backons_first_wait_passes_a_one_second_hint_by_accident(chaos: Chaos) -> Result<Value> {
    with_backon(chaos).await
}

#[chaos_test(fault = Fault::http_error(503), clock = Clock::Virtual, expect = Expect::recovers().min_attempts(2).max_attempts(2))]
async fn backon_resends_a_multipart_form_under_a_new_boundary(chaos: Chaos) -> Result<()> {
    let client = client();
    let upload = || async {
        client
            .post(chaos.url())
            .multipart(Form::new().text("a", "b"))
            .send()
            .await?
            .error_for_status()
    };
    upload.retry(ExponentialBuilder::default()).await?;
    Ok(())
}

#[test]
fn reqwest_retry_cannot_send_a_multipart_form() {
    let report = virtually().fault(Fault::http_error(503)).run(async |chaos: Chaos| {
        let client = middleware(ExponentialBackoff::builder().build_with_max_retries(3));
        client.post(chaos.url()).multipart(Form::new().text("a", "b")).send().await.map(drop)
    });
    let report = report.unwrap();
    assert_eq!((report.calls().len(), report.reason()), (0, Reason::WorkloadFailed));
}

#[test]
fn a_time_budget_on_the_system_clock_runs_into_the_cap_and_gets_a_hint() {
    let report =
        virtually().fault(Fault::http_error(503)).schedule(1..).run(async |chaos: Chaos| {
            let client = middleware(
                ExponentialBackoff::builder().build_with_total_retry_duration(secs(600)),
            );
            client.get(chaos.url()).send().await.map(drop)
        });
    let report = report.unwrap();
    assert!(report.to_string().contains("SystemTime stay real on the virtual clock"), "{report}");
    assert_eq!(story(report), (101, Reason::TooManyAttempts));
}
