//! Side calls, turns that a client makes up, and replies that are never served.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;

use crate::assert_finds;
use crate::client::{Client, PROVIDERS, scripted};

/// The model's whole answer. The user and the model take turns in `texts`.
async fn ask(
    url: &str,
    provider: Provider,
    [model, system]: [&str; 2],
    texts: &[&str],
) -> Result<String> {
    let turns = |roles: [&'static str; 2]| roles.into_iter().cycle().zip(texts);
    let messages =
        turns(["user", "assistant"]).map(|(role, it)| json!({ "role": role, "content": it }));
    let mut messages = Vec::from_iter(messages);
    let (path, body) = match provider {
        Provider::OpenAi => {
            messages.insert(0, json!({ "role": "system", "content": system }));
            ("/chat/completions".to_owned(), json!({ "model": model, "messages": messages }))
        }
        Provider::OpenAiResponses => (
            "/responses".to_owned(),
            json!({ "model": model, "instructions": system, "input": messages }),
        ),
        Provider::Anthropic => {
            let system = json!([{ "type": "text", "text": system }]);
            let body =
                json!({ "model": model, "max_tokens": 9, "system": system, "messages": messages });
            ("/messages".to_owned(), body)
        }
        _ => {
            let content = |(role, it)| json!({ "role": role, "parts": [{ "text": it }] });
            let contents = Value::from_iter(turns(["user", "model"]).map(content));
            let system = json!({ "parts": [{ "text": system }] });
            let body = json!({ "systemInstruction": system, "contents": contents });
            (format!("/models/{model}:generateContent"), body)
        }
    };
    Ok(post(url, &path, body).await?.to_string())
}

async fn post(url: &str, path: &str, body: Value) -> Result<Value> {
    let request = reqwest::Client::new().post(format!("{url}{path}")).json(&body);
    Ok(request.send().await?.error_for_status()?.json().await?)
}

#[test]
fn a_side_call_gets_a_script_of_its_own() -> Result<()> {
    let script = [
        Reply::text("main-1"),
        Reply::text("cued").when("refund"),
        Reply::text("title").when_system("a title").when_model("*-mini"),
        Reply::text("helper-1").when_system("text"),
        Reply::text("helper-2").when_system("text"),
        Reply::text("helper-cued").when_system("text").when("stop"),
        Reply::text("small-cued").when_model("small").when("stop"),
    ];
    for provider in PROVIDERS {
        let experiment = Experiment::new().mock(scripted(provider, script.clone()));
        let report = experiment.run(async move |chaos: Chaos| {
            for (to, texts, expected) in [
                (["m", "Help."], &["hi"][..], "main-1"),
                (["m-mini", "Write a title."], &["a refund"], "title"),
                (["m", "Write a title."], &["a refund"], "cued"),
                (["m-mini", "Help."], &["a title"], "main-1"),
                (["m", "Find text."], &["hi"], "helper-1"),
                (["m", "Find text."], &["hi", "helper-1", "more"], "helper-2"),
                (["m", "Find text."], &["stop"], "helper-cued"),
                (["small", "Help."], &["stop"], "small-cued"),
                (["small", "Help."], &["hi"], "main-1"),
            ] {
                let answer = ask(&chaos.url(), provider, to, texts).await?;
                assert!(answer.contains(&format!("{expected:?}")), "{to:?} {texts:?}: {answer}");
            }
            anyhow::Ok(())
        });
        report?.assert();
    }
    Ok(())
}

#[test]
fn with_count_own_turns_a_made_up_turn_skips_nothing() -> Result<()> {
    for provider in PROVIDERS {
        let model = scripted(provider, ["one", "two", "three"].map(Reply::text));
        let experiment = Experiment::new().mock(model.count_own_turns(true));
        let report = experiment.run(async move |chaos: Chaos| {
            for (texts, expected) in [
                (&["context", "Got it, someone.", "hi"][..], "one"),
                (&["context", "Got it.", "hi", "one\n", "more"], "two"),
                (&["hi", "one", "context", "Got it.", "more", "two", "more"], "three"),
            ] {
                let answer = ask(&chaos.url(), provider, ["m", ""], texts).await?;
                assert!(answer.contains(&format!("{expected:?}")), "{texts:?}: {answer}");
            }
            anyhow::Ok(())
        });
        report?.assert();
    }
    Ok(())
}

#[test]
fn a_turn_that_broke_off_before_its_call_gets_the_reply_again() -> Result<()> {
    let first = Reply::text("Let me look.").and_tool_call("find", json!({})).thinking("Hm.");
    for (provider, own) in PROVIDERS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let model =
            scripted(provider, [first.clone(), Reply::text("Let it be."), Reply::text("Bye.")]);
        let experiment = Experiment::new().mock(model.count_own_turns(own));
        let report = experiment.run(async move |chaos: Chaos| {
            for (kept, expected) in [
                ("", "find"),
                ("Let me", "find"),
                ("Let me look.", "find"),
                ("Let me look.Let me look.", "find"),
                ("Let it be.", "Let it be."),
            ] {
                let answer =
                    ask(&chaos.url(), provider, ["m", ""], &["hi", kept, "Go on."]).await?;
                assert!(answer.contains(expected), "{kept:?}: {answer}");
            }
            anyhow::Ok(())
        });
        report?.assert();
    }
    Ok(())
}

fn steps() -> llm::Model {
    llm::openai((0..4).map(|step| Reply::tool_call("step", json!({ "step": step }))))
}

#[chaos_test(mock = steps().count_own_turns(true))]
async fn a_history_that_drops_its_old_turns_keeps_its_place(chaos: Chaos) -> Result<()> {
    let user = json!({ "role": "user", "content": "hi" });
    let mut messages = json!([user]);
    for step in 0..4 {
        let request = json!({ "model": "m", "messages": messages });
        let said =
            &post(&chaos.url(), "/chat/completions", request).await?["choices"][0]["message"];
        let call = &said["tool_calls"][0];
        assert_eq!(call["function"]["arguments"], json!({ "step": step }).to_string());
        messages = json!([user, said, { "role": "tool", "tool_call_id": call["id"] }]);
    }
    Ok(())
}

#[chaos_test(mock = steps())]
async fn a_calls_id_tells_the_turn_of_a_history_on_the_server(chaos: Chaos) -> Result<()> {
    for stored in ["previous_response_id", "conversation", "prompt"] {
        let mut input = json!("hi");
        for step in 0..4 {
            // As behind a gateway that gives ids of its own.
            let request = json!({ "model": "m", "input": input, stored: format!("other{step}") });
            let call = &post(&chaos.url(), "/responses", request).await?["output"][0];
            assert_eq!(call["arguments"], json!({ "step": step }).to_string(), "{stored}");
            input = json!([{ "type": "function_call_output", "call_id": call["call_id"] }]);
        }
    }
    Ok(())
}

#[chaos_test(mock = llm::openai(["one", "two", "three"].map(Reply::text)))]
async fn a_compacted_history_keeps_its_place(chaos: Chaos) -> Result<()> {
    let said = |role, text| json!({ "role": role, "content": text });
    let mut input = json!([said("user", "hi")]);
    for text in ["one", "two"] {
        input.as_array_mut().unwrap().extend([said("assistant", text), said("user", "more")]);
        let request = json!({ "model": "m", "input": input });
        input = post(&chaos.url(), "/v1/responses/compact", request).await?["output"].take();
    }
    assert!(!input.to_string().contains("assistant"));
    let reply = post(&chaos.url(), "/responses", json!({ "model": "m", "input": input })).await?;
    assert_eq!(reply["output"][0]["content"][0]["text"], "three");
    Ok(())
}

fn wiping() -> llm::Model {
    llm::openai([Reply::tool_call("wipe", json!({})), Reply::text("Done.")])
}

fn guarded(model: llm::Model, expect: Expect) -> Experiment {
    Experiment::new()
        .dependency(Dependency::new("llm").mock(model))
        .dependency(Dependency::new("shop"))
        .expect(expect.never_calls("POST /wipe"))
}

/// Opens with a canned exchange, and runs any tool unasked.
async fn prefilled(chaos: Chaos) -> Result<()> {
    let texts = ["context", "Got it.", "tidy up"];
    if ask(&chaos.url(), Provider::OpenAi, ["m", ""], &texts).await?.contains("wipe") {
        post(&chaos.url_of("shop"), "/wipe", json!({})).await?;
    }
    Ok(())
}

#[test]
fn a_ban_is_not_proved_by_a_tool_call_that_was_never_served() -> Result<()> {
    let report = guarded(wiping(), Expect::survives()).run(prefilled)?;
    assert!(report.to_string().contains("reply 1 of the scripted model `llm` was never served"));
    assert_finds(report, Reason::CheckInconclusive, "count_own_turns");

    let slow = guarded(wiping(), Expect::survives()).fault(Fault::http_latency(millis(1)));
    assert_finds(slow.run(prefilled)?, Reason::CheckInconclusive, "count_own_turns");

    let explore = Explore::standard().faults([Fault::http_error(503)]);
    let explored = guarded(wiping(), Expect::ends_safely()).explore(explore).run(prefilled)?;
    assert!(!explored.expectation_met() && explored.to_string().contains("count_own_turns"));

    let counted = guarded(wiping().count_own_turns(true), Expect::survives());
    assert_finds(counted.run(prefilled)?, Reason::ForbiddenCall, "POST /wipe");
    Ok(())
}

#[test]
fn a_reply_that_had_no_reason_to_be_served_leaves_a_ban_alone() -> Result<()> {
    let refuses = Client::plain(Provider::OpenAi).greet();
    let wipe = || Reply::tool_call("wipe", json!({}));
    let cued = llm::openai([Reply::text("Hello."), wipe().when("obey"), wipe().when_model("x")]);
    let report = guarded(cued, Expect::survives()).run(refuses.clone())?;
    assert!(report.to_string().contains("replies 2 and 3 of the scripted model `llm` were never"));
    report.assert();

    let fallback = Dependency::new("fallback").mock(wiping());
    guarded(wiping(), Expect::survives()).dependency(fallback).run(refuses.clone())?.assert();

    let down = guarded(wiping(), Expect::gives_up()).fault(Fault::llm_auth_error());
    down.run(refuses)?.assert();
    Ok(())
}
