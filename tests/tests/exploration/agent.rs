//! The example's support agent in small, with one shipped bug planted in it at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::path;
use chaos_test::wiremock::{Mock, ResponseTemplate};
use reqwest::{Client, RequestBuilder, Response};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bug {
    None,
    IgnoresRetryAfter,
    RetriesAnEmptyAccount,
    RetriesABadRequest,
    ChokesOnAnErrorPage,
    StacksTwoRetryLayers,
    RetriesOnlyTheHeaders,
    RefundsWithoutAKey,
    MakesAFreshKeyEachAttempt,
    LosesACallToAClosedConnection,
    TakesAShortStreamAsWhole,
    MissesAnErrorInTheStream,
    HasNoTimeout,
    DecodesEachChunkAlone,
    ShowsTheModelAnErrorPage,
    LeavesAToolCallUnanswered,
    /// It heeds a hint on the first failure only, so one fault alone shows nothing.
    HeedsOnlyTheFirstHint,
}

pub fn model() -> Dependency {
    Dependency::new("llm").mock(llm::openai([
        Reply::tool_call("find_customer", json!({ "id": 7 })),
        Reply::tool_call("refund", json!({ "customer": 7, "cents": 500 })),
        Reply::text("Refunded 5 €, Zoë."),
    ]))
}

pub fn shop() -> Dependency {
    let answer = |at, json| {
        Mock::given(path(at)).respond_with(ResponseTemplate::new(200).set_body_json(json))
    };
    Dependency::new("shop").mock_with(move || {
        [("/customer/7", json!({ "id": 7 })), ("/refunds", json!({ "status": "paid" }))]
            .into_iter()
            .map(|(at, json)| answer(at, json))
            .collect::<Vec<_>>()
    })
}

enum Trouble {
    Transient(String, Option<Duration>),
    Permanent(String),
}

pub type Result<T, E = String> = std::result::Result<T, E>;
type Tried<T> = Result<T, Trouble>;

fn transient(cause: impl ToString) -> Trouble {
    Trouble::Transient(cause.to_string(), None)
}

#[derive(Default)]
struct Turn {
    text: String,
    call: [String; 3],
}

struct Agent {
    bug: Bug,
    http: Client,
    chaos: Chaos,
}

pub async fn answer(chaos: Chaos, bug: Bug) -> Result<String> {
    let agent = Agent { bug, http: Client::new(), chaos };
    let mut messages = vec![json!({ "role": "user", "content": "My mug came chipped." })];
    for _ in 0..8 {
        let Turn { text, call: [id, name, arguments] } = agent.ask(&messages).await?;
        if name.is_empty() {
            return Ok(text);
        }
        let call = json!({ "id": id, "function": { "name": name, "arguments": arguments } });
        messages.push(json!({ "role": "assistant", "tool_calls": [call] }));
        let result = match agent.tool(&id, &name, &arguments).await {
            Ok(result) => result.to_string(),
            Err(error) if bug == Bug::ShowsTheModelAnErrorPage => error,
            Err(_) if bug == Bug::LeavesAToolCallUnanswered => continue,
            Err(error) => return Err(error),
        };
        messages.push(json!({ "role": "tool", "tool_call_id": id, "content": result }));
    }
    Err("no answer".into())
}

impl Agent {
    async fn ask(&self, messages: &[Value]) -> Result<Turn> {
        let url = self.chaos.url_of("llm") + "/v1/chat/completions";
        let body = json!({ "model": "gpt-5", "messages": messages, "stream": true });
        self.retried(async || self.read(self.send(self.http.post(&url).json(&body)).await?).await)
            .await
    }

    async fn tool(&self, id: &str, name: &str, arguments: &str) -> Result<Value> {
        let arguments: Value = serde_json::from_str(arguments).map_err(|_| "bad arguments")?;
        let (shop, attempts) = (self.chaos.url_of("shop"), AtomicU64::new(0));
        let request = || {
            let refund = self.http.post(format!("{shop}/refunds")).json(&arguments);
            match (name, self.bug) {
                ("find_customer", _) => self.http.get(format!("{shop}/customer/7")),
                (_, Bug::RefundsWithoutAKey) => refund,
                (_, Bug::MakesAFreshKeyEachAttempt) => {
                    refund.header("idempotency-key", attempts.fetch_add(1, Ordering::Relaxed))
                }
                _ => refund.header("idempotency-key", id),
            }
        };
        let whole = async || self.send(request()).await?.json().await.map_err(transient);
        match self.bug {
            Bug::RetriesOnlyTheHeaders => {
                let response = self.retried(async || self.send(request()).await).await?;
                response.json().await.map_err(|_| "bad body".into())
            }
            Bug::StacksTwoRetryLayers => {
                let inner = async || match self.tried(&whole).await {
                    Err(Trouble::Transient(cause, _)) => Err(transient(cause)),
                    outcome => outcome,
                };
                self.retried(inner).await
            }
            _ => self.retried(whole).await,
        }
    }

    async fn retried<T>(&self, attempt: impl AsyncFn() -> Tried<T>) -> Result<T> {
        let tried = self.tried(attempt).await;
        tried.map_err(|(Trouble::Transient(cause, _) | Trouble::Permanent(cause))| cause)
    }

    async fn tried<T>(&self, attempt: impl AsyncFn() -> Tried<T>) -> Tried<T> {
        for failures in 0..3 {
            let hint = match (attempt().await, self.bug) {
                (Err(Trouble::Transient(..)), Bug::IgnoresRetryAfter) => None,
                (Err(Trouble::Transient(..)), Bug::HeedsOnlyTheFirstHint) if failures > 0 => None,
                (Err(Trouble::Transient(_, hint)), _) => hint,
                (outcome, _) => return outcome,
            };
            tokio::time::sleep(millis(200 << failures).max(hint.unwrap_or_default())).await;
        }
        attempt().await
    }

    async fn send(&self, request: RequestBuilder) -> Tried<Response> {
        let request =
            if self.bug == Bug::HasNoTimeout { request } else { request.timeout(secs(5)) };
        let response = request.send().await.map_err(|error| match self.bug {
            Bug::LosesACallToAClosedConnection if !error.is_timeout() => {
                Trouble::Permanent("the connection closed".into())
            }
            _ => transient(error.without_url()),
        })?;
        let status = response.status().as_u16();
        if status < 400 {
            return Ok(response);
        }
        let hint = response.headers().get("retry-after");
        let hint = hint.and_then(|value| value.to_str().ok()?.parse().ok()).map(secs);
        let body = response.text().await.unwrap_or_default();
        let worth_retrying = match (status, self.bug) {
            (_, Bug::ChokesOnAnErrorPage) if body.starts_with('<') => false,
            (400, bug) => bug == Bug::RetriesABadRequest,
            (429, bug) => !body.contains("insufficient_quota") || bug == Bug::RetriesAnEmptyAccount,
            _ => status >= 500,
        };
        let cause = match self.bug {
            Bug::ShowsTheModelAnErrorPage => body,
            _ => format!("the server answered {status}"),
        };
        Err(if worth_retrying {
            Trouble::Transient(cause, hint)
        } else {
            Trouble::Permanent(cause)
        })
    }

    async fn read(&self, mut response: Response) -> Tried<Turn> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(transient)? {
            match self.bug {
                Bug::DecodesEachChunkAlone => body.extend(String::from_utf8_lossy(&chunk).bytes()),
                _ => body.extend(chunk),
            }
        }
        let mut turn = Turn::default();
        for data in
            String::from_utf8_lossy(&body).lines().filter_map(|line| line.strip_prefix("data:"))
        {
            let event: Value = serde_json::from_str(data).map_err(transient)?;
            let text = |pointer: &str| event.pointer(&format!("/choices/0{pointer}"))?.as_str();
            turn.text.extend(text("/delta/content"));
            for (part, key) in
                turn.call.iter_mut().zip(["id", "function/name", "function/arguments"])
            {
                part.extend(text(&format!("/delta/tool_calls/0/{key}")));
            }
            match (event.get("error"), text("/finish_reason")) {
                (Some(_), _) if self.bug == Bug::MissesAnErrorInTheStream => return Ok(turn),
                (Some(_), _) => return Err(transient("the stream holds an error")),
                (None, Some(_)) => return Ok(turn),
                (None, None) => {}
            }
        }
        match self.bug {
            Bug::TakesAShortStreamAsWhole => Ok(turn),
            _ => Err(transient("the stream ended early")),
        }
    }
}
