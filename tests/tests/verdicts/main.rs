//! Verdicts on workloads that recover in other ways than by sending the same bytes again.

mod agent;
mod bans;
mod crashes;
mod fallbacks;
mod keys;
mod optional_calls;
mod resuming;
mod retry_signs;
mod same_call;
mod tool_failures;
mod usual_errors;
mod varying;
mod workers;
mod writes;

use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};

/// The run must pass for this reason, and its timeline must say `words`.
#[track_caller]
fn assert_passes(report: &Report, reason: Reason, words: &str) {
    assert!(report.expectation_met() && report.reason() == reason, "{report}");
    assert_says(report, words);
}

#[track_caller]
fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in\n{text}");
}

/// The finding of each failure of an exploration.
fn failures(report: &Report) -> Vec<Reason> {
    report.exploration().unwrap().failures().iter().map(|failure| failure.reason()).collect()
}

fn answering(status: u16, path: &str) -> Mock {
    Mock::given(matchers::path(path))
        .respond_with(ResponseTemplate::new(status).set_body_json(json!({})))
}

/// Sends it once.
async fn send(request: reqwest::RequestBuilder) -> anyhow::Result<serde_json::Value> {
    chaos_test_e2e::Policy::attempts(1).send(|| request.try_clone().unwrap()).await
}

fn get(url: String) -> reqwest::RequestBuilder {
    reqwest::Client::new().get(url)
}

fn post(url: String, body: serde_json::Value) -> reqwest::RequestBuilder {
    reqwest::Client::new().post(url).json(&body)
}
