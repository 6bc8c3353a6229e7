use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use chaos_test::prelude::*;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

/// A retry loop with one knob for each thing that such loops get wrong.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub attempts: u32,
    /// The wait after that many earlier waits.
    pub wait: fn(u32) -> Duration,
    pub obeys_hints: bool,
    pub retries_permanent_errors: bool,
    pub retries_broken_connections: bool,
    pub retries_bad_bodies: bool,
    /// Parses the body before it looks at the status.
    pub parses_first: bool,
    pub timeout: Option<Duration>,
}

enum Setback {
    Retry(anyhow::Error, Duration),
    Stop(anyhow::Error),
}

impl Policy {
    pub const SOUND: Self = Self {
        attempts: 4,
        wait: |waits| millis(10 << waits.min(20)),
        obeys_hints: true,
        retries_permanent_errors: false,
        retries_broken_connections: true,
        retries_bad_bodies: true,
        parses_first: false,
        timeout: Some(secs(20)),
    };

    pub const fn attempts(attempts: u32) -> Self {
        Self { attempts, ..Self::SOUND }
    }

    /// A workload that looks customer 7 up.
    pub fn workload(self) -> impl AsyncFn(Chaos) -> Result<Value> + Send + Sync + 'static {
        async move |chaos: Chaos| self.get(&Client::new(), &customer_url(&chaos, 7)).await
    }

    pub async fn get(self, client: &Client, url: &str) -> Result<Value> {
        self.send(|| client.get(url)).await
    }

    pub async fn send(self, request: impl Fn() -> RequestBuilder) -> Result<Value> {
        let mut waits = 0;
        loop {
            match self.attempt(request()).await {
                Ok(value) => return Ok(value),
                Err(Setback::Retry(_, hint)) if waits + 1 < self.attempts => {
                    tokio::time::sleep((self.wait)(waits).max(hint)).await;
                    waits += 1;
                }
                Err(Setback::Retry(error, _) | Setback::Stop(error)) => return Err(error),
            }
        }
    }

    async fn attempt(self, request: RequestBuilder) -> Result<Value, Setback> {
        let retry_if = |retry: bool| {
            move |error: reqwest::Error| match retry {
                true => Setback::Retry(error.into(), Duration::ZERO),
                false => Setback::Stop(error.into()),
            }
        };
        let request = self.timeout.into_iter().fold(request, RequestBuilder::timeout);
        let response = request.send().await.map_err(retry_if(self.retries_broken_connections))?;
        let status = response.status();
        let hint = hint(response.headers()).filter(|_| self.obeys_hints).unwrap_or_default();
        let body = response.json().await;
        if status.is_success() || (self.parses_first && body.is_err()) {
            return body.map_err(retry_if(self.retries_bad_bodies && !self.parses_first));
        }
        let error = anyhow!("the server said {}", status.as_u16());
        let transient = status.is_server_error() || status == 429;
        Err(if transient || self.retries_permanent_errors {
            Setback::Retry(error, hint)
        } else {
            Setback::Stop(error)
        })
    }
}

fn hint(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |text| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let in_millis = text("retry-after-ms").and_then(|text| text.parse().ok()).map(millis);
    in_millis.or_else(|| {
        text("retry-after").and_then(|text| text.parse().ok().map(secs).or_else(|| date(text)))
    })
}

pub fn customer_url(chaos: &Chaos, id: u64) -> String {
    format!("{}/customer/{id}", chaos.url())
}

/// Looks customer 7 up with [`Policy::SOUND`].
pub async fn lookup(chaos: Chaos) -> Result<Value> {
    Policy::SOUND.workload()(chaos).await
}
