//! One tool of a scripted MCP server.

use serde_json::{Value, json};

use crate::protocol::json::set;
use crate::protocol::mcp;

/// A tool of a scripted MCP server, which gives one result whatever its arguments.
///
/// ```
/// use chaos_test::{MockTool, json};
///
/// let charge = MockTool::new("charge", "ok");
/// let find = MockTool::new("find_order", json!({ "id": 7, "status": "shipped" }));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct MockTool {
    pub(super) name: String,
    result: Value,
}

impl MockTool {
    /// A string is sent as text, and other JSON as its text. An object is `structuredContent` too.
    pub fn new(name: impl Into<String>, result: impl Into<Value>) -> Self {
        Self { name: name.into(), result: result.into() }
    }

    pub(super) fn listing(&self) -> Value {
        let description = format!("The {} tool.", self.name);
        json!({ "name": self.name, "description": description, "inputSchema": { "type": "object" } })
    }

    pub(super) fn result(&self) -> Value {
        let text = self.result.as_str().map_or_else(|| self.result.to_string(), str::to_owned);
        let mut result = mcp::tool_result(&text, false);
        if self.result.is_object() {
            set(&mut result, "structuredContent", self.result.clone());
        }
        result
    }
}
