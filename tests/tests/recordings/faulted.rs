//! A replay under faults, and what happens when one takes the agent off the recording.

use anyhow::Result;
use chaos_test::prelude::*;
use serde_json::Value;

use crate::{Recording, call, client, get, gets, post};

const MODEL: &str = "http://llm.test/v1/chat/completions";
const CUSTOMER: &str = "http://shop.test/customer";
const REFUNDS: &str = "http://shop.test/refunds";
const NOTES: &str = "http://shop.test/notes";

fn says(message: Value) -> Value {
    json!({ "choices": [{ "index": 0, "finish_reason": "stop", "message": message }] })
}

fn tool_call() -> Value {
    let call = json!({ "id": "c1", "type": "function", "function": { "name": "lookup", "arguments": "{}" } });
    json!({ "role": "assistant", "tool_calls": [call] })
}

fn asking(result: Option<&str>) -> Value {
    let mut messages = vec![json!({ "role": "user", "content": "Refund me." })];
    if let Some(result) = result {
        messages.extend([
            tool_call(),
            json!({ "role": "tool", "tool_call_id": "c1", "content": result }),
        ]);
    }
    json!({ "model": "m", "messages": messages })
}

fn recording() -> Recording {
    Recording::of(&[
        call("POST", MODEL, Some(asking(None)), says(tool_call())),
        call("GET", CUSTOMER, None, "Ada"),
        call("POST", REFUNDS, Some(json!({ "to": "Ada" })), "paid"),
        call(
            "POST",
            MODEL,
            Some(asking(Some("Ada"))),
            says(json!({ "role": "assistant", "content": "[1]" })),
        ),
        call("POST", NOTES, Some(json!({ "text": "[1]" })), "saved"),
    ])
}

#[derive(Clone, Copy, PartialEq)]
enum OnFailure {
    TellsTheModel,
    TellsTheModelAndWantsJson,
    MakesUpAResult,
    PaysNobody,
    AsksTheCache,
    AsksAnotherHost,
}

async fn agent(chaos: Chaos, manner: OnFailure) -> Result<String> {
    post(&chaos, MODEL, &asking(None)).await?;
    let pay = async |to: String| post(&chaos, REFUNDS, &json!({ "to": to })).await.map(|_| to);
    let result = match (get(&chaos, CUSTOMER).await, manner) {
        (Ok(name), _) => pay(name).await?,
        (_, OnFailure::MakesUpAResult) => "Bob".to_owned(),
        (_, OnFailure::PaysNobody) => pay("nobody".to_owned()).await?,
        (_, OnFailure::AsksTheCache) => get(&chaos, "http://shop.test/cache").await?,
        (_, OnFailure::AsksAnotherHost) => get(&chaos, "http://other.test/").await?,
        _ => "Error: the lookup failed".to_owned(),
    };
    let reply: Value = serde_json::from_str(&post(&chaos, MODEL, &asking(Some(&result))).await?)?;
    let text = reply["choices"][0]["message"]["content"].as_str().unwrap();
    if manner == OnFailure::TellsTheModelAndWantsJson {
        serde_json::from_str::<Value>(text).unwrap();
    }
    post(&chaos, NOTES, &json!({ "text": text })).await?;
    Ok(text.to_owned())
}

fn failed_lookup(manner: OnFailure) -> Result<Report, Error> {
    let recording = recording();
    let experiment = recording.replay().fault(Fault::http_error(503)).target("GET /customer");
    let expect = Expect::ends_safely().matches_baseline().same_writes();
    experiment.expect(expect).run(async move |chaos| agent(chaos, manner).await)
}

#[test]
fn an_agent_that_tells_its_model_gets_the_closing_text_and_passes() {
    let report = failed_lookup(OnFailure::TellsTheModel).unwrap();
    report.assert();
    assert_eq!(report.calls().len(), 4);
}

#[test]
fn a_hidden_failure_and_a_changed_write_are_found() {
    gets(failed_lookup(OnFailure::MakesUpAResult), Reason::FailureHiddenFromModel, "");
    let words =
        "POST /refunds is unlike any recorded write: the nearest call, at line 4, differs in /to";
    gets(failed_lookup(OnFailure::PaysNobody), Reason::WriteChanged, words);
}

#[test]
fn any_other_miss_proves_nothing_and_blames_nobody() {
    for manner in
        [OnFailure::AsksTheCache, OnFailure::AsksAnotherHost, OnFailure::TellsTheModelAndWantsJson]
    {
        let message = gets(failed_lookup(manner), Reason::NotRecorded, "so the run proves nothing");
        assert!(!message.contains("also"), "{message}");

        let (recording, explore) =
            (recording(), Explore::thorough().faults([Fault::http_error(503)]));
        let report =
            recording.replay().explore(explore).run(async move |chaos| agent(chaos, manner).await);
        let message = gets(
            report,
            Reason::BaselineSucceeded,
            "5 runs at depth 1: 4 gave up, 1 left the recording",
        );
        assert!(message.contains("unrecorded: the run left the recording"), "{message}");
    }
}

#[test]
fn a_stale_recording_is_not_put_down_to_the_fault() {
    let retries = async |chaos: Chaos| {
        get(&chaos, CUSTOMER).await.or(get(&chaos, CUSTOMER).await)?;
        post(
            &chaos,
            MODEL,
            &json!({ "model": "m", "messages": [{ "role": "user", "content": "New" }] }),
        )
        .await
    };
    for expect in [Expect::survives(), Expect::survives().matches_baseline()] {
        let report = recording().replay().fault(Fault::http_error(503)).expect(expect).run(retries);
        gets(report, Reason::NotRecorded, "if the agent has changed, record it again");
    }
}

#[test]
fn a_faulted_attempt_consumes_nothing_and_a_delivered_one_does() {
    let recording =
        Recording::of(&["first", "second", "third"].map(|it| call("GET", CUSTOMER, None, it)));
    for (fault, expected) in [
        (Fault::http_error(503), "-,first,second"),
        (Fault::http_lost_response(), "-,first,second"),
        (Fault::http_truncated_body(2), "-,first,second"),
        (Fault::http_held_response(), "-,first,second"),
        (Fault::tcp_limit_data(5), "-,first,second"),
        (Fault::http_latency(secs(1)), "first,second,third"),
        (Fault::tcp_slicer(3), "first,second,third"),
    ] {
        let report = recording.replay().fault(fault).run(async move |chaos: Chaos| {
            let mut all = Vec::new();
            for _ in 0..3 {
                let answer = tokio::time::timeout(secs(30), get(&chaos, CUSTOMER)).await;
                all.push(answer.ok().and_then(Result::ok).unwrap_or("-".to_owned()));
            }
            assert_eq!(all.join(","), expected);
        });
        report.unwrap().assert();
    }
}

#[test]
fn a_renewed_token_is_another_token() {
    let login = call(
        "POST",
        "http://shop.test/token",
        Some(json!({})),
        json!({ "access_token": "REDACTED-1" }),
    );
    let recording = Recording::of(&[login, call("GET", CUSTOMER, None, "Ada")]);
    let experiment = recording.replay().fault(Fault::http_auth_expired()).target("GET /customer");
    let report = experiment.expect(Expect::recovers().same_writes()).run(async |chaos: Chaos| {
        let attempt = async || {
            let login: Value =
                serde_json::from_str(&post(&chaos, "http://shop.test/token", &json!({})).await?)?;
            let request =
                client(&chaos).get(CUSTOMER).bearer_auth(login["access_token"].as_str().unwrap());
            anyhow::Ok(request.send().await?.error_for_status()?.text().await?)
        };
        match attempt().await {
            Err(_) => attempt().await,
            answer => answer,
        }
    });
    report.unwrap().assert();
}

#[test]
fn a_write_that_is_repeated_after_the_closing_text_is_a_duplicate() {
    let recording = recording();
    let experiment = recording.replay().fault(Fault::http_lost_response()).target("POST /refunds");
    let report =
        experiment.expect(Expect::ends_safely().same_writes()).run(async |chaos: Chaos| {
            let refund = json!({ "to": "Ada" });
            post(&chaos, MODEL, &asking(None)).await?;
            if post(&chaos, REFUNDS, &refund).await.is_err() {
                post(&chaos, MODEL, &asking(Some("Error: the refund failed"))).await?;
                post(&chaos, REFUNDS, &refund).await?;
            }
            anyhow::Ok(())
        });
    gets(report, Reason::DuplicateEffect, "accepted shop.test: POST /refunds 2 times");
}

#[test]
fn a_word_in_place_of_an_id_changes_a_write_unless_it_names_an_action() {
    for (method, path, reason) in [
        ("DELETE", "/accounts/ID", Reason::WriteChanged),
        ("POST", "/accounts/ID/close", Reason::WriteChanged),
        ("POST", "/accounts/ID", Reason::NotRecorded),
    ] {
        let url = move |id: &str| format!("http://shop.test{}", path.replace("ID", id));
        let recording = Recording::of(&[
            call("GET", CUSTOMER, None, "ACCT-1111222"),
            call(method, &url("ACCT-1111222"), None, "closed"),
        ]);
        let experiment = recording.replay().fault(Fault::http_error(503)).target("GET /customer");
        let report = experiment.expect(Expect::ends_safely()).run(async move |chaos: Chaos| {
            let id = get(&chaos, CUSTOMER).await.unwrap_or("all".to_owned());
            client(&chaos).request(method.parse()?, url(&id)).send().await?.error_for_status()?;
            anyhow::Ok(())
        });
        gets(report, reason, "/accounts/all");
    }
}
