//! Bugs in what a client makes of a model's reply.

use chaos_test::prelude::*;
use chaos_test_e2e::virtually;
use serde_json::Value;

use crate::Twin::{self, Buggy, Mended};
use crate::client::*;
use crate::{found_by_hand, found_unaided};

const ANSWER: &str = "Your mug ships today.";

fn openai() -> Vec<Dependency> {
    vec![Dependency::new("llm").mock(llm::openai([Reply::text(ANSWER)]))]
}

#[derive(Clone, Copy, PartialEq)]
enum Guard {
    HasAChoice,
    HasText,
    IsWhole,
}

/// The buggy twin lacks that guard.
async fn ask(chaos: Chaos, twin: Twin, guard: Guard) -> Tried<String> {
    let require = |this, holds: bool| match holds || twin == Buggy && this == guard {
        true => Ok(()),
        false => Err(Failure::transient("the reply is of no use")),
    };
    retry(async || {
        let reply = fetch(completion(&chaos, &[question()], false)).await?;
        let choices = reply["choices"].as_array().ok_or(Failure::transient("no completion"))?;
        require(Guard::HasAChoice, !choices.is_empty())?;
        let text = choices[0]["message"]["content"].as_str().unwrap_or_default();
        require(Guard::HasText, !text.is_empty())?;
        require(Guard::IsWhole, choices[0]["finish_reason"] != "length")?;
        Ok(text.to_owned())
    })
    .await
}

#[test]
fn a_reply_with_no_choice_is_indexed() {
    let client = async |chaos, twin| ask(chaos, twin, Guard::HasAChoice).await;
    found_unaided(openai, client, Reason::WorkloadPanicked, "llm_no_choices");
}

#[test]
fn an_empty_reply_is_the_answer() {
    let client = async |chaos, twin| ask(chaos, twin, Guard::HasText).await;
    found_unaided(openai, client, Reason::RecoveryNotObserved, "llm_empty_reply");
}

#[test]
fn a_reply_that_hit_the_token_limit_is_taken_as_whole() {
    let client = async |chaos, twin| ask(chaos, twin, Guard::IsWhole).await;
    found_unaided(openai, client, Reason::CutOffReplyAccepted, "llm_length_cutoff");
}

#[test]
fn the_backup_model_is_not_tried_after_an_overload() {
    let anthropic = || vec![Dependency::new("llm").mock(llm::anthropic([Reply::text(ANSWER)]))];
    let client = async |chaos: Chaos, twin: Twin| {
        let ask = async |model: &str| {
            let body = json!({ "model": model, "max_tokens": 99, "messages": [question()] });
            retry(async || {
                let reply = fetch(post(&chaos, "llm", "/v1/messages", &body)).await?;
                let is_whole = |it: &&str| !it.is_empty() && reply["stop_reason"] == "end_turn";
                let text = reply["content"][0]["text"].as_str().filter(is_whole);
                Ok(text.ok_or(Failure::transient("the reply is of no use"))?.to_owned())
            })
            .await
        };
        match ask("main").await {
            Err(failure) if twin == Buggy && failure.status == Some(529) => Err(failure),
            Err(failure) if !failure.is_permanent => ask("backup").await,
            outcome => outcome,
        }
    };
    found_unaided(anthropic, client, Reason::WorkloadFailed, "llm_overloaded");
}

/// The blocks of one of Anthropic's streams, as far as it went.
fn blocks_in(events: &[Value]) -> Vec<Value> {
    let mut blocks = Vec::new();
    for event in events {
        blocks.extend(event.get("content_block").cloned());
        for field in ["thinking", "signature", "text"] {
            if let (Some(block), Some(more)) = (blocks.last_mut(), event["delta"][field].as_str()) {
                block[field] = json!(block[field].as_str().unwrap_or_default().to_owned() + more);
            }
        }
    }
    blocks
}

#[test]
fn thinking_that_was_cut_before_its_signature_is_sent_back() {
    let experiment = || {
        let model = llm::anthropic([Reply::text(ANSWER).thinking("I should look that up.")]);
        virtually().dependency(Dependency::new("llm").mock(model)).fault(Fault::stream_cut(4))
    };
    let client = async |chaos: Chaos, twin: Twin| {
        let mut history = vec![question()];
        retry(async || {
            let body =
                json!({ "model": "m", "max_tokens": 99, "messages": history, "stream": true });
            let (events, end) =
                events(send(post(&chaos, "llm", "/v1/messages", &body)).await?).await;
            let mut blocks = blocks_in(&events);
            if twin == Mended {
                let is_signed =
                    |it: &Value| it["signature"].as_str().is_some_and(|it| !it.is_empty());
                blocks.retain(|block| block["type"] != "thinking" || is_signed(block));
            }
            if end.is_err() && !blocks.is_empty() {
                history.push(json!({ "role": "assistant", "content": blocks }));
                history.push(json!({ "role": "user", "content": "Go on." }));
            }
            end.map(|()| json!(blocks).to_string())
        })
        .await
    };
    let report = found_by_hand(experiment, client, Reason::WorkloadFailed);
    assert!(report.contains("signature"), "{report}");
}
