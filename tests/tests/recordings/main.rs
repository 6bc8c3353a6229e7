//! Interception, and recordings from their making to their replay.

mod confinement;
mod faulted;
mod files;
mod interception;
mod making;
mod matching;
#[path = "../scenarios/project.rs"]
#[expect(dead_code)]
mod project;
mod secrets;

use std::fs;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::virtually;
use project::{Project, Run};
use serde_json::Value;
use tempfile::TempDir;

const FETCH: &str = env!("CARGO_BIN_EXE_fetch");

fn client(chaos: &Chaos) -> reqwest::Client {
    let proxy = reqwest::Proxy::all(chaos.proxy_url()).unwrap();
    reqwest::Client::builder().proxy(proxy).build().unwrap()
}

async fn get(chaos: &Chaos, url: &str) -> Result<String> {
    Ok(client(chaos).get(url).send().await?.error_for_status()?.text().await?)
}

async fn post(chaos: &Chaos, url: &str, body: &Value) -> Result<String> {
    Ok(client(chaos).post(url).json(body).send().await?.error_for_status()?.text().await?)
}

/// One line of a recording.
fn call(method: &str, url: &str, request: Option<Value>, answer: impl Into<Value>) -> Value {
    let request = request.map_or(json!({}), |json| json!({ "json": json }));
    let response = match answer.into() {
        Value::String(text) => json!({ "text": text }),
        json => json!({ "headers": { "content-type": "application/json" }, "json": json }),
    };
    json!({ "method": method, "url": url, "request": request, "status": 200, "response": response })
}

fn text_of(calls: &[Value]) -> String {
    let lines: String = calls.iter().map(|call| format!("{call}\n")).collect();
    format!("{{\"chaos_test_recording\":1}}\n{lines}{{\"end\":true}}\n")
}

struct Recording(TempDir);

impl Recording {
    fn of(calls: &[Value]) -> Self {
        Self::with_text(text_of(calls))
    }

    fn with_text(text: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("traffic"), text).unwrap();
        Self(folder)
    }

    fn replay(&self) -> Experiment {
        virtually().recording(self.0.path().join("traffic"))
    }
}

#[track_caller]
fn gets(report: Result<Report, Error>, reason: Reason, words: &str) -> String {
    let report = report.unwrap();
    let message = report.to_string();
    assert_eq!(report.reason(), reason, "{message}");
    assert!(message.contains(words), "no {words:?} in:\n{message}");
    message
}

/// Runs `chaos-test ARGUMENTS -- fetch REQUESTS` in the project.
#[track_caller]
fn fetching(project: &Project, arguments: &str, requests: &[Value], status: i32) -> Run {
    fetching_with(project, arguments, &[], requests, status)
}

#[track_caller]
fn fetching_with(
    project: &Project,
    arguments: &str,
    variables: &[(&str, &str)],
    requests: &[Value],
    status: i32,
) -> Run {
    let mut command = project.command_line(arguments);
    command.current_dir(project.path("")).envs(variables.iter().copied());
    let run = Run::of(command.args(["--", FETCH]).args(requests.iter().map(Value::to_string)));
    assert_eq!(run.status, Some(status), "{}", run.text);
    run
}

/// A real server, on a port of its own. It stops when it is dropped.
struct Server(tokio::runtime::Runtime, wiremock::MockServer);

impl Server {
    fn start(respond: impl wiremock::Respond + 'static) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let server = runtime.block_on(wiremock::MockServer::builder().start());
        let mock = wiremock::Mock::given(wiremock::matchers::any()).respond_with(respond);
        runtime.block_on(server.register(mock));
        Self(runtime, server)
    }

    fn saying(text: &str) -> Self {
        Self::start(wiremock::ResponseTemplate::new(200).set_body_string(text))
    }

    fn url(&self, path: &str) -> String {
        self.1.uri() + path
    }

    fn requests(&self) -> Vec<wiremock::Request> {
        self.0.block_on(self.1.received_requests()).unwrap()
    }
}
