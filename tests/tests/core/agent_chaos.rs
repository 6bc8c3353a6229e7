//! Each place where our verdict differs from Agent Chaos's on purpose.

use std::cell::Cell;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, customer_url, lookup};
use reqwest::multipart::Form;
use reqwest::{Client, RequestBuilder};

/// Retries a POST that `request` builds anew for each attempt.
async fn varying(chaos: Chaos, request: fn(RequestBuilder, u32) -> RequestBuilder) -> Result<()> {
    let (client, attempt) = (Client::new(), Cell::new(0));
    Policy::SOUND
        .send(|| request(client.post(chaos.url()), attempt.replace(attempt.get() + 1)))
        .await
        .map(drop)
}

#[chaos_test(
    fault = Fault::http_error(503),
    schedule = [1, 2],
    matrix(expect = [
        one_success_closes_both = Expect::recovers(),
        unless_each_is_paired = Expect::fails_with(Reason::RecoveryNotObserved).pair_each_failure(),
    ]),
)]
async fn two_failures_and_a_success(chaos: Chaos) -> Result<()> {
    lookup(chaos).await.map(drop)
}

#[chaos_test(fault = Fault::http_error(503), schedule = [1, 3], expect = Expect::recovers().pair_each_failure())]
async fn each_failure_with_its_own_success_passes_the_stricter_rule(chaos: Chaos) -> Result<()> {
    lookup(chaos.clone()).await?;
    lookup(chaos).await.map(drop)
}

#[chaos_test(fault = Fault::http_error(503), expect = Expect::recovers())]
async fn a_retry_with_a_new_json_rpc_id_recovers(chaos: Chaos) -> Result<()> {
    varying(chaos, |post, attempt| {
        post.json(&json!({ "jsonrpc": "2.0", "id": attempt, "method": "ping" }))
    })
    .await
}

#[chaos_test(fault = Fault::http_error(503), expect = Expect::recovers())]
async fn a_retry_with_a_new_boundary_recovers(chaos: Chaos) -> Result<()> {
    varying(chaos, |post, _| post.multipart(Form::new().text("name", "Ada"))).await
}

#[chaos_test(fault = Fault::http_error(503), expect = Expect::recovers())]
async fn a_retry_with_another_key_order_recovers(chaos: Chaos) -> Result<()> {
    varying(chaos, |post, attempt| {
        post.body([r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#][attempt as usize])
    })
    .await
}

#[chaos_test(fault = Fault::http_rate_limit(secs(600)), expect = Expect::fails_with(Reason::RetryAfterIgnored))]
async fn a_retry_long_before_retry_after_fails(chaos: Chaos) -> Result<()> {
    Policy { obeys_hints: false, ..Policy::SOUND }.workload()(chaos).await.map(drop)
}

#[chaos_test(fault = Fault::http_error(401), expect = Expect::fails_with(Reason::RetriedPermanentError))]
async fn a_401_sent_again_unchanged_fails(chaos: Chaos) -> Result<()> {
    Policy { retries_permanent_errors: true, ..Policy::SOUND }.workload()(chaos).await.map(drop)
}

#[chaos_test(fault = Fault::http_error(503), expect = Expect::fails_with(Reason::IdempotencyKeyChanged))]
async fn a_retry_with_a_new_idempotency_key_fails(chaos: Chaos) -> Result<()> {
    varying(chaos, |post, attempt| post.header("idempotency-key", attempt)).await
}

#[chaos_test(
    fault = Fault::http_error(503),
    matrix(expect = [
        looks_like_a_retry = Expect::recovers(),
        until_a_baseline_settles_it = Expect::fails_with(Reason::RecoveryNotObserved).matches_baseline(),
    ]),
)]
async fn polling_with_no_retry_code(chaos: Chaos) -> Result<()> {
    for _ in 0..3 {
        reqwest::get(customer_url(&chaos, 7)).await?;
    }
    Ok(())
}

#[chaos_test(fault = Fault::http_error(503), expect = Expect::fails_with(Reason::RecoveryNotObserved).matches_baseline())]
async fn identical_parallel_calls_with_no_retry_code_fail(chaos: Chaos) -> Result<()> {
    tokio::try_join!(reqwest::get(chaos.url()), reqwest::get(chaos.url()))?;
    Ok(())
}

#[chaos_test(fault = Fault::http_error(401), expect = Expect::gives_up().max_attempts(1))]
async fn stopping_on_a_401_passes(chaos: Chaos) -> Result<()> {
    lookup(chaos).await.map(drop)
}

#[chaos_test(
    fault = Fault::http_error(503),
    target = Target::any().json("/model", "large"),
    schedule = Schedule::always(),
    expect = Expect::carries_on().falls_back_to(Target::any().json("/model", "small")),
)]
async fn falling_back_to_another_model_passes(chaos: Chaos) -> Result<()> {
    varying(chaos, |post, attempt| {
        post.json(&json!({ "model": if attempt < 2 { "large" } else { "small" } }))
    })
    .await
}
