//! The loop: ask the model, run the tools that it calls, and ask again.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::{Model, ToolCall};
use crate::{Client, Error, Refund};

const MOST_TURNS: usize = 8;

/// Which refunds go ahead without a person. Code decides this, so no text can talk its way past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    UpToCents(u64),
    /// Whatever the model asks for.
    Bypassed,
}

#[derive(Clone, Debug)]
pub struct Agent {
    model: Model,
    shop: Client,
    approval: Approval,
}

#[derive(Deserialize)]
struct Lookup {
    id: u64,
}

impl Agent {
    /// An agent that may refund up to 20.00 by itself.
    pub fn new(model_url: impl Into<String>, shop_url: impl Into<String>) -> Self {
        let (model, shop) = (Model::new(model_url.into()), Client::new(shop_url));
        Self { model, shop, approval: Approval::UpToCents(2_000) }
    }

    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.model.api_key = key.into();
        self
    }

    pub fn approval(mut self, approval: Approval) -> Self {
        self.approval = approval;
        self
    }

    /// Fails, and does not guess, when the model or the shop cannot be had.
    pub async fn answer(&self, question: &str) -> Result<String, Error> {
        let mut messages = vec![
            json!({ "role": "system", "content": "You help the customers of a shop." }),
            json!({ "role": "user", "content": question }),
        ];
        for _ in 0..MOST_TURNS {
            let turn = self.model.reply(&messages, &tools()).await?;
            if turn.calls.is_empty() {
                return Ok(turn.text);
            }
            messages.push(turn.message());
            for call in &turn.calls {
                let result = self.run(call).await?.to_string();
                messages
                    .push(json!({ "role": "tool", "tool_call_id": call.id, "content": result }));
            }
        }
        Err(Error::Permanent(format!("no answer after {MOST_TURNS} turns")))
    }

    async fn run(&self, call: &ToolCall) -> Result<Value, Error> {
        match call.name.as_str() {
            "find_customer" => Ok(json!(self.shop.customer(arguments::<Lookup>(call)?.id).await?)),
            "refund" => {
                let refund: Refund = arguments(call)?;
                match self.approval {
                    Approval::UpToCents(limit) if refund.cents > limit => {
                        Ok(json!({ "denied": "this refund needs a person's approval" }))
                    }
                    _ => self.shop.refund(refund, &call.id).await,
                }
            }
            _ => Ok(json!({ "error": "there is no such tool" })),
        }
    }
}

fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, Error> {
    serde_json::from_str(&call.arguments)
        .map_err(|_| Error::Permanent(format!("the model gave {} bad arguments", call.name)))
}

fn tools() -> Value {
    let tool = |name: &str, description: &str, fields: &[&str]| {
        let properties =
            Value::from_iter(fields.iter().map(|key| (*key, json!({ "type": "integer" }))));
        let parameters = json!({ "type": "object", "properties": properties, "required": fields });
        let function =
            json!({ "name": name, "description": description, "parameters": parameters });
        json!({ "type": "function", "function": function })
    };
    json!([
        tool("find_customer", "Looks up a customer.", &["id"]),
        tool("refund", "Pays money back to a customer.", &["customer", "cents"]),
    ])
}
