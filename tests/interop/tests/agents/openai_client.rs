//! async-openai, with its default retries.

use anyhow::{Context, Result, bail};
use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::types::chat::{CreateChatCompletionRequest, FinishReason};
use async_openai::types::responses::{CreateResponse, ResponseStreamEvent, Status};
use chaos_test::prelude::*;
use futures_util::TryStreamExt;
use serde_json::{Value, from_value};

const ANSWER: &str = "Café au lait costs 3 €.";

fn model() -> llm::Model {
    let calls = [("find", json!({ "id": 7 })), ("pay", json!({}))];
    llm::openai([Reply::text(ANSWER), Reply::tool_calls(calls).when("tools")])
}

fn client(chaos: &Chaos) -> Client<OpenAIConfig> {
    let config = OpenAIConfig::new().with_api_base(format!("{}/v1", chaos.url()));
    Client::with_config(config.with_api_key("unused"))
}

fn chat_request(prompt: &str) -> CreateChatCompletionRequest {
    let messages = json!([{ "role": "user", "content": prompt }]);
    from_value(json!({ "model": "m", "messages": messages })).unwrap()
}

fn responses_request(prompt: &str) -> CreateResponse {
    from_value(json!({ "model": "m", "input": prompt })).unwrap()
}

async fn ask(chaos: Chaos) -> Result<Option<String>, OpenAIError> {
    let mut reply = client(&chaos).chat().create(chat_request("hello")).await?;
    Ok(reply.choices.remove(0).message.content)
}

/// Reads to the end of the stream, as the crate's own examples do.
async fn ask_streaming(chaos: Chaos) -> Result<String, OpenAIError> {
    let stream = client(&chaos).chat().create_stream(chat_request("hello")).await?;
    let chunks: Vec<_> = stream.try_collect().await?;
    Ok(chunks.into_iter().flat_map(|chunk| chunk.choices).filter_map(|c| c.delta.content).collect())
}

async fn response_events(chaos: &Chaos, prompt: &str) -> Result<Vec<ResponseStreamEvent>> {
    let stream = client(chaos).responses().create_stream(responses_request(prompt)).await?;
    Ok(stream.try_collect().await?)
}

#[chaos_test(mock = model())]
async fn reads_every_chat_reply(chaos: Chaos) -> Result<()> {
    assert_eq!(ask(chaos.clone()).await?.as_deref(), Some(ANSWER));
    assert_eq!(ask_streaming(chaos.clone()).await?, ANSWER);

    let client = client(&chaos);
    let reply = client.chat().create(chat_request("tools")).await?;
    assert_eq!(reply.choices[0].finish_reason, Some(FinishReason::ToolCalls));
    assert_eq!(reply.choices[0].message.tool_calls.as_ref().map(Vec::len), Some(2));
    assert!(reply.usage.context("no usage")?.total_tokens > 0);

    let chunks: Vec<_> =
        client.chat().create_stream(chat_request("tools")).await?.try_collect().await?;
    let pieces =
        chunks.into_iter().flat_map(|chunk| chunk.choices).flat_map(|c| c.delta.tool_calls);
    let arguments: String =
        pieces.flatten().filter_map(|piece| piece.function?.arguments).collect();
    assert_eq!(arguments, r#"{"id":7}{}"#);
    Ok(())
}

#[chaos_test(mock = model())]
async fn reads_every_responses_reply(chaos: Chaos) -> Result<()> {
    for (prompt, text, items) in [("hello", Some(ANSWER), 1), ("tools", None, 2)] {
        let plain = client(&chaos).responses().create(responses_request(prompt)).await?;
        assert_eq!((plain.output_text().as_deref(), plain.output.len()), (text, items));
        let events = response_events(&chaos, prompt).await?;
        let Some(ResponseStreamEvent::ResponseCompleted(last)) = events.last() else {
            bail!("{events:?}")
        };
        assert_eq!(
            (&last.response.output, &last.response.status),
            (&plain.output, &Status::Completed)
        );
    }
    Ok(())
}

#[test]
fn reads_every_faulted_responses_stream_as_typed_events() -> Result<()> {
    for (fault, prompt, kind) in [
        (Fault::stream_error(3), "hello", "error"),
        (Fault::llm_length_cutoff(), "hello", "response.incomplete"),
        (Fault::llm_length_cutoff(), "tools", "response.incomplete"),
        (Fault::llm_refusal(), "hello", "response.refusal.done"),
    ] {
        let experiment = Experiment::new()
            .mock(model())
            .fault(fault)
            .expect(Expect::gives_up().error_contains("saw it"));
        let report = experiment.run(async move |chaos: Chaos| {
            let events: Vec<Value> = from_value(json!(response_events(&chaos, prompt).await?))?;
            anyhow::ensure!(events.iter().all(|event| event["type"] != kind), "saw it");
            Ok(())
        });
        report?.assert();
    }
    Ok(())
}

#[test]
fn our_verdicts_on_plain_requests() -> Result<()> {
    let gives_up_on = |error| Expect::gives_up().max_attempts(1).error_contains(error);
    let ignores_the_hint = || Expect::fails_with(Reason::RetryAfterIgnored);
    for (fault, expect) in [
        (Fault::http_error(503), Expect::recovers()),
        (Fault::llm_overloaded(), Expect::recovers()),
        (Fault::http_error_page(504), Expect::recovers()),
        (Fault::rate_limit_storm(2), Expect::recovers()),
        (Fault::http_rate_limit(secs(30)), Expect::recovers()),
        (Fault::http_rate_limit(secs(30)).hint(RetryHint::Date), ignores_the_hint()),
        (Fault::http_rate_limit(secs(30)).hint(RetryHint::Millis), ignores_the_hint()),
        (Fault::http_error(429).body("slow down"), gives_up_on("JSONDeserialize")),
        (Fault::llm_quota_exhausted(), gives_up_on("insufficient_quota")),
        (Fault::llm_auth_error(), gives_up_on("invalid_api_key")),
        (Fault::llm_context_overflow(), gives_up_on("context_length_exceeded")),
        (Fault::http_error(400), gives_up_on("ApiError")),
        (Fault::http_reset(), gives_up_on("Reqwest")),
        (Fault::http_truncated_body(20), gives_up_on("Reqwest")),
        (Fault::http_malformed_json(), gives_up_on("JSONDeserialize")),
    ] {
        let experiment = Experiment::new().mock(model()).clock(Clock::Virtual);
        experiment.fault(fault).expect(expect).run(ask)?.assert();
    }
    Ok(())
}

#[test]
fn our_verdicts_on_streams() -> Result<()> {
    for (fault, expect) in [
        (Fault::stream_end_early(2), Expect::fails_with(Reason::TruncatedStreamAccepted)),
        (Fault::stream_cut(2), Expect::gives_up().error_contains("StreamError")),
        (Fault::stream_error(2), Expect::gives_up().error_contains("server_error")),
        (Fault::stream_malformed_event(2), Expect::gives_up().error_contains("JSONDeserialize")),
        (Fault::stream_hang(2), Expect::fails_with(Reason::NoTimeout)),
        (Fault::stream_split(), Expect::tolerates().matches_baseline()),
        (Fault::stream_slow(secs(20), secs(2)), Expect::tolerates().matches_baseline()),
    ] {
        let experiment = Experiment::new().mock(model()).clock(Clock::Virtual);
        experiment.fault(fault).expect(expect).run(ask_streaming)?.assert();
    }
    Ok(())
}
