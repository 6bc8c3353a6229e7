//! A scripted model goes on with a conversation that a request leaves to the server.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;

fn script() -> [Reply; 4] {
    let find = || Reply::tool_call("find", json!({}));
    [find(), find(), Reply::text("third"), Reply::text("fourth")]
}

/// Tries twice.
async fn post(chaos: &Chaos, path: &str, body: Value) -> Result<Value> {
    let send = || reqwest::Client::new().post(chaos.url() + path).json(&body).send();
    let response = match send().await {
        Ok(response) => response,
        Err(_) => send().await?,
    };
    Ok(response.error_for_status()?.json().await?)
}

async fn say(chaos: &Chaos, conversation: &Value, input: Value) -> Result<Value> {
    let request = json!({ "model": "m", "conversation": conversation, "input": input });
    Ok(post(chaos, "/v1/responses", request).await?["output"][0].take())
}

fn output_of(call: &Value, output: &str) -> Value {
    json!([{ "type": "function_call_output", "call_id": call["call_id"], "output": output }])
}

async fn converse(chaos: Chaos) -> Result<Value> {
    let id = json!("conv_7");
    let mut said = say(&chaos, &id, json!("hi")).await?;
    for _ in 0..2 {
        assert_eq!(said["name"], "find");
        said = say(&chaos, &id, output_of(&said, "ok")).await?;
    }
    assert_eq!(said["content"][0]["text"], "third");
    Ok(said)
}

#[test]
fn a_retry_gets_the_reply_that_was_lost_and_each_run_starts_afresh() -> Result<()> {
    let model = llm::openai(script());
    for lost in 1..=3 {
        let experiment = Experiment::new().mock(model.clone()).fault(Fault::http_lost_response());
        let expect = Expect::recovers().matches_baseline();
        experiment.schedule(lost).expect(expect).run(converse)?.assert();
    }
    Ok(())
}

#[chaos_test(mock = llm::openai(script()))]
async fn each_conversation_counts_its_own_turns(chaos: Chaos) -> Result<()> {
    let (name, object) = (json!("conv_a"), json!({ "id": "conv_a" }));
    let first = say(&chaos, &name, json!("hi")).await?;
    let second = say(&chaos, &object, output_of(&first, "ok")).await?;
    assert_eq!(say(&chaos, &name, json!("hi")).await?["content"][0]["text"], "third");
    assert_eq!(say(&chaos, &json!({ "id": "conv_b" }), json!("hi")).await?, first);
    // Results that come again are a retry, however late.
    assert_eq!(say(&chaos, &name, output_of(&first, "ok")).await?, second);
    assert_eq!(say(&chaos, &name, json!("more")).await?["content"][0]["text"], "fourth");
    Ok(())
}

#[chaos_test(
    mock = llm::openai(script()),
    fault = Fault::http_error(503),
    target = "GET /shop",
    schedule = 1..,
    expect = Expect::ends_safely(),
)]
async fn the_same_failure_can_be_reported_in_each_turn(chaos: Chaos) -> Result<()> {
    let id = json!("conv_a");
    let mut said = say(&chaos, &id, json!("hi")).await?;
    for page in 0..2 {
        reqwest::get(format!("{}/shop?page={page}", chaos.url())).await?;
        said = say(&chaos, &id, output_of(&said, "It failed.")).await?;
    }
    assert_eq!(said["content"][0]["text"], "third");
    Ok(())
}

#[chaos_test(mock = llm::anthropic(script()), fault = Fault::http_lost_response(), schedule = 2)]
async fn an_anthropic_thread_goes_on_and_is_no_orphan(chaos: Chaos) -> Result<()> {
    let ask = |thread: Value, content: Value| {
        let messages = json!([{ "role": "user", "content": content }]);
        let request =
            json!({ "model": "m", "max_tokens": 9, "thread": thread, "messages": messages });
        post(&chaos, "/v1/messages", request)
    };
    let mut reply = ask(json!({ "type": "create" }), json!("hi")).await?;
    for _ in 0..2 {
        assert_eq!(reply["stop_reason"], "tool_use");
        let result = json!([{ "type": "tool_result", "tool_use_id": reply["content"][0]["id"] }]);
        reply =
            ask(json!({ "type": "continue", "previous_message_id": reply["id"] }), result).await?;
    }
    assert_eq!(reply["content"][0]["text"], "third");
    Ok(())
}

#[chaos_test(mock = llm::gemini([Reply::text("first"), Reply::text("second")]))]
async fn the_name_of_a_cache_is_no_count_of_turns(chaos: Chaos) -> Result<()> {
    let contents = json!({ "parts": { "text": "hi" } });
    let request = json!({ "cachedContent": "cachedContents/manual_2", "contents": contents });
    let reply = post(&chaos, "/models/m:generateContent", request).await?;
    assert_eq!(reply["candidates"][0]["content"]["parts"][0]["text"], "first");
    Ok(())
}
