//! Agents in other languages, explored by the command line.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::offline::offline;
use crate::{ANSWER, Grid};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/explored");
const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/explored");

/// The model makes the tool calls, one in each turn, and then answers.
fn explore(command: &[&str], tool_calls: &[Value], explore: Value) -> Grid {
    let is_installed = fs::exists(format!("{TOOLS}/installed")).unwrap();
    assert!(is_installed, "the agents are missing: run tests/interop/setup/explored.sh");
    let calls = tool_calls.iter().map(|call| json!({ "tool_call": call }));
    let replies: Value = calls.chain([json!({ "text": ANSWER })]).collect();
    let customer = json!({ "request": "GET /customers/*", "json": { "name": "Ada" } });
    let env = json!({
        "OPENAI_BASE_URL": "${CHAOS_TEST_URL_LLM}/v1",
        "OPENAI_API_KEY": "unused",
        "NODE_PATH": format!("{TOOLS}/node_modules"),
        "PYTHONUTF8": "1",
    });
    let scenario = json!({
        "dependencies": {
            "llm": { "type": "openai", "replies": replies },
            "shop": { "type": "mock", "routes": [customer] },
            "tools": { "type": "mcp", "tools": { "refund": { "result": "paid" } } },
        },
        "workload": { "command": command, "env": env },
        "explore": explore,
        "expect": { "outcome": "ends_safely", "no_crash": true },
        "timeout": "5m",
    });

    // `offline` has given this process a folder of its own.
    fs::write("agent.yaml", format!("{scenario:#}")).unwrap();
    let mut chaos_test = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    let output = chaos_test.args(["explore", "agent.yaml"]).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    Grid(stdout)
}

fn lookup_and_refund() -> [Value; 2] {
    ["lookup", "refund"].map(|name| json!({ "name": name, "arguments": { "id": 7 } }))
}

#[test]
fn vercel_ai_reports_a_failed_tool_but_mishandles_short_streams() {
    offline(|| {
        let model = "POST /v1/chat/completions";
        let settings = json!({
            "faults": [
                { "type": "http_error_page", "status_code": 504 },
                { "type": "stream_end_early", "at": "before_end" },
                { "type": "llm_quota_exhausted" },
            ],
            // `initialize` races with `GET /mcp`, so their order in the grid could change.
            "skip": [{ "json": { "/method": "initialize" } }],
            "known": [
                {
                    "finding": "TRUNCATED_STREAM_ACCEPTED", "target": model,
                    "why": "a chat stream with no finish reason ends with no error",
                },
                {
                    "finding": "WORKLOAD_CRASHED", "target": { "tool": "refund" },
                    "why": "a `tools/call` whose stream ends with no response never settles",
                },
                {
                    "finding": "ERROR_PAGE_LEAKED", "target": { "tool": "refund" },
                    "why": "the MCP client's error holds the whole body, and is the tool's result",
                },
                {
                    "finding": "RETRIED_PERMANENT_ERROR", "target": model,
                    "why": "every 429 is retried, an empty account's too",
                },
                {
                    "finding": "OUTPUT_CHANGED", "target": model, "faults": ["stream_end_early"],
                    "why": "the tool call of a short stream is dropped, so no answer comes",
                },
            ],
        });
        let grid =
            explore(&["node", &format!("{HERE}/vercel.mjs")], &lookup_and_refund(), settings);
        // The first call is the optional `GET /mcp`, which gets 405 with no fault too.
        let marks = ["ok", "gave up", "ok", "reported", "ok", "K3", "ok"];
        grid.assert_row("http_error_page 504", &marks);
        grid.assert_row("stream_end_early at before_end", &["K1", "K1", "K2", "K1"]);
        grid.assert_row("llm_quota_exhausted", &["K4", "K4", "K4"]);
    });
}

#[test]
fn openai_agents_reports_a_failed_tool_but_crashes_on_an_mcp_503() {
    offline(|| {
        let settings = json!({
            "faults": [
                { "type": "http_error", "status_code": 503 },
                { "type": "llm_quota_exhausted" },
            ],
            // Each run takes seconds, and these calls would show nothing new.
            "skip": [
                { "json": { "/input/1/name": "lookup" } },
                { "json": { "/method": "initialize" } },
            ],
            "known": [
                {
                    "finding": "WORKLOAD_CRASHED", "target": "POST /mcp",
                    "why": "the MCP transport cancels its caller, who gets a raw `CancelledError`",
                },
                {
                    "finding": "RETRIED_PERMANENT_ERROR", "target": "POST /v1/responses",
                    "why": "every 429 is retried, an empty account's too",
                },
            ],
        });
        let (python, script) =
            (format!("{TOOLS}/python/bin/python"), format!("{HERE}/openai_agents.py"));
        let grid = explore(&[&python, &script], &lookup_and_refund(), settings);
        grid.assert_row("http_error 503", &["K1", "ok", "reported", "K1"]);
        grid.assert_row("llm_quota_exhausted", &["K2"]);
    });
}

/// Its requests hold new ids in every run, and nothing here says where.
#[test]
fn codex_resumes_a_short_stream_but_retries_a_401() {
    offline(|| {
        let settings = json!({
            "faults": [
                { "type": "http_lost_response" },
                { "type": "stream_end_early", "at": "before_end" },
                { "type": "llm_auth_error" },
            ],
            "known": [{
                "finding": "RETRIED_PERMANENT_ERROR", "target": "POST /v1/responses",
                "why": "a 401 is retried with the same key",
            }],
        });
        let arguments = json!({
            "cmd": r#"curl -fsS "$CHAOS_TEST_URL_SHOP/customers/7""#,
            // Past this, Codex would go on with the command still running.
            "yield_time_ms": 30_000,
            "login": false,
        });
        let (script, codex) =
            (format!("{HERE}/codex.sh"), format!("{TOOLS}/node_modules/.bin/codex"));
        let curl = json!({ "name": "exec_command", "arguments": arguments });
        let grid = explore(&["sh", &script, &codex], &[curl], settings);
        grid.assert_row("http_lost_response", &["ok", "reported", "ok"]);
        grid.assert_row("stream_end_early at before_end", &["resumed", "resumed"]);
        grid.assert_row("llm_auth_error", &["K1", "K1"]);
    });
}

/// Under `store: false` it must bring the reasoning's encrypted content back, or get no answer.
#[test]
fn codex_tries_a_websocket_once_and_brings_its_thinking_back() {
    offline(|| {
        let call =
            json!({ "name": "exec_command", "arguments": { "cmd": "true", "login": false } });
        let replies = json!([
            { "thinking": "A command will do.", "text": "One moment.", "tool_call": call },
            { "thinking": "It worked.", "text": ANSWER },
        ]);
        let command =
            ["sh".into(), format!("{HERE}/codex.sh"), format!("{TOOLS}/node_modules/.bin/codex")];
        let env = json!({
            "OPENAI_BASE_URL": "${CHAOS_TEST_URL}/v1",
            "OPENAI_API_KEY": "unused",
            "WEBSOCKETS": "true",
        });
        let scenario = json!({
            "dependency": { "type": "openai", "replies": replies },
            "workload": { "command": command, "env": env },
            "timeout": "5m",
        });
        fs::write("agent.yaml", format!("{scenario:#}")).unwrap();
        let mut chaos_test = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
        let output = chaos_test.args(["run", "agent.yaml"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && said.contains(ANSWER), "{said}");
        let sent = ["op-1 GET /v1/responses", "op-2 POST /v1/responses", "op-3 POST /v1/responses"];
        assert!(sent.iter().all(|it| said.contains(it)) && !said.contains("op-4"), "{said}");
    });
}
