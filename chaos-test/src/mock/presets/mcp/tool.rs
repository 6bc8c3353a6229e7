//! One tool of a scripted MCP server.

use serde_json::{Value, json};

use crate::plan::Error;
use crate::plan::error::require;
use crate::protocol::json::{set, with};
use crate::protocol::mcp;

const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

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
    description: Option<String>,
    input_schema: Value,
    annotations: Option<Value>,
}

impl MockTool {
    /// A string is sent as text, and other JSON as its text. An object is `structuredContent` too.
    pub fn new(name: impl Into<String>, result: impl Into<Value>) -> Self {
        let (name, result) = (name.into(), result.into());
        Self { name, result, description: None, input_schema: json!({}), annotations: None }
    }

    /// What `tools/list` says of it.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// The JSON Schema that `tools/list` gives for its arguments. Calls are not checked against it.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let schema = json!({ "properties": { "id": { "type": "integer" } }, "required": ["id"] });
    /// let find = MockTool::new("find_order", "shipped").input_schema(schema);
    /// ```
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.input_schema = schema;
        self
    }

    /// Its `title` and hints, as MCP spells them.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let find = MockTool::new("find_order", "shipped").annotations(json!({ "readOnlyHint": true }));
    /// ```
    pub fn annotations(mut self, annotations: Value) -> Self {
        self.annotations = Some(annotations);
        self
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(!self.name.is_empty(), "tools", "a tool's name must not be empty")?;
        let schema = &self.input_schema;
        let fits = schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object");
        require(fits, "input_schema", "must be the JSON Schema of an object")?;
        let is_known = |(key, value): (&String, &Value)| match key.as_str() {
            "title" => value.is_string(),
            key => HINTS.contains(&key) && value.is_boolean(),
        };
        let are_known = |all: &Value| all.as_object().is_some_and(|all| all.iter().all(is_known));
        let problem = format!("may hold a `title`, and true or false for {}", HINTS.join(", "));
        require(self.annotations.iter().all(are_known), "annotations", &problem)
    }

    pub(super) fn listing(&self) -> Value {
        let usual = || format!("The {} tool.", self.name);
        let mut listing = json!({
            "name": self.name,
            "description": self.description.clone().unwrap_or_else(usual),
            "inputSchema": with(&self.input_schema, json!({ "type": "object" })),
        });
        if let Some(annotations) = &self.annotations {
            set(&mut listing, "annotations", annotations.clone());
        }
        listing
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
