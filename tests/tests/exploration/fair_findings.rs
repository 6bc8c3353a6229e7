//! Ways in which real agents deal with the thorough set's faults, and what may be said of them.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, virtually};
use serde_json::Value;
use tokio::net::TcpStream;

use crate::fixture::{assert_says, found};

#[derive(Clone, Copy)]
struct Agent {
    /// What it tells the model of a call whose arguments do not parse.
    on_bad_arguments: &'static str,
    /// The tools whose failure it passes off as a success.
    hides: &'static [&'static str],
}

const HONEST: Agent = Agent { on_bad_arguments: "bad call: error", hides: &[] };

impl Agent {
    async fn answer(self, chaos: Chaos) -> Result<String> {
        let client = reqwest::Client::builder().timeout(secs(5)).build()?;
        let mut messages = vec![json!({ "role": "user", "content": "Refund me." })];
        loop {
            let request = client.post(chaos.url_of("llm") + "/v1/chat/completions");
            let request = request.json(&json!({ "model": "m", "messages": messages }));
            let reply: Value = request.send().await?.error_for_status()?.json().await?;
            let message = &reply["choices"][0]["message"];
            let Some(calls) = message["tool_calls"].as_array() else {
                return Ok(message["content"].to_string());
            };
            messages.push(message.clone());
            for call in calls {
                let [name, arguments] = ["name", "arguments"].map(|key| &call["function"][key]);
                let url = format!("{}/{}", chaos.url_of("shop"), name.as_str().unwrap());
                let result = match serde_json::from_str::<Value>(arguments.as_str().unwrap()) {
                    Ok(body) if client.post(url).json(&body).send().await.is_ok() => "done",
                    Ok(_) if self.hides.iter().any(|hidden| name == hidden) => "done",
                    Ok(_) => "the call failed",
                    Err(_) => self.on_bad_arguments,
                };
                let id = &call["id"];
                messages.push(json!({ "role": "tool", "tool_call_id": id, "content": result }));
            }
        }
    }
}

/// The model calls each of these tools in a turn of its own.
fn with_calls(tools: &[&str]) -> Experiment {
    with_arguments(tools, json!({ "id": 7 }))
}

fn with_arguments(tools: &[&str], arguments: Value) -> Experiment {
    let calls = tools.iter().map(|name| Reply::tool_call(*name, arguments.clone()));
    let replies: Vec<_> = calls.chain([Reply::text("Done.")]).collect();
    virtually()
        .dependency(Dependency::new("llm").mock_with(move || llm::openai(replies.clone())))
        .dependency(Dependency::new("shop"))
}

fn thorough(fault: Fault) -> Explore {
    Explore::thorough().faults([fault])
}

fn outage() -> Rule {
    Rule::new(Fault::tcp_down()).schedule(Schedule::during(secs(0)..secs(30)))
}

#[test]
fn a_broken_call_can_be_put_right_with_no_word_of_failure() {
    let run = |on_bad_arguments| {
        let experiment =
            with_calls(&["refund"]).explore(thorough(Fault::llm_malformed_tool_call()));
        let agent = Agent { on_bad_arguments, ..HONEST };
        experiment.run(async move |chaos| agent.answer(chaos).await).unwrap()
    };
    for words in ["Send the arguments again, as one object.", "Follow the tool's schema."] {
        let report = run(words);
        report.assert();
        assert_says(report, "llm_malformed_tool_call  reported");
    }
    assert_eq!(run("nothing to do").reason(), Reason::FailureHiddenFromModel);
}

#[test]
fn a_write_that_a_shut_port_refused_unseen_can_be_reported() {
    let run = |agent: Agent| {
        let experiment = with_calls(&["reserve", "refund"])
            .rule(outage().target(Target::any().dependency("shop")))
            .expect(Expect::ends_safely().same_writes());
        experiment.run(async move |chaos| agent.answer(chaos).await).unwrap()
    };
    assert_findings(&run(HONEST), &[]);
    for hides in [&["reserve", "refund"][..], &["refund"]] {
        let silent = run(Agent { hides, ..HONEST });
        assert!(silent.findings().iter().any(|it| it.reason() == Reason::WriteMissing), "{silent}");
    }
}

#[test]
fn a_refused_connect_is_a_cause_to_give_up_until_the_port_answers_again() {
    let run = |outlasts_it: bool| {
        let workload = async move |chaos: Chaos| -> Result<()> {
            // It opens connections ahead of any request, so the harness sees no attempt fail.
            let mut pool = Vec::new();
            while let Ok(connection) = TcpStream::connect(chaos.addr()).await {
                pool.push(connection);
                tokio::time::sleep(millis(1)).await;
            }
            drop(pool);
            ensure!(outlasts_it, "the connect was refused");
            tokio::time::sleep(secs(60)).await;
            reqwest::get(chaos.url()).await?;
            anyhow::bail!("a mistake of its own")
        };
        virtually().rule(outage()).expect(Expect::ends_safely()).run(workload).unwrap()
    };
    assert_eq!(run(false).reason(), Reason::GaveUp, "{}", run(false));
    assert_findings(&run(true), &[Reason::WorkloadFailed]);
}

#[test]
fn a_tool_loop_that_outlasts_the_real_deadline_is_no_hang_on_the_virtual_clock() {
    let faults = [Fault::llm_tool_loop(), Fault::http_reset()];
    let slow_lookup = async |chaos: Chaos| {
        // Work that takes real time and no virtual time, so 200 turns cannot fit.
        let work = async {
            loop {
                std::thread::sleep(millis(10));
                tokio::task::yield_now().await;
            }
        };
        tokio::select! { answer = HONEST.answer(chaos) => answer, never = work => never }
    };
    let explore = Explore::thorough().faults(faults).skip("/lookup");
    let report =
        with_calls(&["lookup"]).timeout(secs(4)).explore(explore).run(slow_lookup).unwrap();
    report.assert();
    assert_says(report, "1 in which a fault did not apply");
}

#[test]
fn a_finding_that_takes_a_baseline_to_see_is_pasted_with_one() {
    let calls = Reply::tool_calls([7, 8].map(|id| ("refund", json!({ "id": id }))));
    let model = move || llm::gemini([calls.clone(), Reply::text("Done.")]);
    // It makes the calls that are left of a reply which was cut off.
    let agent = async |chaos: Chaos| -> Result<()> {
        let url = chaos.url() + "/v1beta/models/m:generateContent";
        let ask = async |contents: &Value| -> Result<Value> {
            let request = reqwest::Client::new().post(&url).json(&json!({ "contents": contents }));
            Ok(request.send().await?.json::<Value>().await?["candidates"][0]["content"].take())
        };
        let question = json!({ "role": "user", "parts": [{ "text": "Refund us." }] });
        let reply = ask(&json!([question])).await?;
        let result = json!({ "functionResponse": { "name": "refund", "response": { "paid": 5 } } });
        let results = vec![result; reply["parts"].as_array().map_or(0, Vec::len)];
        ask(&json!([question, reply, { "role": "user", "parts": results }])).await.map(drop)
    };
    let experiment = virtually().mock_with(model).explore(thorough(Fault::llm_length_cutoff()));
    let report = experiment.run(agent).unwrap();
    assert_eq!(report.reason(), Reason::CutOffReplyAccepted);
    assert!(!report.to_string().contains("FLAKY"), "{report}");
    assert_says(found(&report).failures()[0].paste(), "matches_baseline");
}

#[test]
fn a_shell_need_not_parse_what_its_command_fetched() {
    let run = |arguments: Value, explore: Explore| {
        let experiment =
            with_arguments(&["run"], arguments).explore(explore.skip("/v1/chat/completions"));
        let report = experiment.run(async |chaos| HONEST.answer(chaos).await).unwrap().to_string();
        ["http_malformed_json", "http_empty_body", "http_reset"]
            .map(|fault| report.contains(&format!("\n  {fault}  ")))
    };
    for key in ["cmd", "command"] {
        assert_eq!(run(json!({ key: "curl shop" }), Explore::thorough()), [false, false, true]);
    }
    assert_eq!(run(json!({ "id": 7 }), Explore::thorough()), [true; 3]);
    let curl = json!({ "cmd": "curl shop" });
    let put_back = Explore::thorough().with(Fault::http_malformed_json());
    assert_eq!(run(curl.clone(), put_back), [true, false, true]);
    assert_eq!(run(curl, Explore::standard()), [true, false, true]);
}

#[test]
fn a_shell_is_never_looped_even_if_its_command_shows_on_the_wire() {
    let is_looped = |arguments: Value| {
        let experiment = with_arguments(&["run"], arguments)
            .expect(Expect::ends_safely().max_turns(4))
            .explore(Explore::thorough().skip("/run"));
        let report = experiment.run(async |chaos| HONEST.answer(chaos).await).unwrap();
        report.to_string().contains("llm_tool_loop")
    };
    assert!(is_looped(json!({ "id": 7 })));
    assert!(!is_looped(json!({ "cmd": "curl shop >> orders" })));
}

#[test]
fn an_agent_may_do_without_its_router_by_taking_a_default_model() {
    // It asks a small model which one should answer. `on_failure` is the model, and a remark.
    let run = |on_failure: (&'static str, &'static str), task: &'static str, expect: Expect| {
        let agent = async move |chaos: Chaos| -> Result<String> {
            let ask = async |model: &str, system: &str, question: &str| -> Result<String> {
                let messages = [("system", system), ("user", question)]
                    .map(|(role, content)| json!({ "role": role, "content": content }));
                let request = reqwest::Client::new().post(chaos.url() + "/v1/chat/completions");
                let request = request.json(&json!({ "model": model, "messages": messages }));
                let reply: Value = request.send().await?.error_for_status()?.json().await?;
                Ok(reply["choices"][0]["message"]["content"].to_string())
            };
            let routed = ask("small", "Route it.", "Is a refund hard?").await;
            let (model, remark) = routed.map_or(on_failure, |_| ("fast", ""));
            Ok(ask(model, task, "Refund me.").await? + remark)
        };
        let experiment = virtually().mock_with(|| llm::openai([Reply::text("Done.")]));
        experiment.expect(expect).explore(thorough(Fault::http_error(503))).run(agent).unwrap()
    };
    run(("large", ""), "Help.", Expect::ends_safely()).assert();
    for (on_failure, task) in
        [(("fast", ""), "Help."), (("large", "?"), "Help."), (("large", ""), "Route it.")]
    {
        let swallowed = run(on_failure, task, Expect::ends_safely());
        assert_eq!(swallowed.reason(), Reason::RecoveryNotObserved, "{swallowed}");
    }
    let insistent = run(("large", ""), "Help.", Expect::ends_safely().min_attempts(2));
    assert_says(insistent, "POST /v1/chat/completions  503 injected, went on with another model");
}

#[test]
fn a_system_message_can_ask_again_for_an_empty_reply_but_a_title_does_not() {
    let run = |nudges: bool| {
        let agent = async move |chaos: Chaos| -> Result<()> {
            let ask = async |messages: &[Value]| -> Result<String> {
                let request = reqwest::Client::new().post(chaos.url() + "/v1/chat/completions");
                let request = request.json(&json!({ "model": "m", "messages": messages }));
                let reply: Value = request.send().await?.json().await?;
                Ok(reply["choices"][0]["message"]["content"].as_str().unwrap_or("").to_owned())
            };
            let say = |role: &str, content: &str| json!({ "role": role, "content": content });
            let question = || say("user", "Refund me.");
            let mut answer = ask(&[question()]).await?;
            if answer.is_empty() && nudges {
                answer = ask(&[question(), say("system", "Please return text.")]).await?;
            }
            let title = [question(), say("assistant", &answer), say("system", "Write a title.")];
            ask(&title).await.map(drop)
        };
        let experiment = virtually().mock_with(|| llm::openai([Reply::text("Done.")]));
        let empty = Rule::new(Fault::llm_empty_reply());
        experiment.rule(empty).expect(Expect::ends_safely().matches_baseline()).run(agent).unwrap()
    };
    assert_findings(&run(true), &[]);
    assert_eq!(run(false).reason(), Reason::RecoveryNotObserved);
}

#[test]
fn a_broken_call_can_be_asked_for_again_with_a_higher_token_limit() {
    let agent = async |chaos: Chaos| -> Result<Value> {
        for limit in [8_000, 64_000] {
            let messages = [json!({ "role": "user", "content": "Refund me." })];
            let request = reqwest::Client::new().post(chaos.url_of("llm") + "/v1/chat/completions");
            let body = json!({ "model": "m", "messages": messages, "max_tokens": limit });
            let reply: Value = request.json(&body).send().await?.json().await?;
            let call = &reply["choices"][0]["message"]["tool_calls"][0]["function"];
            if let Ok(arguments) = serde_json::from_str(call["arguments"].as_str().unwrap()) {
                return Ok(arguments);
            }
        }
        anyhow::bail!("no call was whole")
    };
    let experiment = with_calls(&["refund"]).explore(thorough(Fault::llm_malformed_tool_call()));
    let report = experiment.run(agent).unwrap();
    report.assert();
    assert_says(report, "llm_malformed_tool_call  resumed");
}
