//! Made-up errors in each provider's own shape.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::any;
use chaos_test::wiremock::{Mock, ResponseTemplate};
use serde_json::Value;

use crate::client::{Bug, Client, PROVIDERS, experiment};
use crate::{CLOCKS, assert_finds};

type Answer = (u16, http::HeaderMap, Value);

fn answer_to(fault: Fault, request: impl Fn(&str) -> reqwest::RequestBuilder) -> Result<Answer> {
    let session = Experiment::new().fault(fault).expect(Expect::gives_up()).start()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = runtime.block_on(async {
        let response = request(&session.url()).send().await?;
        anyhow::Ok((response.status().as_u16(), response.headers().clone(), response.json().await?))
    });
    session.finish(Err::<(), _>("as planned")).assert();
    answer
}

fn answer_of(provider: Provider, fault: Fault) -> Result<Answer> {
    answer_to(fault, |url| Client::plain(provider).request(url, "hello"))
}

#[test]
fn each_error_has_its_providers_status_and_code() -> Result<()> {
    let openai = |code| ("/error/code", code);
    let anthropic = |kind| ("/error/type", kind);
    let gemini = |status| ("/error/status", status);
    for (fault, statuses, codes) in [
        (
            Fault::llm_overloaded(),
            [503, 529, 503],
            ["server_is_overloaded", "overloaded_error", "UNAVAILABLE"],
        ),
        (
            Fault::llm_quota_exhausted(),
            [429; 3],
            ["insufficient_quota", "rate_limit_error", "RESOURCE_EXHAUSTED"],
        ),
        (
            Fault::llm_auth_error(),
            [401; 3],
            ["invalid_api_key", "authentication_error", "UNAUTHENTICATED"],
        ),
        (
            Fault::llm_context_overflow(),
            [400; 3],
            ["context_length_exceeded", "invalid_request_error", "INVALID_ARGUMENT"],
        ),
        (
            Fault::http_error(401),
            [401; 3],
            ["invalid_api_key", "authentication_error", "UNAUTHENTICATED"],
        ),
        (
            Fault::rate_limit_storm(1),
            [429; 3],
            ["rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"],
        ),
    ] {
        let fields = [openai(codes[0]), openai(codes[0]), anthropic(codes[1]), gemini(codes[2])];
        let statuses = [statuses[0], statuses[0], statuses[1], statuses[2]];
        for ((provider, expected), (pointer, code)) in
            PROVIDERS.into_iter().zip(statuses).zip(fields)
        {
            let (status, headers, body) = answer_of(provider, fault.clone())?;
            assert_eq!((status, body.pointer(pointer)), (expected, Some(&json!(code))), "{body}");
            assert!(
                headers.contains_key("x-agent-chaos-fault") && !headers.contains_key("retry-after")
            );
        }
    }
    Ok(())
}

#[test]
fn a_rate_limit_gives_its_hint_where_the_provider_does() -> Result<()> {
    let limit = || Fault::http_rate_limit(secs(30));
    let (_, headers, _) = answer_of(Provider::OpenAi, limit())?;
    assert_eq!([&headers["retry-after"], &headers["x-ratelimit-reset-requests"]], ["30", "30s"]);
    let (_, headers, _) = answer_of(Provider::Anthropic, limit())?;
    assert_eq!(
        [&headers["retry-after"], &headers["anthropic-ratelimit-requests-remaining"]],
        ["30", "0"]
    );
    let (_, headers, body) = answer_of(Provider::Gemini, limit())?;
    assert_eq!(
        (headers.get("retry-after"), &body["error"]["details"][1]["retryDelay"]),
        (None, &json!("30s"))
    );
    let (_, headers, _) = answer_of(Provider::Gemini, limit().hint(RetryHint::Millis))?;
    assert_eq!(headers["retry-after-ms"], "30000");
    Ok(())
}

#[test]
fn a_path_that_names_no_provider_needs_to_be_told() -> Result<()> {
    let gateway = |url: &str| reqwest::Client::new().post(format!("{url}/gateway"));
    let (status, _, body) =
        answer_to(Fault::llm_overloaded().provider(Provider::Anthropic), gateway)?;
    assert_eq!((status, &body["type"]), (529, &json!("error")));

    for fault in [Fault::llm_overloaded(), Fault::llm_refusal()] {
        let workload = async move |chaos: Chaos| gateway(&chaos.url()).send().await?.text().await;
        assert_finds(
            Experiment::new().fault(fault).run(workload)?,
            Reason::FaultNotApplicable,
            "`provider`",
        );
    }
    Ok(())
}

#[test]
fn a_hint_in_a_body_of_the_users_own_is_enforced() -> Result<()> {
    let report = |wait| {
        let fault = Fault::http_error(429).body(json!({ "retry_after": 2.5 }));
        Experiment::new().fault(fault).clock(Clock::Virtual).run(async move |chaos: Chaos| {
            reqwest::get(chaos.url()).await?;
            tokio::time::sleep(wait).await;
            reqwest::get(chaos.url()).await.map(drop)
        })
    };
    assert_eq!(report(secs(2))?.reason(), Reason::RetryAfterIgnored);
    report(millis(2500))?.assert();
    Ok(())
}

#[test]
fn only_a_smaller_prompt_recovers_from_an_overflow() -> Result<()> {
    for (provider, clock) in PROVIDERS.into_iter().zip(CLOCKS.into_iter().cycle()) {
        let then = |second: &'static str| {
            let experiment = experiment(provider).clock(clock).fault(Fault::llm_context_overflow());
            experiment.run(async move |chaos: Chaos| {
                let client = Client::plain(provider);
                assert!(client.ask(&chaos.url(), "a long story").await.is_err());
                client.ask(&chaos.url(), second).await
            })
        };
        assert_eq!(then("short")?.verdict(), Verdict::Recovered);
        assert_eq!(then("a long story")?.reason(), Reason::RetriedPermanentError);
        assert_eq!(then("an even longer story")?.reason(), Reason::RecoveryNotObserved);
    }
    Ok(())
}

#[test]
fn a_hint_in_the_upstreams_own_error_body_is_enforced() -> Result<()> {
    let report = |client: Client| {
        let kind = "type.googleapis.com/google.rpc.RetryInfo";
        let body = json!({ "error": { "details": [{}, { "@type": kind, "retryDelay": "7.5s" }] } });
        let throttled =
            Mock::given(any()).respond_with(ResponseTemplate::new(429).set_body_json(body));
        let experiment =
            experiment(Provider::Gemini).mock(throttled.up_to_n_times(1).with_priority(1));
        experiment.fault(Fault::llm_overloaded()).clock(Clock::Virtual).run(client.greet())
    };
    let client = Client::plain(Provider::Gemini);
    assert_eq!(report(client.with(Bug::MissesBodyHint))?.reason(), Reason::RetryAfterIgnored);
    report(client)?.assert();
    Ok(())
}

#[test]
fn an_invalid_key_is_a_400_only_for_gemini() -> Result<()> {
    for provider in PROVIDERS {
        let (status, _, body) = answer_of(provider, Fault::llm_auth_error().invalid_key())?;
        if provider == Provider::Gemini {
            assert_eq!((status, &body["error"]["status"]), (400, &json!("INVALID_ARGUMENT")));
            assert_eq!(body["error"]["details"][0]["reason"], "API_KEY_INVALID");
        } else {
            assert_eq!((status, body), (401, answer_of(provider, Fault::llm_auth_error())?.2));
        }
    }
    let fault = Fault::llm_auth_error().invalid_key();
    let retried = experiment(Provider::Gemini).fault(fault).run(async |chaos: Chaos| {
        let client = Client::plain(Provider::Gemini);
        assert!(client.ask(&chaos.url(), "hi").await.is_err());
        client.ask(&chaos.url(), "hi").await
    })?;
    assert_eq!(retried.reason(), Reason::RetriedPermanentError);
    Ok(())
}
