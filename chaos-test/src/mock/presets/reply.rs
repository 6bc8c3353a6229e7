//! One line of a model's script.

use serde_json::Value;

use crate::plan::Error;
use crate::plan::error::require;

/// One thing that a scripted model says. See [`llm`](crate::llm) for how one is picked.
///
/// ```
/// use chaos_test::{Reply, json};
///
/// let replies = [
///     Reply::tool_call("find_order", json!({ "id": 7 })),
///     Reply::text("It ships today."),
///     Reply::text("Sorry, I could not look it up.").when("unavailable"),
/// ];
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Reply {
    pub(super) text: Option<String>,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) when: Option<String>,
}

impl Reply {
    /// An answer in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), calls: Vec::new(), when: None }
    }

    /// A call of one tool. The arguments are a JSON object.
    pub fn tool_call(name: impl Into<String>, arguments: Value) -> Self {
        Self::tool_calls([(name, arguments)])
    }

    /// Calls of several tools at once.
    pub fn tool_calls(calls: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments)).collect();
        Self { text: None, calls, when: None }
    }

    /// Gives this reply whenever a user or a tool has said `text` since the model last spoke.
    pub fn when(mut self, text: impl Into<String>) -> Self {
        self.when = Some(text.into());
        self
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let says_something = self.text.is_some() || !self.calls.is_empty();
        require(says_something, "tool_calls", "must hold at least one call")?;
        require(self.when.as_deref() != Some(""), "when", "must not be empty")?;
        self.calls.iter().try_for_each(|(name, arguments)| {
            require(!name.is_empty(), "name", "a tool's name must not be empty")?;
            require(arguments.is_object(), "arguments", "must be a JSON object")
        })
    }
}
