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
    pub(super) thinking: Option<String>,
    pub(super) text: Option<String>,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) when: Option<String>,
    pub(super) when_model: Option<String>,
    pub(super) when_system: Option<String>,
}

impl Reply {
    /// An answer in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Some(text.into()), Vec::new())
    }

    /// A call of one tool. The arguments are a JSON object.
    pub fn tool_call(name: impl Into<String>, arguments: Value) -> Self {
        Self::tool_calls([(name, arguments)])
    }

    /// Calls of several tools at once.
    pub fn tool_calls(calls: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments)).collect();
        Self::new(None, calls)
    }

    fn new(text: Option<String>, calls: Vec<(String, Value)>) -> Self {
        Self { thinking: None, text, calls, when: None, when_model: None, when_system: None }
    }

    /// Adds a call of a tool, after any text and earlier calls.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let reply = Reply::text("Let me look.")
    ///     .and_tool_call("find_order", json!({ "id": 7 }))
    ///     .thinking("The order has an id.");
    /// ```
    pub fn and_tool_call(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.calls.push((name.into(), arguments));
        self
    }

    /// What the model thinks first. It is signed, and a history that brings it back without its
    /// signature is refused wherever the provider would refuse it.
    pub fn thinking(mut self, thinking: impl Into<String>) -> Self {
        self.thinking = Some(thinking.into());
        self
    }

    /// Gives this reply whenever a user or a tool has said `text` since the model last spoke.
    pub fn when(mut self, text: impl Into<String>) -> Self {
        self.when = Some(text.into());
        self
    }

    /// Gives this reply only to requests for this model, where `*` matches any run of characters.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let title = Reply::text("A refund").when_model("*-mini");
    /// ```
    pub fn when_model(mut self, name: impl Into<String>) -> Self {
        self.when_model = Some(name.into());
        self
    }

    /// Gives this reply only to requests whose system prompt holds `text`.
    pub fn when_system(mut self, text: impl Into<String>) -> Self {
        self.when_system = Some(text.into());
        self
    }

    /// Its `when_model` and its `when_system`.
    pub(super) fn audience(&self) -> (Option<&str>, Option<&str>) {
        (self.when_model.as_deref(), self.when_system.as_deref())
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let says_something = self.text.is_some() || !self.calls.is_empty();
        require(says_something, "tool_calls", "must hold at least one call")?;
        for (key, text) in [
            ("thinking", &self.thinking),
            ("when", &self.when),
            ("when_model", &self.when_model),
            ("when_system", &self.when_system),
        ] {
            require(text.as_deref() != Some(""), key, "must not be empty")?;
        }
        self.calls.iter().try_for_each(|(name, arguments)| {
            require(!name.is_empty(), "name", "a tool's name must not be empty")?;
            require(arguments.is_object(), "arguments", "must be a JSON object")
        })
    }
}
