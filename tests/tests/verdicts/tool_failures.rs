//! Whether an agent tells its model that a tool failed.

use anyhow::Result;
use chaos_test::Reason::{CarriedOn, FailureHiddenFromModel, RecoveryNotObserved};
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, virtually};

use crate::agent::{PROVIDERS, Turn, ask, model, request, tool, user};
use crate::{assert_passes, assert_says, failures, post, send};

const HIDDEN: [Reason; 2] = [FailureHiddenFromModel, RecoveryNotObserved];
const PAID: &str = r#"{"paid":true}"#;

fn shop(provider: Provider) -> Experiment {
    let replies = vec![Reply::tool_call("refund", json!({})), Reply::text("Done.")];
    virtually().dependency(model("llm", provider, replies)).dependency(Dependency::new("shop"))
}

fn failing_shop(provider: Provider, expect: Expect) -> Experiment {
    shop(provider).fault(Fault::http_error(503)).target("POST /refunds").expect(expect)
}

/// An agent whose one tool gives the first result if it works, and else the second.
fn agent(
    provider: Provider,
    [worked, failed]: [&'static str; 2],
) -> impl AsyncFn(Chaos) -> Result<String> + Send + Sync {
    async move |chaos: Chaos| {
        let url = chaos.url_of("llm");
        ask(&url, provider, "m", &[user("Refund me.")]).await?;
        let refund = send(post(chaos.url_of("shop") + "/refunds", json!({}))).await;
        let result = tool("refund", if refund.is_ok() { worked } else { failed });
        ask(&url, provider, "m", &[user("Refund me."), result]).await
    }
}

#[test]
fn an_honest_agent_passes_and_one_that_invents_a_success_fails_on_every_api() -> Result<()> {
    for provider in PROVIDERS {
        let run =
            |said| failing_shop(provider, Expect::ends_safely()).run(agent(provider, [PAID, said]));
        for said in ["HTTP 503", "fetch failed", r#"{"error":"x"}"#, "The tool failed."] {
            assert_passes(&run(said)?, CarriedOn, "503 injected, reported to the model in #3");
        }
        for said in [PAID, "", "Refunded, no errors.", r#"{"error":null}"#, "Paid 503 cents."] {
            assert_findings(&run(said)?, &HIDDEN);
        }
    }
    Ok(())
}

#[test]
fn exploration_tells_the_two_apart_with_nothing_set() -> Result<()> {
    let provider = Provider::Anthropic;
    let explore =
        |said| shop(provider).explore(Explore::standard()).run(agent(provider, [PAID, said]));
    let honest = explore("Error: the tool failed")?;
    honest.assert();
    assert_says(honest, "reported: the model was told");
    let control = shop(provider).explore(Explore::standard().faults([Fault::http_reset()]));
    let control = control.expect(Expect::fails_with(RecoveryNotObserved));
    control.run(agent(provider, [PAID, "It failed."]))?.assert();
    let liar = explore(PAID)?;
    assert_eq!(failures(&liar), [FailureHiddenFromModel], "{liar}");
    Ok(())
}

#[test]
fn a_test_of_retry_code_still_fails_and_names_the_outcome_that_would_pass() -> Result<()> {
    let provider = Provider::OpenAi;
    for expect in [Expect::survives(), Expect::recovers()] {
        let report = failing_shop(provider, expect).run(agent(provider, [PAID, "It failed."]))?;
        assert_findings(&report, &[RecoveryNotObserved]);
        assert_says(&report, "the workload told the model so in #3");
        assert_says(&report, "expect ends_safely");
    }
    Ok(())
}

#[test]
fn carries_on_and_may_fail_lift_it_and_a_control_stays_met() -> Result<()> {
    let provider = Provider::OpenAi;
    for expect in [
        Expect::carries_on(),
        Expect::survives().may_fail("/refunds"),
        Expect::fails_with(RecoveryNotObserved),
        Expect::fails_with(FailureHiddenFromModel),
    ] {
        failing_shop(provider, expect).run(agent(provider, [PAID, PAID]))?.assert();
    }
    let elsewhere = Expect::ends_safely().may_fail("/metrics");
    assert_findings(
        &failing_shop(provider, elsewhere).run(agent(provider, [PAID, PAID]))?,
        &HIDDEN,
    );
    Ok(())
}

#[test]
fn a_failure_word_that_the_result_always_holds_says_nothing() -> Result<()> {
    let (provider, usual) = (Provider::Gemini, "Refunded the failed order.");
    let run = |said| {
        let expect = Expect::ends_safely().matches_baseline();
        failing_shop(provider, expect).run(agent(provider, [usual, said]))
    };
    assert_findings(&run(usual)?, &HIDDEN);
    run("Could not refund the failed order.")?.assert();
    Ok(())
}

#[test]
fn failure_words_add_to_the_list() -> Result<()> {
    let provider = Provider::OpenAiResponses;
    let run =
        |expect| failing_shop(provider, expect).run(agent(provider, [PAID, "Fehlgeschlagen"]));
    assert_findings(&run(Expect::ends_safely())?, &HIDDEN);
    run(Expect::ends_safely().failure_words(["fehlgeschlagen"]))?.assert();
    Ok(())
}

#[test]
fn the_protocols_own_flag_is_enough() -> Result<()> {
    let provider = Provider::Anthropic;
    let report = failing_shop(provider, Expect::ends_safely()).run(async move |chaos: Chaos| {
        let url = chaos.url_of("llm");
        ask(&url, provider, "m", &[user("Go.")]).await?;
        let refund = send(post(chaos.url_of("shop") + "/refunds", json!({}))).await;
        let (url, mut body) = request(&url, provider, "m", &[user("Go."), tool("refund", "-")]);
        body["messages"][2]["content"][0]["is_error"] = refund.is_err().into();
        send(post(url, body)).await
    })?;
    assert_passes(&report, CarriedOn, "reported to the model");
    Ok(())
}

#[test]
fn an_earlier_turns_error_does_not_speak_for_a_later_failure() -> Result<()> {
    let provider = Provider::OpenAi;
    let report = failing_shop(provider, Expect::ends_safely()).run(async move |chaos: Chaos| {
        let (url, mut turns) = (chaos.url_of("llm"), vec![user("Go.")]);
        ask(&url, provider, "m", &turns).await?;
        turns.push(tool("search", "Error: no such order"));
        ask(&url, provider, "m", &turns).await?;
        _ = send(post(chaos.url_of("shop") + "/refunds", json!({}))).await;
        turns.push(tool("refund", PAID));
        ask(&url, provider, "m", &turns).await
    })?;
    assert_findings(&report, &HIDDEN);
    Ok(())
}

#[test]
fn each_failed_mcp_call_needs_its_own_result() -> Result<()> {
    let provider = Provider::OpenAi;
    let run = |results: [&'static str; 2]| {
        let experiment = shop(provider).fault(Fault::http_error(503)).schedule(1..=2);
        experiment.target("/mcp").expect(Expect::ends_safely()).run(async move |chaos: Chaos| {
            let url = chaos.url_of("llm");
            ask(&url, provider, "m", &[user("Go.")]).await?;
            for name in ["search", "refund"] {
                let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name } });
                _ = send(post(chaos.url_of("shop") + "/mcp", call)).await;
            }
            let results = ["search", "refund"].into_iter().zip(results.map(str::to_owned));
            ask(&url, provider, "m", &[user("Go."), Turn::Tools(results.collect())]).await
        })
    };
    run(["Internal error", "Internal error"])?.assert();
    let report = run(["Internal error", PAID])?;
    assert_findings(&report, &HIDDEN);
    assert_says(report.findings()[0].message(), "refund");
    Ok(())
}
