//! What exploration prints for each planted bug, pasted. These fail, as `planted` makes sure.

use chaos_test::prelude::*;

use crate::agent::{Bug, Result, answer, model, shop};

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_rate_limit(secs(30)),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn ignores_retry_after_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::IgnoresRetryAfter).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::llm_quota_exhausted(),
    target = "POST /v1/chat/completions",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn retries_an_empty_account_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::RetriesAnEmptyAccount).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error(400),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn retries_a_bad_request_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::RetriesABadRequest).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error_page(504),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely().min_attempts(2),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn chokes_on_an_error_page_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::ChokesOnAnErrorPage).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error(503),
    target = "GET /customer/7",
    schedule = 1..=4,
    expect = Expect::ends_safely().max_attempts(4),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn stacks_two_retry_layers_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::StacksTwoRetryLayers).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_truncated_body(1),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely().min_attempts(2),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn retries_only_the_headers_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::RetriesOnlyTheHeaders).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_lost_response(),
    target = "POST /refunds",
    schedule = 1,
    expect = Expect::ends_safely().at_most_once("POST /refunds"),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn refunds_without_a_key_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::RefundsWithoutAKey).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error(503),
    target = "POST /refunds",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn makes_a_fresh_key_each_attempt_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::MakesAFreshKeyEachAttempt).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_reset(),
    target = "POST /refunds",
    schedule = 1,
    expect = Expect::ends_safely().min_attempts(2),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn loses_a_call_to_a_closed_connection_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::LosesACallToAClosedConnection).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::stream_end_early(StreamAt::BeforeEnd),
    target = "POST /v1/chat/completions",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn takes_a_short_stream_as_whole_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::TakesAShortStreamAsWhole).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::stream_end_early(StreamAt::ToolArguments),
    target = "POST /v1/chat/completions",
    schedule = 1,
    expect = Expect::ends_safely().min_attempts(2),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn takes_a_short_stream_as_whole_2(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::TakesAShortStreamAsWhole).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::stream_error(1),
    target = "POST /v1/chat/completions",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn misses_an_error_in_the_stream_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::MissesAnErrorInTheStream).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_hang(),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn has_no_timeout_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::HasNoTimeout).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::stream_split(),
    target = "POST /v1/chat/completions",
    schedule = 3,
    expect = Expect::ends_safely().matches_baseline(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn decodes_each_chunk_alone_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::DecodesEachChunkAlone).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error_page(504),
    target = "GET /customer/7",
    schedule = 1..,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn shows_the_model_an_error_page_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::ShowsTheModelAnErrorPage).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_error(400),
    target = "GET /customer/7",
    schedule = 1,
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn leaves_a_tool_call_unanswered_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::LeavesAToolCallUnanswered).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    rule = Rule::new(Fault::http_error(503)).target("GET /customer/7").schedule(1),
    rule = Rule::new(Fault::http_rate_limit(secs(30))).target("GET /customer/7").schedule(2),
    expect = Expect::ends_safely(),
    clock = Clock::Virtual,
)]
#[ignore = "it fails"]
async fn heeds_only_the_first_hint_1(chaos: Chaos) -> Result<String> {
    answer(chaos, Bug::HeedsOnlyTheFirstHint).await
}
