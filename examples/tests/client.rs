//! The retry code alone, through the shop's client.

use chaos_test::prelude::*;
use support_agent::{Client, Customer, Error};

async fn lookup(chaos: Chaos) -> Result<Customer, Error> {
    Client::new(chaos.url()).customer(7).await
}

#[chaos_test(
    matrix(fault = [
        unavailable = Fault::http_error(503),
        throttled = Fault::http_rate_limit(secs(30)),
        throttled_until = Fault::http_rate_limit(secs(30)).hint(RetryHint::Date),
        reset = Fault::http_reset(),
        silent = Fault::http_hang(),
        half_a_body = Fault::http_truncated_body(1),
        error_page = Fault::http_error_page(504),
    ]),
    schedule = [1, 2],
    expect = Expect::recovers().max_attempts(3),
    clock = Clock::Virtual,
)]
async fn recovers(chaos: Chaos) -> Result<Customer, Error> {
    lookup(chaos).await
}

#[chaos_test(fault = Fault::http_error(400), expect = Expect::gives_up().error_contains("400"))]
async fn does_not_repeat_a_bad_request(chaos: Chaos) -> Result<Customer, Error> {
    lookup(chaos).await
}

#[test]
fn a_fourth_429_in_a_row_is_too_many() -> Result<(), chaos_test::Error> {
    let storm = |n| Experiment::new().fault(Fault::rate_limit_storm(n)).clock(Clock::Virtual);
    assert_eq!(chaos_test::breaking_point(1..=20, storm, lookup)?.severity, Some(4));
    Ok(())
}
