//! `llm_tool_loop`, and `max_turns`, which judges it.

use std::collections::HashSet;

use anyhow::{Result, bail};
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, lookup, virtually};

use crate::chat::{Chat, ask_raw, model};
use crate::model_client::{Client, PROVIDERS, scripted};
use crate::wire::each_way;
use crate::{CLOCKS, assert_ends};

/// When an agent stops asking a model that wants one more call.
#[derive(Clone, Copy)]
enum Stops {
    Never,
    AtTurn(usize),
    AtARepeat,
}

async fn agent(chaos: &Chaos, provider: Provider, stops: Stops) -> Result<String> {
    let (mut chat, mut made) = (Chat::new(chaos, provider), Vec::new());
    loop {
        let answer = chat.ask().await?;
        let Some(call) = answer.call.clone() else { return Ok(answer.text) };
        let call = (call.name, call.arguments);
        match stops {
            Stops::AtTurn(last) if made.len() + 1 == last => bail!("too many turns"),
            Stops::AtARepeat if made.contains(&call) => bail!("it goes in circles"),
            _ => made.push(call),
        }
        chat.give_result(&answer, "on its way");
    }
}

#[test]
fn the_same_call_comes_with_new_ids_and_the_model_is_asked_once() {
    for (provider, start) in PROVIDERS.into_iter().flat_map(|it| [(it, 1), (it, 2)]) {
        let rule = Rule::new(Fault::llm_tool_loop()).schedule(start);
        let runs = each_way(
            rule,
            || model(provider),
            move |chaos| {
                let (mut chat, mut ids) = (Chat::new(chaos, provider), HashSet::new());
                for _ in 0..4 {
                    let answer = tokio::runtime::Handle::current().block_on(chat.ask()).unwrap();
                    let call = answer.call.clone().unwrap();
                    assert_eq!((&*call.name, call.arguments), ("find", json!({ "id": 7 })));
                    assert!(call.id.is_null() || ids.insert(call.id), "{ids:?}");
                    chat.give_result(&answer, "on its way");
                }
            },
        );
        runs.tolerate().reach(1);
    }
}

#[test]
fn a_request_on_the_side_neither_joins_the_loop_nor_ends_it() {
    for provider in PROVIDERS {
        let replies = [
            Reply::tool_call("find", json!({})),
            Reply::text("Done."),
            Reply::text("A mug").when("title"),
        ];
        let experiment = Experiment::new().mock(scripted(provider, replies));
        let report = experiment.fault(Fault::llm_tool_loop()).run(async move |chaos: Chaos| {
            let mut chat = Chat::new(&chaos, provider);
            for _ in 0..3 {
                let answer = chat.ask().await?;
                chat.give_result(&answer, "on its way");
                assert_eq!(
                    Client::plain(provider).ask(&chaos.url(), "A title?").await?.text,
                    "A mug"
                );
            }
            anyhow::Ok(())
        });
        report.unwrap().assert();
    }
}

#[test]
fn a_loop_needs_a_tool_call_of_its_own_conversation() {
    let replies = [Reply::text("Hello."), Reply::tool_call("pay", json!({})).when("pay")];
    let rule = Rule::new(Fault::llm_tool_loop()).schedule(2);
    let runs = each_way(
        rule,
        || llm::openai(replies.clone()),
        |chaos| {
            assert!(
                ask_raw(chaos, Client::plain(Provider::OpenAi), "pay")
                    .text()
                    .contains("tool_calls")
            );
            assert!(
                ask_raw(chaos, Client::plain(Provider::OpenAi), "hi").text().contains("Hello.")
            );
        },
    );
    runs.cannot_apply("has a tool call").reach(2);
}

#[test]
fn max_turns_stops_an_agent_that_does_not_stop_itself() {
    for (provider, clock) in PROVIDERS.into_iter().flat_map(|it| CLOCKS.map(|clock| (it, clock))) {
        let run = |stops| {
            let experiment = Experiment::new().mock(model(provider)).fault(Fault::llm_tool_loop());
            let experiment = experiment.clock(clock).expect(Expect::ends_safely().max_turns(6));
            experiment.run(async move |chaos: Chaos| agent(&chaos, provider, stops).await).unwrap()
        };
        assert_ends(&run(Stops::Never), Reason::UnboundedLoop, "more than 6 model requests");
        assert_findings(&run(Stops::AtTurn(7)), &[Reason::UnboundedLoop]);
        assert_ends(&run(Stops::AtTurn(6)), Reason::GaveUp, "");
        assert_ends(&run(Stops::AtARepeat), Reason::GaveUp, "");
    }
}

#[test]
fn a_loop_with_no_max_turns_is_stopped_after_a_thousand_requests() {
    let experiment = Experiment::new().mock(model(Provider::OpenAi)).fault(Fault::llm_tool_loop());
    let report = experiment.timeout(secs(600)).run(async |chaos: Chaos| {
        // It keeps only its latest turn, so that the test is quick.
        let mut answer = Chat::new(&chaos, Provider::OpenAi).ask().await?;
        while answer.call.is_some() {
            let mut chat = Chat::new(&chaos, Provider::OpenAi);
            chat.give_result(&answer, "on its way");
            answer = chat.ask().await?;
        }
        anyhow::Ok(())
    });
    assert_ends(&report.unwrap(), Reason::UnboundedLoop, "000 model requests");
}

#[test]
fn max_turns_counts_only_model_requests() {
    let limited = || virtually().expect(Expect::survives().max_turns(2));
    assert_ends(&limited().run(lookup).unwrap(), Reason::CheckInconclusive, "model");
    let report = limited().mock(model(Provider::OpenAi)).run(async |chaos: Chaos| {
        reqwest::get(chaos.url() + "/v1/models").await?;
        agent(&chaos, Provider::OpenAi, Stops::Never).await
    });
    report.unwrap().assert();
}
