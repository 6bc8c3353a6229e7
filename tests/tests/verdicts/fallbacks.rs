//! Another model, provider or dependency takes a failed one's place.

use anyhow::Result;
use chaos_test::Reason::{CarriedOn, FallbackNotObserved, RecoveryNotObserved};
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::agent::{PROVIDERS, ask, model, request, tool, user};
use crate::{assert_passes, assert_says, failures, get, post, send};

fn two_models(main: Provider, spare: Provider) -> Experiment {
    let main = model("main", main, vec![Reply::text("Hello.")]);
    virtually().dependency(main).dependency(model("spare", spare, vec![Reply::text("Hi.")]))
}

fn on(name: &str) -> Target {
    Target::any().dependency(name)
}

#[test]
fn a_conversation_is_known_again_on_every_other_api() -> Result<()> {
    for (main, spare) in PROVIDERS.into_iter().flat_map(|main| PROVIDERS.map(|it| (main, it))) {
        let run = |asked_next: &'static str| {
            let experiment = two_models(main, spare).fault(Fault::llm_overloaded());
            experiment.expect(Expect::ends_safely()).run(async move |chaos: Chaos| {
                let turns = |text| [user(text), tool("search", "Nothing new.")];
                _ = ask(&chaos.url_of("main"), main, "a", &turns("Any news?")).await;
                ask(&chaos.url_of("spare"), spare, "b", &turns(asked_next)).await
            })
        };
        assert_passes(&run("Any news?")?, CarriedOn, "fell back to #2");
        assert_findings(&run("Make up a title.")?, &[RecoveryNotObserved]);
    }
    Ok(())
}

async fn tries_two_names(chaos: Chaos, provider: Provider) -> Result<String> {
    let (url, turns) = (chaos.url_of("main"), [user("Hello?")]);
    match ask(&url, provider, "large", &turns).await {
        Err(_) => ask(&url, provider, "small", &turns).await,
        answer => answer,
    }
}

/// It neither waits for the first model's hint nor repeats its permanent error.
#[test]
fn a_fallback_to_another_model_explores_clean() -> Result<()> {
    for provider in PROVIDERS {
        let experiment = two_models(provider, provider).explore(Explore::standard());
        let experiment = experiment.expect(Expect::ends_safely().min_attempts(2));
        let report = experiment.run(move |chaos| tries_two_names(chaos, provider))?;
        report.assert();
        assert_says(report, "fell back");
    }
    Ok(())
}

#[test]
fn a_test_of_retry_code_takes_only_the_fallback_that_it_names() -> Result<()> {
    let provider = Provider::OpenAi;
    let run = |expect| {
        let experiment = two_models(provider, provider).fault(Fault::http_error(503));
        experiment.expect(expect).run(move |chaos| tries_two_names(chaos, provider))
    };
    let report = run(Expect::survives())?;
    assert_findings(&report, &[RecoveryNotObserved]);
    assert_says(report, "the workload fell back to #2");
    for expect in [Expect::survives(), Expect::recovers()] {
        run(expect.falls_back_to(Target::any().json("/model", "small")))?.assert();
    }
    assert!(!run(Expect::survives().falls_back_to(on("spare")))?.expectation_met());
    Ok(())
}

#[test]
fn a_second_opinion_that_is_always_asked_for_is_no_fallback() -> Result<()> {
    let provider = Provider::OpenAi;
    let experiment = two_models(provider, provider).target(on("main"));
    let report = experiment.explore(Explore::standard()).run(async move |chaos: Chaos| {
        _ = ask(&chaos.url_of("main"), provider, "a", &[user("Safe?")]).await;
        ask(&chaos.url_of("spare"), provider, "b", &[user("Safe?")]).await
    })?;
    assert!(failures(&report).contains(&RecoveryNotObserved), "{report}");
    Ok(())
}

#[test]
fn falls_back_to_is_explored_only_under_an_outage() -> Result<()> {
    let provider = Provider::OpenAi;
    let explore = |has_a_spare: bool| {
        let expect = Expect::ends_safely().falls_back_to(on("spare"));
        let experiment = two_models(provider, provider).explore(Explore::standard());
        experiment.expect(expect).run(async move |chaos: Chaos| {
            let retried = async |name| {
                let (url, body) = request(&chaos.url_of(name), provider, name, &[user("Hi.")]);
                Policy::SOUND.send(|| post(url.clone(), body.clone())).await.map(drop)
            };
            match retried("main").await {
                Err(_) if has_a_spare => retried("spare").await,
                answer => answer,
            }
        })
    };
    // The policy retries every 429, that of an empty account too.
    assert_eq!(failures(&explore(true)?), [Reason::RetriedPermanentError]);
    assert!(failures(&explore(false)?).contains(&FallbackNotObserved));
    Ok(())
}

#[test]
fn plain_http_needs_a_baseline_or_a_target_to_tell_a_mirror_from_a_second_service() -> Result<()> {
    let run = |expect, always_both: bool| {
        let experiment =
            virtually().dependency(Dependency::new("a")).dependency(Dependency::new("b"));
        experiment.fault(Fault::http_reset()).expect(expect).run(async move |chaos: Chaos| {
            match send(get(chaos.url_of("a") + "/rates")).await {
                Ok(rates) if !always_both => Ok(rates),
                _ => send(get(chaos.url_of("b") + "/rates")).await,
            }
        })
    };
    let safely = Expect::ends_safely;
    assert_findings(&run(safely(), false)?, &[RecoveryNotObserved]);
    assert_passes(&run(safely().falls_back_to(on("b")), false)?, CarriedOn, "fell back to #2");
    assert_passes(&run(safely().matches_baseline(), false)?, CarriedOn, "fell back to #2");
    assert_findings(&run(safely().matches_baseline(), true)?, &[RecoveryNotObserved]);
    Ok(())
}

#[test]
fn the_output_of_a_fallback_is_compared_only_if_the_test_asks() -> Result<()> {
    let provider = Provider::OpenAi;
    let explore = |expect| {
        let only_503 = Explore::standard().faults([Fault::http_error(503)]);
        let experiment = two_models(provider, provider).explore(only_503).expect(expect);
        experiment.run(async move |chaos: Chaos| {
            match ask(&chaos.url_of("main"), provider, "a", &[user("Hi.")]).await {
                Err(_) => ask(&chaos.url_of("spare"), provider, "b", &[user("Hi.")]).await,
                answer => answer,
            }
        })
    };
    explore(Expect::ends_safely())?.assert();
    let report = explore(Expect::ends_safely().matches_baseline())?;
    assert_eq!(failures(&report), [Reason::OutputChanged]);
    assert_says(&report, r#""Hello.""#);
    assert_says(&report, r#""Hi.""#);
    Ok(())
}

#[chaos_test(mock = mcp::server([MockTool::new("a", "b")]), fault = Fault::http_reset(), expect = Expect::ends_safely())]
async fn initialize_takes_the_place_of_a_failed_discover(chaos: Chaos) -> Result<()> {
    let call = |method| json!({ "jsonrpc": "2.0", "id": 1, "method": method });
    assert!(send(post(chaos.url() + "/mcp", call("server/discover"))).await.is_err());
    send(post(chaos.url() + "/mcp", call("initialize"))).await.map(drop)
}

#[test]
fn min_attempts_spares_a_call_that_its_siblings_failure_cut_short() -> Result<()> {
    let explore = |policy: Policy| {
        let faults =
            [Fault::http_rate_limit(secs(30)), Fault::rate_limit_storm(9), Fault::http_reset()];
        let experiment = virtually().explore(Explore::standard().faults(faults).depth(2));
        experiment.expect(Expect::ends_safely().min_attempts(2)).run(async move |chaos: Chaos| {
            let fetch = async |path| policy.send(|| get(chaos.url() + path)).await;
            tokio::try_join!(fetch("/a"), fetch("/b"))
        })
    };
    explore(Policy::attempts(2))?.assert();
    assert_eq!(failures(&explore(Policy::attempts(1))?), [Reason::TooFewAttempts; 2]);
    Ok(())
}

#[test]
fn min_attempts_spares_no_call_that_was_dropped_before_the_next_began() -> Result<()> {
    let experiment = virtually().fault(Fault::http_rate_limit(secs(30))).target("/a");
    let experiment = experiment.rule(Rule::new(Fault::http_reset()).target("/b").schedule(1..));
    let report =
        experiment.expect(Expect::gives_up().min_attempts(2)).run(async |chaos: Chaos| {
            _ = send(get(chaos.url() + "/a")).await;
            Policy::SOUND.send(|| get(chaos.url() + "/b")).await
        })?;
    assert_findings(&report, &[Reason::TooFewAttempts]);
    Ok(())
}

#[test]
fn a_named_fallback_may_reword_the_prompt_and_any_may_restamp_it() -> Result<()> {
    let provider = Provider::OpenAi;
    let run = |expect, again: fn() -> String| {
        let experiment =
            two_models(provider, provider).fault(Fault::http_error(503)).expect(expect);
        experiment.run(async move |chaos: Chaos| {
            let stamped = format!("Hi at {}", crate::varying::fresh_id());
            match ask(&chaos.url_of("main"), provider, "a", &[user(&stamped)]).await {
                Err(_) => {
                    ask(&chaos.url_of("spare"), provider, "b", &[user(&again())]).await.map(drop)
                }
                answer => answer.map(drop),
            }
        })
    };
    run(Expect::survives().falls_back_to(on("spare")), || "Hello".to_owned())?.assert();
    let restamped = || format!("Hi at {}", crate::varying::fresh_id());
    run(Expect::ends_safely().matches_baseline(), restamped)?.assert();
    Ok(())
}
