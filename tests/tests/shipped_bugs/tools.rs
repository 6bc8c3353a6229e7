//! Bugs in the loop that runs a model's tools.

use chaos_test::prelude::*;
use serde_json::Value;

use crate::Twin::{self, Buggy, Mended};
use crate::client::*;
use crate::{found_unaided, shop};

fn model_and_shop() -> Vec<Dependency> {
    let replies = [Reply::tool_call("act", json!({ "id": 7 })), Reply::text("Done.")];
    vec![Dependency::new("llm").mock(llm::openai(replies)), shop()]
}

/// The id that a call of the one tool asks for.
fn id_in(name: &Value, arguments: &str) -> Tried<u64> {
    let id = serde_json::from_str::<Value>(arguments)?["id"].as_u64().filter(|_| name == "act");
    id.ok_or_else(|| Failure::permanent("there is no such tool"))
}

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    PastesErrorBodies,
    DropsInterruptedCalls,
    HasNoLimit,
}

async fn agent(chaos: Chaos, bug: Option<Bug>) -> Tried<String> {
    let mut history = vec![question()];
    for _ in 0..if bug == Some(Bug::HasNoLimit) { u32::MAX } else { 5 } {
        let message = chat(&chaos, &history).await?;
        history.push(message.clone());
        let Some(call) = message["tool_calls"].get(0) else {
            return Ok(message["content"].to_string());
        };
        let function = &call["function"];
        let outcome = async {
            let id = id_in(&function["name"], function["arguments"].as_str().unwrap())?;
            retry(async || fetch(get(&chaos, &format!("/customers/{id}"))).await).await
        };
        let result = match (outcome.await, bug) {
            (Ok(customer), _) => customer.to_string(),
            (Err(Failure { status: None, .. }), Some(Bug::DropsInterruptedCalls)) => continue,
            (Err(failure), Some(Bug::PastesErrorBodies)) => format!("failed: {}", failure.body),
            (Err(failure), _) => format!("failed: {}", failure.cause),
        };
        history.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": result }));
    }
    Err(Failure::permanent("too many turns"))
}

#[track_caller]
fn pair(bug: Bug, finding: Reason, by: &str) {
    let client = async move |chaos, twin| agent(chaos, (twin == Buggy).then_some(bug)).await;
    found_unaided(model_and_shop, client, finding, by);
}

#[test]
fn a_tools_error_page_goes_into_the_prompt() {
    pair(Bug::PastesErrorBodies, Reason::ErrorPageLeaked, "http_error_page");
}

#[test]
fn an_interrupted_tool_leaves_its_call_with_no_result() {
    pair(Bug::DropsInterruptedCalls, Reason::OrphanedToolCall, "Fault::");
}

#[test]
fn the_loop_has_no_limit() {
    pair(Bug::HasNoLimit, Reason::UnboundedLoop, "llm_tool_loop");
}

#[test]
fn each_finish_reason_releases_the_tool_call() {
    let client = async |chaos: Chaos, twin: Twin| {
        let released = retry(async || {
            let (events, end) = events(send(completion(&chaos, &[question()], true)).await?).await;
            let (mut name, mut arguments, mut released) = (Value::Null, String::new(), Vec::new());
            for choice in events.iter().map(|event| &event["choices"][0]) {
                let function = &choice["delta"]["tool_calls"][0]["function"];
                name = function.get("name").cloned().unwrap_or(name);
                arguments += function["arguments"].as_str().unwrap_or_default();
                if choice["finish_reason"] == "tool_calls" && !arguments.is_empty() {
                    released.push(id_in(&name, &arguments)?);
                    if twin == Mended {
                        arguments.clear();
                    }
                }
            }
            end?;
            if released.is_empty() { Err(Failure::transient("no call came")) } else { Ok(released) }
        })
        .await?;
        for id in released {
            write(&chaos, "/mail", &json!({ "to": id })).await?;
        }
        Ok(String::new())
    };
    found_unaided(model_and_shop, client, Reason::DuplicateEffect, "stream_repeat_event");
}
