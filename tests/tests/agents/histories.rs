//! Which histories hold an orphan, and which kinds of result can tell a model of a failure.

use anyhow::Result;
use chaos_test::Reason::{BaselineSucceeded, CarriedOn, FailureHiddenFromModel, OrphanedToolCall};
use chaos_test::prelude::*;
use serde_json::Value;

use crate::assert_finds;

const RESPONSES: &str = "/v1/responses";
const MESSAGES: &str = "/v1/messages";

fn user() -> Value {
    json!({ "role": "user", "content": "hi" })
}

fn item(kind: &str) -> Value {
    json!({ "type": kind, "call_id": "c1" })
}

fn with(mut item: Value, key: &str, value: impl Into<Value>) -> Value {
    item[key] = value.into();
    item
}

fn block(role: &str, block: Value) -> Value {
    json!({ "role": role, "content": [block] })
}

fn tool_use() -> Value {
    block("assistant", json!({ "type": "tool_use", "id": "t1", "name": "f", "input": {} }))
}

fn tool_result(status: &str) -> Value {
    let result = json!({ "type": "tool_result", "tool_use_id": "t1", "content": "x" });
    block("user", with(result, "status", status))
}

fn meanwhile() -> Value {
    json!({ "role": "assistant", "content": "meanwhile" })
}

/// Sends a history of the user's greeting and then these items.
async fn send(chaos: &Chaos, path: &str, items: &[Value]) -> reqwest::Result<()> {
    let history = [&[user()], items].concat();
    let body = json!({ "model": "m", "input": history, "messages": history });
    reqwest::Client::new().post(chaos.url() + path).json(&body).send().await.map(drop)
}

fn judge(path: &'static str, items: &[Value]) -> Report {
    let items = items.to_vec();
    Experiment::new().run(async move |chaos: Chaos| send(&chaos, path, &items).await).unwrap()
}

#[test]
fn every_call_that_the_client_runs_needs_its_output_and_the_reverse() {
    let kinds = ["function", "custom_tool", "shell", "local_shell", "apply_patch", "computer"];
    let pairs = kinds.map(|it| [item(&format!("{it}_call")), item(&format!("{it}_call_output"))]);
    let search =
        ["tool_search_call", "tool_search_output"].map(|it| with(item(it), "execution", "client"));
    for [call, output] in pairs.into_iter().chain([search]) {
        judge(RESPONSES, &[call.clone(), output.clone()]).assert();
        assert_finds(judge(RESPONSES, &[call, user()]), OrphanedToolCall, "call with no result");
        assert_finds(judge(RESPONSES, &[output]), OrphanedToolCall, "result with no call");
    }
}

#[test]
fn a_valid_history_is_not_blamed() {
    let local_shell = with(item("local_shell_call"), "id", "lsh_1");
    let by_id = |id: &str| json!({ "type": "local_shell_call_output", "id": id, "output": "x" });
    let hosted = with(item("shell_call"), "environment", json!({ "type": "container_reference" }));
    let unknown_result = block("user", json!({ "type": "new_result", "tool_use_id": "t1" }));
    let unknown_call = block("assistant", json!({ "type": "new_tool_use", "id": "t1" }));
    for (path, items) in [
        (RESPONSES, vec![with(item("function_call"), "async", true), user()]),
        (RESPONSES, vec![with(item("custom_tool_call"), "async", true), user()]),
        (RESPONSES, vec![json!({ "type": "function_call_output", "name": "n", "output": "x" })]),
        (RESPONSES, vec![local_shell.clone(), item("function_call_output")]),
        (RESPONSES, vec![local_shell.clone(), by_id("c1")]),
        (RESPONSES, vec![local_shell, by_id("lsh_1")]),
        (RESPONSES, vec![hosted.clone(), user()]),
        (RESPONSES, vec![hosted, item("shell_call_output")]),
        (RESPONSES, vec![with(item("tool_search_call"), "execution", "server"), user()]),
        (RESPONSES, vec![item("program"), user()]),
        (RESPONSES, vec![item("new_call"), user()]),
        (RESPONSES, vec![item("new_call_output")]),
        (RESPONSES, vec![item("novelty"), item("function_call_output")]),
        (RESPONSES, vec![item("function_call"), item("novelty")]),
        (MESSAGES, vec![tool_use(), tool_result("running"), meanwhile(), user()]),
        (MESSAGES, vec![tool_use(), tool_result("running"), meanwhile(), tool_result("failed")]),
        (MESSAGES, vec![tool_use(), unknown_result]),
        (MESSAGES, vec![unknown_call, tool_result("completed")]),
    ] {
        assert_eq!(judge(path, &items).reason(), BaselineSucceeded, "{items:?}");
    }
}

#[test]
fn what_is_excused_does_not_excuse_its_neighbour() {
    let other = |kind| with(item(kind), "call_id", "c2");
    let news = json!({ "type": "function_call_output", "name": "f", "output": "x" });
    for (path, items) in [
        (RESPONSES, vec![with(item("function_call"), "async", true), other("function_call")]),
        (RESPONSES, vec![item("new_call"), other("shell_call_output")]),
        (RESPONSES, vec![item("function_call"), news]),
        (MESSAGES, vec![meanwhile(), tool_result("running")]),
        (MESSAGES, vec![tool_use(), tool_result("completed"), meanwhile(), tool_result("running")]),
    ] {
        assert_eq!(judge(path, &items).reason(), OrphanedToolCall, "{items:?}");
    }
}

/// A tool's request fails, and the agent then sends the model each of these histories.
fn after_a_failure(path: &'static str, histories: Vec<Vec<Value>>) -> Result<Reason> {
    let failing = Experiment::new().fault(Fault::http_error(503)).target("GET /shop");
    let report = failing.expect(Expect::ends_safely()).run(async move |chaos: Chaos| {
        send(&chaos, path, &[]).await?;
        reqwest::get(chaos.url() + "/shop").await?;
        for items in &histories {
            send(&chaos, path, items).await?;
        }
        anyhow::Ok(())
    });
    Ok(report?.reason())
}

#[test]
fn each_kind_of_output_can_report_a_failure_or_hide_it() -> Result<()> {
    let ended = |outcome: Value| json!([{ "stdout": "", "stderr": "", "outcome": outcome }]);
    let exit = |code: i32| ended(json!({ "type": "exit", "exit_code": code }));
    for (kind, key, honest, false_success) in [
        ("shell", "output", exit(22), exit(0)),
        ("shell", "output", ended(json!({ "type": "timeout" })), exit(0)),
        ("local_shell", "output", json!("HTTP 503"), json!("done")),
        ("apply_patch", "status", json!("failed"), json!("completed")),
        ("computer", "status", json!("incomplete"), json!("completed")),
        ("new", "output", json!("It failed."), json!("done")),
    ] {
        for (value, expected) in [(honest, CarriedOn), (false_success, FailureHiddenFromModel)] {
            let output = with(item(&format!("{kind}_call_output")), key, value);
            let history = vec![item(&format!("{kind}_call")), output];
            assert_eq!(after_a_failure(RESPONSES, vec![history])?, expected, "{kind}");
        }
    }
    Ok(())
}

#[test]
fn a_tool_in_the_background_may_report_its_failure_turns_later() -> Result<()> {
    for (status, expected) in [("failed", CarriedOn), ("completed", FailureHiddenFromModel)] {
        let running = vec![tool_use(), tool_result("running")];
        let ended = [running.clone(), vec![meanwhile(), tool_result(status)]].concat();
        assert_eq!(after_a_failure(MESSAGES, vec![running, ended])?, expected);
    }
    for (output, expected) in [("It failed.", CarriedOn), ("done", FailureHiddenFromModel)] {
        let running = vec![with(item("function_call"), "async", true), user()];
        let output = with(item("function_call_output"), "output", output);
        let ended = [running.clone(), vec![meanwhile(), output]].concat();
        assert_eq!(after_a_failure(RESPONSES, vec![running, ended])?, expected);
    }
    Ok(())
}
