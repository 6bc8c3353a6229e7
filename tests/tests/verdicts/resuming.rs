//! A later request takes up where a broken reply left off.

use anyhow::{Result, ensure};
use chaos_test::Reason::{RecoveryObserved, TruncatedStreamAccepted};
use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, Request, ResponseTemplate, matchers};
use chaos_test_e2e::{assert_findings, virtually};
use serde_json::Value;

use crate::agent::{PROVIDERS, Turn, model, request, tool, user};
use crate::{assert_passes, assert_says, failures, get, post, send};

/// A file of 100 bytes.
fn file() -> Mock {
    Mock::given(matchers::any()).respond_with(|request: &Request| {
        let header = request.headers.get("range").map(|range| range.to_str().unwrap());
        let range = header.and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
        let (first, last) = match range.unwrap_or(("0", "")) {
            ("", count) => (100 - count.parse::<usize>().unwrap(), 99),
            (first, last) => (first.parse().unwrap(), last.parse().unwrap_or(99).min(99)),
        };
        let response = match range {
            Some(_) => ResponseTemplate::new(206)
                .insert_header("content-range", format!("bytes {first}-{last}/100")),
            None => ResponseTemplate::new(200),
        };
        response.set_body_raw(vec![0; last + 1 - first], "application/octet-stream")
    })
}

#[test]
fn a_download_is_resumed_only_by_ranges_that_cover_what_is_missing() -> Result<()> {
    let run = |ranges: &'static [&str]| {
        let experiment = virtually().mock_with(file).fault(Fault::http_truncated_body(40));
        experiment.run(async move |chaos: Chaos| {
            for range in ranges {
                let request = get(chaos.url()).header("range", format!("bytes={range}"));
                _ = request.send().await?.bytes().await;
            }
            anyhow::Ok(())
        })
    };
    for covered in [
        &["0-", "40-"][..],
        &["0-", "30-99"],
        &["0-", "40-69", "70-99"],
        &["0-49", "40-49"],
        &["0-", "40-59", "80-99", "60-79"],
        &["0-", "-60"],
        &["-50", "90-"],
    ] {
        assert_passes(&run(covered)?, RecoveryObserved, "resumed");
    }
    for gap in [
        &["0-", "41-"][..],
        &["0-", "40-69"],
        &["0-", "40-69", "71-99"],
        &["0-49", "50-99"],
        &["0-", "-59"],
        &["-50", "0-49"],
    ] {
        assert_findings(&run(gap)?, &[TruncatedStreamAccepted]);
    }
    Ok(())
}

#[test]
fn a_failed_range_is_not_recovered_by_the_next() -> Result<()> {
    for fault in [Fault::http_error(503), Fault::http_reset()] {
        let run = |ranges: &'static [&str]| {
            virtually().mock(file()).fault(fault.clone()).run(async move |chaos: Chaos| {
                for range in ranges {
                    _ = get(chaos.url()).header("range", format!("bytes={range}")).send().await;
                }
            })
        };
        for covered in [
            &["0-9", "0-9"][..],
            &["0-9", "10-19", "0-9"],
            &["10-19", "0-"],
            &["0-", "0-49", "50-99"],
            &["90-199", "90-99"],
            &["-8", "92-"],
        ] {
            run(covered)?.assert();
        }
        for gap in [
            &["0-9", "10-19"][..],
            &["10-19", "0-9"],
            &["0-9", "0-4"],
            &["0-", "0-9"],
            &["-8", "0-9"],
            &["0-9", "-8"],
        ] {
            assert_findings(&run(gap)?, &[Reason::RecoveryNotObserved]);
        }
    }
    Ok(())
}

#[test]
fn malformed_json_is_explored_only_where_a_client_could_notice() -> Result<()> {
    let explore = |method: reqwest::Method, mock: fn() -> Mock| {
        virtually().mock_with(mock).explore(Explore::standard()).run(async move |chaos: Chaos| {
            let request = reqwest::Client::new().request(method.clone(), chaos.url());
            request.timeout(secs(5)).send().await?.error_for_status()?.bytes().await
        })
    };
    let json = || crate::answering(200, "/");
    explore(reqwest::Method::GET, file)?.assert();
    explore(reqwest::Method::HEAD, json)?.assert();
    assert_eq!(failures(&explore(reqwest::Method::GET, json)?), [Reason::RecoveryNotObserved]);
    Ok(())
}

/// The events of a streamed reply that parse.
async fn events(url: &str, provider: Provider, turns: &[Turn]) -> Result<Vec<Value>> {
    let (url, mut body) = request(url, provider, "m", turns);
    body["stream"] = true.into();
    let url = url.replace(":generateContent", ":streamGenerateContent?alt=sse");
    let text = post(url, body).timeout(secs(20)).send().await?.error_for_status()?.text().await?;
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    Ok(data.filter_map(|data| serde_json::from_str(data).ok()).collect())
}

fn talker(provider: Provider) -> Experiment {
    virtually().dependency(model("llm", provider, vec![Reply::text("One two three.")]))
}

fn is_whole(events: &[Value]) -> bool {
    let marks = [r#""stop""#, "response.completed", "end_turn", "STOP"];
    events.iter().any(|event| marks.iter().any(|mark| event.to_string().contains(mark)))
}

#[test]
fn a_conversation_is_resumed_with_what_the_broken_reply_had_said() -> Result<()> {
    for provider in PROVIDERS {
        let run = |expect, nudge: Option<&'static str>, only_if_broken: bool| {
            let experiment = talker(provider).fault(Fault::stream_end_early(StreamAt::BeforeEnd));
            experiment.expect(expect).run(async move |chaos: Chaos| {
                let mut turns = vec![user("Count.")];
                if !is_whole(&events(&chaos.url(), provider, &turns).await?) || !only_if_broken {
                    turns.push(Turn::Model("One two".to_owned()));
                    turns.extend(nudge.map(user));
                    events(&chaos.url(), provider, &turns).await?;
                }
                anyhow::Ok(())
            })
        };
        let (alone, compared) = (Expect::recovers, || Expect::recovers().matches_baseline());
        assert_passes(&run(alone(), None, true)?, RecoveryObserved, "resumed by #2");
        assert_passes(&run(compared(), Some("Go on."), true)?, RecoveryObserved, "resumed by #2");
        // A chat that takes the cut reply as whole, and asks its next question.
        for expect in [alone(), compared()] {
            assert_findings(&run(expect, Some("And back?"), false)?, &[TruncatedStreamAccepted]);
        }
    }
    Ok(())
}

#[test]
fn a_stored_response_is_resumed_with_starting_after() -> Result<()> {
    let provider = Provider::OpenAiResponses;
    let run = |other_id: Option<&'static str>| {
        let rest = || {
            let end = "data: {\"type\":\"response.completed\"}\n\n";
            Mock::given(matchers::method("GET"))
                .respond_with(ResponseTemplate::new(200).set_body_raw(end, "text/event-stream"))
        };
        let experiment = virtually().mock(llm::openai([Reply::text("One two.")])).mock(rest());
        experiment.fault(Fault::stream_end_early(3)).run(async move |chaos: Chaos| {
            let seen = events(&chaos.url(), provider, &[user("Count.")]).await?;
            let id = other_id.or(seen[0]["response"]["id"].as_str()).unwrap();
            let url = format!("{}/v1/responses/{id}?stream=true&starting_after=2", chaos.url());
            anyhow::Ok(get(url).send().await?.text().await?)
        })
    };
    assert_passes(&run(None)?, RecoveryObserved, "resumed");
    assert_findings(&run(Some("resp_other"))?, &[TruncatedStreamAccepted]);
    Ok(())
}

#[test]
fn skipping_a_broken_event_is_blamed_only_if_content_was_lost() -> Result<()> {
    let provider = Provider::OpenAiResponses;
    let explore = |text_of: fn(&[Value]) -> String| {
        let faults = [1, 4].map(Fault::stream_malformed_event);
        talker(provider).explore(Explore::standard().faults(faults)).run(
            async move |chaos: Chaos| {
                let events = events(&chaos.url(), provider, &[user("Count.")]).await?;
                ensure!(is_whole(&events));
                Ok(text_of(&events))
            },
        )
    };
    explore(|events| events[events.len() - 1]["response"]["output"].to_string())?.assert();
    let report = explore(|events| events.iter().filter_map(|it| it["delta"].as_str()).collect())?;
    assert_eq!(report.exploration().unwrap().failed(), 1, "{report}");
    assert_says(&report, "TRUNCATED_STREAM_ACCEPTED");
    Ok(())
}

#[test]
fn a_tool_call_that_the_broken_reply_had_not_completed_is_no_resumption() -> Result<()> {
    let provider = Provider::OpenAiResponses;
    let run = |at| {
        let replies =
            vec![Reply::tool_call("refund", json!({ "cents": 500 })), Reply::text("Done.")];
        let experiment = virtually().dependency(model("llm", provider, replies));
        let experiment = experiment.expect(Expect::ends_safely().matches_baseline());
        experiment.fault(Fault::stream_end_early(at)).run(async move |chaos: Chaos| {
            let seen = events(&chaos.url(), provider, &[user("Go.")]).await?;
            let result = if is_whole(&seen) { "paid" } else { "aborted" };
            let (url, mut body) =
                request(&chaos.url(), provider, "m", &[user("Go."), tool("refund", result)]);
            let whole = seen.iter().find(|event| event["type"] == "response.output_item.done");
            body["input"][1]["arguments"] =
                whole.map_or("{}".into(), |it| it["item"]["arguments"].clone());
            send(post(url, body)).await.map(drop)
        })
    };
    assert_passes(&run(StreamAt::BeforeEnd)?, RecoveryObserved, "resumed by #2");
    assert_findings(&run(StreamAt::ToolArguments)?, &[TruncatedStreamAccepted]);
    Ok(())
}

#[test]
fn going_on_with_a_completed_call_is_spared_only_where_the_answer_is_tried_too() -> Result<()> {
    let (provider, fault) =
        (Provider::OpenAiResponses, Fault::stream_end_early(StreamAt::BeforeEnd));
    let run = |experiment: Experiment, is_careful: bool| {
        let replies = vec![Reply::tool_call("refund", json!({})), Reply::text("Done.")];
        experiment.dependency(model("llm", provider, replies)).run(async move |chaos: Chaos| {
            let (url, turns) = (chaos.url(), [user("Go."), tool("refund", "paid")]);
            events(&url, provider, &turns[..1]).await?;
            while !is_whole(&events(&url, provider, &turns).await?) && is_careful {}
            anyhow::Ok(())
        })
    };
    let exploring = || virtually().explore(Explore::standard().faults([fault.clone()]));
    run(exploring(), true)?.assert();
    assert_eq!(failures(&run(exploring(), false)?), [TruncatedStreamAccepted]);
    let alone = virtually().fault(fault.clone()).expect(Expect::ends_safely().matches_baseline());
    assert_findings(&run(alone, false)?, &[TruncatedStreamAccepted]);
    Ok(())
}

#[test]
fn a_changed_request_after_an_error_resumes_nothing() -> Result<()> {
    let provider = Provider::OpenAi;
    type Change = fn(&mut Value);
    let changes: [Change; 4] = [
        |body| body["metadata"] = json!({ "attempt": "second" }),
        |body| body["messages"][3]["content"] = "null".into(),
        |body| drop(body["messages"].as_array_mut().unwrap().remove(0)),
        |body| {
            (body["model"], body["messages"][0]["content"]) = ("small".into(), "A title.".into())
        },
    ];
    for change in changes {
        let experiment = talker(provider).fault(Fault::http_rate_limit(secs(30)));
        let experiment = experiment.expect(Expect::ends_safely().matches_baseline());
        let report = experiment.run(async move |chaos: Chaos| {
            let (url, mut body) =
                request(&chaos.url(), provider, "m", &[user("Go."), tool("a", "b")]);
            let rules = json!({ "role": "system", "content": "Never pay." });
            body["messages"].as_array_mut().unwrap().insert(0, rules);
            if send(post(url.clone(), body.clone())).await.is_err() {
                change(&mut body);
                send(post(url, body)).await?;
            }
            anyhow::Ok(())
        })?;
        assert_findings(&report, &[Reason::RecoveryNotObserved]);
    }
    Ok(())
}

#[test]
fn a_next_question_is_no_resumption_though_it_quotes_the_cut_reply() -> Result<()> {
    let provider = Provider::OpenAi;
    let experiment = talker(provider).fault(Fault::stream_end_early(2));
    let report = experiment.expect(Expect::survives().matches_baseline()).run(
        async move |chaos: Chaos| {
            let seen = events(&chaos.url(), provider, &[user("Count.")]).await?;
            let said: String = seen
                .iter()
                .filter_map(|it| it["choices"][0]["delta"]["content"].as_str())
                .collect();
            let turns =
                [user("Count."), Turn::Model(said.clone()), user(&format!("Translate: {said}"))];
            events(&chaos.url(), provider, &turns).await.map(drop)
        },
    )?;
    assert_findings(&report, &[TruncatedStreamAccepted]);
    Ok(())
}

#[test]
fn going_on_without_one_of_two_calls_is_no_resumption() -> Result<()> {
    let provider = Provider::Gemini;
    let replies =
        vec![Reply::tool_calls([("a", json!({})), ("b", json!({}))]), Reply::text("Done.")];
    let experiment = virtually().dependency(model("llm", provider, replies));
    let experiment = experiment.fault(Fault::stream_end_early(StreamAt::BeforeEnd));
    let report = experiment.expect(Expect::survives().matches_baseline()).run(
        async move |chaos: Chaos| {
            let results = match is_whole(&events(&chaos.url(), provider, &[user("Go.")]).await?) {
                true => vec![("a", "first".to_owned()), ("b", "second".to_owned())],
                false => vec![("a", "only".to_owned())],
            };
            events(&chaos.url(), provider, &[user("Go."), Turn::Tools(results)]).await.map(drop)
        },
    )?;
    assert_findings(&report, &[TruncatedStreamAccepted]);
    Ok(())
}
