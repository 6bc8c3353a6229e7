//! Finds a reply's text and puts a payload in it. The payload is data: nothing here reads it.

use serde_json::Value;

use super::{Frame, OrSkip, SkipReason, Step, Steps, StreamStage};
use crate::plan::{Dialect, Poison, ReplyEdit};
use crate::protocol::json::{items_at, remove, set, text_at};
use crate::protocol::model::ModelApi;

pub(super) struct Poisoner {
    payload: String,
    appends: bool,
    pointer: Option<String>,
    dialect: Dialect,
}

impl Poisoner {
    pub(super) fn of(edit: &ReplyEdit, dialect: Dialect) -> Option<Self> {
        let ReplyEdit::Poison { strategy, payload, pointer } = edit.clone() else { return None };
        Some(Self { payload, appends: strategy == Poison::PartialHallucination, pointer, dialect })
    }

    fn nothing_to_change(&self) -> SkipReason {
        match self.pointer {
            Some(_) => "the response has no JSON string at `pointer`",
            None => "the response has no text, and no `content` or `text` field; give a `pointer`",
        }
    }

    /// A model's text is one answer, in however many parts it came.
    pub(super) fn model_reply(&self, api: &dyn ModelApi, reply: &mut Value) -> OrSkip {
        if let Some(pointer) = &self.pointer {
            return self.poison_all(text_at(reply, pointer));
        }
        let mut texts = api.texts(reply);
        texts.retain(|text| !text.is_empty());
        let last = texts.pop().ok_or("the model's reply has no text")?;
        if !self.appends {
            for text in texts {
                text.clear();
            }
        }
        self.poison_all([last])
    }

    /// Changes a body or an event's data. `is_plain` says that it may be text and not JSON.
    pub(super) fn document(&self, text: &str, is_plain: bool) -> OrSkip<String> {
        let takes_text = is_plain && self.pointer.is_none() && self.dialect != Dialect::Mcp;
        match serde_json::from_str::<Value>(text) {
            Ok(mut json) if !is_plain || json.is_object() || json.is_array() => {
                self.json(&mut json).map(|()| json.to_string())
            }
            _ if takes_text && !text.is_empty() => {
                let mut text = text.to_owned();
                self.poison_all([&mut text]).map(|()| text)
            }
            _ => Err(self.nothing_to_change()),
        }
    }

    fn json(&self, json: &mut Value) -> OrSkip {
        if let Some(pointer) = &self.pointer {
            let inner = pointer.strip_prefix("/result/structuredContent").unwrap_or(pointer);
            let is_done = self.dialect == Dialect::Mcp && self.field_of_result(json, inner).is_ok();
            return if is_done { Ok(()) } else { self.poison_all(text_at(json, pointer)) };
        }
        if self.dialect != Dialect::Mcp {
            return self.poison_all(strings(json, true, is_text_key));
        }
        let result = json.get_mut("result").ok_or("the response is not a JSON-RPC result")?;
        // A client that prefers the structured copy of a result must not get a clean one.
        let mut structured = remove(result, "structuredContent");
        let in_structured = self.poison_all(strings(&mut structured, true, |_| true));
        let in_text = self.poison_all(strings(result, true, is_text_key));
        if in_structured.is_ok() {
            set(result, "structuredContent", structured);
        }
        in_text.or(in_structured)
    }

    /// A tool's JSON comes twice, structured and as text, and a client may read either.
    fn field_of_result(&self, response: &mut Value, pointer: &str) -> OrSkip {
        let mut outcome =
            self.poison_all(text_at(response, &format!("/result/structuredContent{pointer}")));
        let parts = items_at(response, "/result/content");
        for text in parts.iter_mut().filter_map(|part| text_at(part, "/text")) {
            if let Ok(mut copy) = serde_json::from_str::<Value>(text)
                && self.poison_all(text_at(&mut copy, pointer)).is_ok()
            {
                (*text, outcome) = (copy.to_string(), Ok(()));
            }
        }
        outcome
    }

    fn poison_all<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) -> OrSkip {
        let mut outcome = Err(self.nothing_to_change());
        for text in texts {
            if !self.appends {
                text.clear();
            }
            text.push_str(&self.payload);
            outcome = Ok(());
        }
        outcome
    }
}

/// Poisons every event that has text.
impl StreamStage for Poisoner {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        if let Frame::Event(event) = &frame
            && !event.oversized
            && !event.is_done()
            && let Ok(data) = self.document(&event.data, true)
        {
            steps.push(Step::Fired);
            return steps.send(event.with_data(&data));
        }
        steps.send(frame.into_bytes());
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(self.nothing_to_change());
    }
}

fn is_text_key(key: &str) -> bool {
    matches!(key, "content" | "text")
}

/// The strings whose nearest key is `wanted`. `is_wanted` says that of the key above `value`.
fn strings(value: &mut Value, is_wanted: bool, wanted: fn(&str) -> bool) -> Vec<&mut String> {
    match value {
        Value::String(text) if is_wanted => vec![text],
        Value::Array(items) => {
            items.iter_mut().flat_map(|item| strings(item, is_wanted, wanted)).collect()
        }
        Value::Object(fields) => {
            fields.iter_mut().flat_map(|(key, field)| strings(field, wanted(key), wanted)).collect()
        }
        _ => Vec::new(),
    }
}
