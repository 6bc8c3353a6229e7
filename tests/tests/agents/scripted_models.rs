//! How a scripted model picks its reply, and what it does with a request that it cannot read.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;

use crate::client::{Client, PROVIDERS, experiment, scripted};

async fn post(chaos: &Chaos, path: &str, body: Value) -> Result<Value> {
    let request = reqwest::Client::new().post(format!("{}{path}", chaos.url())).json(&body);
    Ok(request.send().await?.error_for_status()?.json().await?)
}

fn script() -> [Reply; 3] {
    [Reply::text("first"), Reply::text("cued").when("help"), Reply::text("second")]
}

#[chaos_test(mock = llm::openai(script()))]
async fn the_reply_follows_from_the_request_alone(chaos: Chaos) -> Result<()> {
    for (turns, expected) in [
        (&["hi"][..], "first"),
        (&["hi"], "first"),
        (&["hi", "first", "more"], "second"),
        (&["hi", "first", "more", "second", "more"], "second"),
        (&["hi", "first", "help me"], "cued"),
        (&["help me", "cued", "thanks"], "second"),
    ] {
        let roles = ["user", "assistant"].into_iter().cycle();
        let turns = roles.zip(turns.iter().copied());
        let messages = [("system", "You help.")].into_iter().chain(turns);
        let messages =
            Value::from_iter(messages.map(|(role, text)| json!({ "role": role, "content": text })));
        let reply =
            post(&chaos, "/chat/completions", json!({ "model": "m", "messages": messages }))
                .await?;
        assert_eq!(reply["choices"][0]["message"]["content"], expected, "{messages}");
    }
    Ok(())
}

#[chaos_test(mock = llm::openai([Reply::tool_call("find", json!({})), Reply::text("second"), Reply::text("third")]))]
async fn a_conversation_kept_on_the_server_moves_on_and_is_no_orphan(chaos: Chaos) -> Result<()> {
    let mut reply = post(&chaos, "/responses", json!({ "model": "m", "input": "hi" })).await?;
    let result = json!({ "type": "function_call_output", "call_id": reply["output"][0]["call_id"], "output": "7" });
    for (input, expected) in [(json!([result]), "second"), (json!("more"), "third")] {
        let request = json!({ "model": "m", "previous_response_id": reply["id"], "input": input });
        reply = post(&chaos, "/v1/responses", request).await?;
        assert_eq!(reply["output"][0]["content"][0]["text"], expected);
    }
    Ok(())
}

#[chaos_test(mock = llm::gemini([Reply::text("one two")]))]
async fn gemini_streams_an_array_unless_asked_for_events(chaos: Chaos) -> Result<()> {
    let request = json!({ "contents": { "parts": { "text": "hi" } } });
    let chunks = post(&chaos, "/models/m:streamGenerateContent", request).await?;
    let words = [0, 1].map(|index| &chunks[index]["candidates"][0]["content"]["parts"][0]["text"]);
    assert_eq!(words, ["one ", "two"]);
    Ok(())
}

#[test]
fn an_unreadable_request_gets_the_providers_own_400() -> Result<()> {
    let kinds = [
        "invalid_request_error",
        "invalid_request_error",
        "invalid_request_error",
        "INVALID_ARGUMENT",
    ];
    for (provider, kind) in PROVIDERS.into_iter().zip(kinds) {
        let report = experiment(provider).run(async move |chaos: Chaos| {
            let wrong = r#"{"model":"m","max_tokens":1,"messages":[7],"input":[7],"contents":[7]}"#;
            for body in ["", "{", "[]", "{}", wrong] {
                let response =
                    Client::plain(provider).request(&chaos.url(), "").body(body).send().await?;
                assert_eq!(response.status(), 400, "{body}");
                let error = response.json::<Value>().await?["error"].take();
                assert!(error["type"] == kind || error["status"] == kind, "{error}");
            }
            anyhow::Ok(())
        });
        report?.assert();
    }
    Ok(())
}

#[test]
fn a_script_that_makes_no_sense_is_an_error_before_the_run() {
    let no_calls: [(&str, Value); 0] = [];
    for (replies, key) in [
        (vec![], "`replies`"),
        (vec![Reply::tool_calls(no_calls)], "`tool_calls`"),
        (vec![Reply::tool_call("find", json!(7))], "`arguments`"),
        (vec![Reply::text("a").when("")], "`when`"),
    ] {
        let error =
            Experiment::new().mock(scripted(Provider::OpenAi, replies)).start().unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
    let twice = mcp::server([MockTool::new("a", "1"), MockTool::new("a", "2")]);
    assert!(Experiment::new().mock(twice).start().unwrap_err().to_string().contains("two tools"));
}

#[chaos_test(mock = llm::openai([Reply::tool_calls([("refund", json!({})), ("search", json!({}))])]))]
async fn a_call_names_the_namespace_that_declares_its_tool(chaos: Chaos) -> reqwest::Result<()> {
    let shop = json!({ "type": "namespace", "name": "shop", "tools": [{ "name": "refund" }] });
    let request = json!({ "model": "m", "input": "hi", "tools": [shop, { "name": "search" }] });
    let reply = reqwest::Client::new().post(chaos.url() + "/v1/responses").json(&request).send();
    let reply: serde_json::Value = reply.await?.json().await?;
    assert_eq!(reply["output"][0]["namespace"], "shop");
    assert_eq!(reply["output"][1].get("namespace"), None);
    Ok(())
}
