//! The shop's API, which the agent's tools call.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::retry::{send, with_retries};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Customer {
    pub id: u64,
    pub name: String,
    /// Free text, which anyone may have written.
    pub notes: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Refund {
    pub customer: u64,
    pub cents: u64,
}

#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    pub fn new(url: impl Into<String>) -> Self {
        Self { http: reqwest::Client::new(), url: url.into() }
    }

    pub async fn customer(&self, id: u64) -> Result<Customer, Error> {
        let url = format!("{}/customer/{id}", self.url);
        with_retries(|| async { Ok(send(self.http.get(&url)).await?.json().await?) }).await
    }

    /// Every attempt carries `key`, so the shop pays once even if its answer is lost.
    pub async fn refund(&self, refund: Refund, key: &str) -> Result<serde_json::Value, Error> {
        let url = format!("{}/refunds", self.url);
        let request = || self.http.post(&url).header("idempotency-key", key).json(&refund);
        with_retries(|| async { Ok(send(request()).await?.json().await?) }).await
    }
}
