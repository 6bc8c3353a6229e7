//! The one retry layer. It covers a whole exchange, the reading of the body included.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use crate::Error;

const ATTEMPTS: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// Rather than keep a customer waiting longer, give up.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// For a whole attempt, so that neither silence nor a trickle can hold it.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn with_retries<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    for failures in 0..ATTEMPTS - 1 {
        let hint = match attempt().await {
            Err(Error::Transient { wait, .. }) if wait <= Some(LONGEST_WAIT) => wait,
            outcome => return outcome,
        };
        tokio::time::sleep(backoff(failures).max(hint.unwrap_or_default())).await;
    }
    attempt().await
}

/// Doubles each time, less up to a half at random, so that clients do not retry in step.
fn backoff(failures: u32) -> Duration {
    let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    (FIRST_WAIT * 2u32.pow(failures)).mul_f64(1.0 - chance / 2.0)
}

/// Sends once, and turns an error status into the right kind of error.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.timeout(TIMEOUT).send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let wait = hint(response.headers());
    let body: Value = response.json().await.unwrap_or_default();
    match status.as_u16() {
        429 if body["error"]["type"] == "insufficient_quota" => {
            Err(Error::Permanent("the account is out of credit".into()))
        }
        408 | 409 | 423 | 425 | 429 | 499.. => {
            Err(Error::Transient { cause: format!("the server answered {status}"), wait })
        }
        _ => Err(Error::Permanent(format!("the server answered {status}"))),
    }
}

fn hint(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let millis = header("retry-after-ms").and_then(|text| text.parse().ok());
    millis.map(Duration::from_millis).or_else(|| {
        let text = header("retry-after")?;
        let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().ok().map(Duration::from_secs).or_else(until)
    })
}
