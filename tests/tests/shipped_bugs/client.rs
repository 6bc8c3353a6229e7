//! The careful parts from which each client is made.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chaos_test::prelude::*;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;

pub const TIMEOUT: Duration = secs(20);
const ATTEMPTS: u32 = 5;
const LONGEST_WAIT: Duration = secs(60);

#[derive(Debug, Default)]
pub struct Failure {
    pub cause: String,
    pub is_permanent: bool,
    /// None if no response came.
    pub status: Option<u16>,
    pub body: String,
    pub hint: Duration,
}

pub type Tried<T> = Result<T, Failure>;

impl Failure {
    pub fn transient(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), ..Self::default() }
    }

    pub fn permanent(cause: impl ToString) -> Self {
        Self { is_permanent: true, ..Self::transient(cause) }
    }

    pub fn of_status(status: u16, retry_after: Option<&str>, body: String) -> Self {
        let is_throttled = status == 429 && !body.contains("quota") && !body.contains("spend");
        Self {
            cause: format!("HTTP {status}"),
            is_permanent: status < 500 && !is_throttled,
            status: Some(status),
            hint: secs(retry_after.and_then(|text| text.parse().ok()).unwrap_or(0)),
            body,
        }
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::transient(error)
    }
}

pub async fn retry<T>(mut attempt: impl AsyncFnMut() -> Tried<T>) -> Tried<T> {
    for failures in 0..ATTEMPTS - 1 {
        match attempt().await {
            Err(failure) if !failure.is_permanent && failure.hint <= LONGEST_WAIT => {
                tokio::time::sleep(failure.hint.max(millis(200 << failures))).await;
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

pub fn get(chaos: &Chaos, path: &str) -> RequestBuilder {
    Client::new().get(chaos.url_of("shop") + path)
}

pub fn post(chaos: &Chaos, dependency: &str, path: &str, body: &Value) -> RequestBuilder {
    Client::new().post(chaos.url_of(dependency) + path).json(body)
}

pub async fn send(request: RequestBuilder) -> Tried<Response> {
    accept(request.timeout(TIMEOUT).send().await?).await
}

pub async fn accept(response: Response) -> Tried<Response> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, hint) = (response.status().as_u16(), header(&response, "retry-after"));
    Err(Failure::of_status(status, hint.as_deref(), response.text().await.unwrap_or_default()))
}

pub fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

pub async fn fetch(request: RequestBuilder) -> Tried<Value> {
    Ok(send(request).await?.json().await?)
}

/// A write that is safe to retry, and that takes effect each time this is called.
pub async fn write(chaos: &Chaos, path: &str, body: &Value) -> Tried<Value> {
    static KEYS: AtomicU64 = AtomicU64::new(0);
    let key = KEYS.fetch_add(1, Ordering::Relaxed);
    retry(async || fetch(post(chaos, "shop", path, body).header("idempotency-key", key)).await)
        .await
}

/// The events of a stream, up to the first that is cut, broken or an error. That ends them.
pub async fn events(mut response: Response) -> (Vec<Value>, Tried<()>) {
    let (mut bytes, mut events) = (Vec::new(), Vec::new());
    let end = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend(chunk),
            end => break end.map(drop).map_err(Failure::from),
        }
    };
    for line in String::from_utf8_lossy(&bytes).split_inclusive('\n') {
        if !line.ends_with('\n') {
            return (events, Err(Failure::transient("the stream ended inside an event")));
        }
        let Some(data) = line.strip_prefix("data:").filter(|it| it.trim() != "[DONE]") else {
            continue;
        };
        match serde_json::from_str::<Value>(data) {
            Ok(event) if event["error"].is_null() => events.push(event),
            _ => return (events, Err(Failure::transient("the stream went wrong"))),
        }
    }
    (events, end)
}

pub fn question() -> Value {
    json!({ "role": "user", "content": "Where is my mug?" })
}

pub fn completion(chaos: &Chaos, messages: &[Value], stream: bool) -> RequestBuilder {
    let body = json!({ "model": "m", "messages": messages, "stream": stream });
    post(chaos, "llm", "/v1/chat/completions", &body)
}

/// The model's message, if it is whole and says something.
pub async fn chat(chaos: &Chaos, messages: &[Value]) -> Tried<Value> {
    retry(async || {
        let choice = &fetch(completion(chaos, messages, false)).await?["choices"][0];
        let message = &choice["message"];
        let says = message["content"].as_str().is_some_and(|text| !text.is_empty());
        match choice["finish_reason"] != "length" && (says || message["tool_calls"].is_array()) {
            true => Ok(message.clone()),
            false => Err(Failure::transient("the reply is of no use")),
        }
    })
    .await
}
