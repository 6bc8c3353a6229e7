//! A stream whose reply has been edited. Each provider writes anew only the events that must change.

use serde_json::{Value, json};

use crate::protocol::json::overlay;
use crate::protocol::sse::{self, Event};

#[derive(Clone, Copy)]
pub(crate) struct EditedStream<'a> {
    /// As the upstream sent them.
    pub(crate) events: &'a [Event],
    /// The JSON of each event.
    pub(crate) data: &'a [Value],
    /// The reply that they carried.
    pub(crate) before: &'a Value,
    pub(crate) after: &'a Value,
}

impl<'a> EditedStream<'a> {
    pub(super) fn events(self) -> impl Iterator<Item = (&'a Event, &'a Value)> {
        self.events.iter().zip(self.data)
    }

    /// The reply's own fields that the edit has changed, other than these.
    pub(super) fn changed_fields(self, except: &[&str]) -> Value {
        let mut changed = json!({});
        overlay(&mut changed, self.after, |key, value| {
            !except.contains(&key) && self.before[key] != *value
        });
        changed
    }
}

pub(super) fn unchanged(event: &Event) -> String {
    sse::write(event.name.as_deref(), event.id.as_deref(), &event.data)
}

/// The same event with this JSON.
pub(super) fn holding(event: &Event, data: &Value) -> String {
    sse::write(event.name.as_deref(), event.id.as_deref(), &data.to_string())
}
