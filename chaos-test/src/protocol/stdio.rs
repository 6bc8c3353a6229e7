//! MCP's stdio transport, in which each line is one JSON-RPC message.

use serde::Deserialize;
use serde_json::Value;

/// The longest line that is passed on, in either direction.
pub(crate) const LONGEST_LINE: usize = 64 << 20;

/// What a line is, as far as pairing requests with responses needs to know.
#[derive(Debug, PartialEq)]
pub(crate) enum Message {
    /// With its id. A batch goes by its first request.
    Request(Value),
    /// With the ids that it answers.
    Response(Vec<Value>),
    /// With the id of the request that its sender no longer waits for.
    Cancellation(Value),
    /// Another notification of MCP's own, or a blank line.
    Upkeep,
    /// A lax server may act on it, though it is owed no response.
    Other,
}

/// The rest of a message may be large, and is skipped.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    id: Value,
    method: Option<String>,
}

impl Message {
    pub(crate) fn of(line: &[u8]) -> Self {
        let parsed = match line.trim_ascii_start().first() {
            None => return Self::Upkeep,
            Some(b'[') => serde_json::from_slice(line),
            Some(_) => serde_json::from_slice(line).map(|only: Envelope| vec![only]),
        };
        let Ok(batch) = parsed else { return Self::Other };
        let (mut answered, mut notifications) = (Vec::new(), Vec::new());
        for Envelope { id, method } in batch {
            match method {
                Some(_) if !id.is_null() => return Self::Request(id),
                Some(method) => notifications.push(method),
                None => answered.push(id),
            }
        }
        match &notifications[..] {
            all if !all.iter().all(|method| method.starts_with("notifications/")) => Self::Other,
            _ if !answered.is_empty() => Self::Response(answered),
            [only] if only == "notifications/cancelled" => {
                let mut message: Value = serde_json::from_slice(line).unwrap_or_default();
                let id = message.pointer_mut("/params/requestId").map(Value::take);
                id.map_or(Self::Upkeep, Self::Cancellation)
            }
            _ => Self::Upkeep,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Message::{self, *};

    #[test]
    fn each_kind_of_line_is_told_apart() {
        for (line, message) in [
            (r#"{"id":0,"method":"m"}"#, Request(json!(0))),
            (r#" [{"method":"notifications/x"},{"id":"a","method":"m"}]"#, Request(json!("a"))),
            (r#"[{"id":1,"result":{}},{"id":2,"error":{}}]"#, Response(vec![json!(1), json!(2)])),
            (
                r#"{"method":"notifications/cancelled","params":{"requestId":7}}"#,
                Cancellation(json!(7)),
            ),
            (r#"{"method":"notifications/cancelled","params":[]}"#, Upkeep),
            ("\r\n", Upkeep),
            (r#"{"id":null,"method":"tools/call"}"#, Other),
            (r#"{"id":1,"method":"m","params":NaN}"#, Other),
            ("starting up", Other),
        ] {
            assert_eq!(Message::of(line.as_bytes()), message, "{line}");
        }
    }
}
