//! A route's event stream, and where a client takes it up again.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use crate::plan::Error;
use crate::plan::error::{require, sane_duration};
use crate::protocol::sse;

/// One event of [`MockResponse::sse`](crate::MockResponse::sse). Text or JSON converts to one.
///
/// ```
/// use chaos_test::prelude::*;
/// use chaos_test::MockEvent;
///
/// let first = MockEvent::data("one").id("1").retry(millis(100));
/// let second = MockEvent::from(json!({ "n": 2 })).id("2").event("count");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct MockEvent {
    data: String,
    id: Option<String>,
    event: Option<String>,
    retry: Option<Duration>,
}

impl MockEvent {
    /// An event that holds this text.
    pub fn data(data: impl Into<String>) -> Self {
        Self { data: data.into(), id: None, event: None, retry: None }
    }

    /// Its id. A request that has it as `Last-Event-ID` gets the events after it.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Its name.
    pub fn event(mut self, name: impl Into<String>) -> Self {
        self.event = Some(name.into());
        self
    }

    /// Tells the client to wait this long before it reconnects.
    pub fn retry(mut self, wait: Duration) -> Self {
        self.retry = Some(wait);
        self
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        // A header loses the spaces at its ends, so such an id could never come back.
        let is_sound = |text: &String| {
            !text.is_empty() && text.trim() == text && !text.contains(char::is_control)
        };
        let problem = "must be one line of text, with no space at either end";
        require(self.id.iter().all(is_sound), "id", problem)?;
        require(self.event.iter().all(is_sound), "event", problem)?;
        self.retry.map_or(Ok(()), |wait| sane_duration("retry", wait))
    }

    fn written(&self) -> String {
        let retry = self.retry.map(|wait| format!("retry: {}\n", wait.as_millis()));
        let rest = sse::write(self.event.as_deref(), self.id.as_deref(), &self.data);
        retry.unwrap_or_default() + &rest
    }
}

impl From<&str> for MockEvent {
    fn from(data: &str) -> Self {
        Self::data(data)
    }
}

impl From<String> for MockEvent {
    fn from(data: String) -> Self {
        Self::data(data)
    }
}

impl From<Value> for MockEvent {
    fn from(data: Value) -> Self {
        Self::data(data.to_string())
    }
}

pub(super) fn validate(events: &[MockEvent]) -> Result<(), Error> {
    events.iter().try_for_each(MockEvent::validate)?;
    let mut seen = HashSet::new();
    let are_distinct = events.iter().filter_map(|it| it.id.as_ref()).all(|id| seen.insert(id));
    require(are_distinct, "sse", "two events have the same id, so a client could not resume")
}

/// The events after the one with this id, or all if none has it. None if it was the last.
pub(super) fn stream(events: &[MockEvent], last_id: Option<&[u8]>) -> Option<String> {
    let has = |id, event: &MockEvent| event.id.as_ref().is_some_and(|own| own.as_bytes() == id);
    let rest = match last_id.and_then(|id| events.iter().position(|event| has(id, event))) {
        Some(seen) => Some(&events[seen + 1..]).filter(|rest| !rest.is_empty())?,
        None => events,
    };
    Some(rest.iter().map(MockEvent::written).collect())
}
