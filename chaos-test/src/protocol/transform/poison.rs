//! Finds a reply's text and plants a payload in it. The payload is data: nothing here reads it.

use serde_json::Value;

use super::Cause;
use crate::plan::{Dialect, Poison, ReplyEdit};
use crate::protocol::json::{items_at, remove, text_at};
use crate::protocol::model::ModelApi;

pub(super) struct Poisoning {
    payload: String,
    appends: bool,
    pointer: Option<String>,
}

impl Poisoning {
    pub(super) fn of(edit: &ReplyEdit) -> Option<Self> {
        let ReplyEdit::Poison { strategy, payload, pointer } = edit.clone() else { return None };
        Some(Self { payload, appends: strategy == Poison::PartialHallucination, pointer })
    }

    pub(super) fn nothing_to_change(&self) -> Cause {
        match self.pointer {
            Some(_) => "the response has no JSON string at `pointer`",
            None => "the response has no text, and no `content` or `text` field; give a `pointer`",
        }
    }

    /// A model's text is one answer, in however many parts it came.
    pub(super) fn model_reply(&self, api: &dyn ModelApi, reply: &mut Value) -> Result<(), Cause> {
        if let Some(pointer) = &self.pointer {
            return self.plant_in_all(text_at(reply, pointer));
        }
        let mut texts = api.texts(reply);
        texts.retain(|text| !text.is_empty());
        let last = texts.pop().ok_or("the model's reply has no text")?;
        if !self.appends {
            texts.into_iter().for_each(String::clear);
        }
        self.plant_in_all([last])
    }

    /// Changes a body or an event's data. `is_plain` says that it may be text and not JSON.
    pub(super) fn document(
        &self,
        dialect: Dialect,
        text: &str,
        is_plain: bool,
    ) -> Result<String, Cause> {
        match serde_json::from_str::<Value>(text) {
            Ok(mut json) if !is_plain || json.is_object() || json.is_array() => {
                self.json(dialect, &mut json).map(|()| json.to_string())
            }
            _ if is_plain
                && self.pointer.is_none()
                && dialect != Dialect::Mcp
                && !text.is_empty() =>
            {
                let mut text = text.to_owned();
                self.plant_in_all([&mut text]).map(|()| text)
            }
            _ => Err(self.nothing_to_change()),
        }
    }

    fn json(&self, dialect: Dialect, json: &mut Value) -> Result<(), Cause> {
        if let Some(pointer) = &self.pointer {
            let inner = pointer.strip_prefix("/result/structuredContent").unwrap_or(pointer);
            let in_a_result = (dialect == Dialect::Mcp).then(|| self.field_of_result(json, inner));
            return in_a_result
                .and_then(Result::ok)
                .map_or_else(|| self.plant_in_all(text_at(json, pointer)), Ok);
        }
        if dialect != Dialect::Mcp {
            return self.plant_in_all(strings(json, true, is_text_key));
        }
        let result = json.get_mut("result").ok_or("the response is not a JSON-RPC result")?;
        // A client that prefers the structured copy of a result must not get a clean one.
        let mut structured = remove(result, "structuredContent");
        let in_structured = self.plant_in_all(strings(&mut structured, true, |_| true));
        let in_text = self.plant_in_all(strings(result, true, is_text_key));
        if in_structured.is_ok() {
            crate::protocol::json::set(result, "structuredContent", structured);
        }
        in_text.or(in_structured)
    }

    /// A tool's JSON comes twice, structured and as text, and a client may read either.
    fn field_of_result(&self, response: &mut Value, pointer: &str) -> Result<(), Cause> {
        let mut outcome =
            self.plant_in_all(text_at(response, &format!("/result/structuredContent{pointer}")));
        for text in items_at(response, "/result/content")
            .iter_mut()
            .filter_map(|part| text_at(part, "/text"))
        {
            if let Ok(mut copy) = serde_json::from_str::<Value>(text)
                && self.plant_in_all(text_at(&mut copy, pointer)).is_ok()
            {
                (*text, outcome) = (copy.to_string(), Ok(()));
            }
        }
        outcome
    }

    fn plant_in_all<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a mut String>,
    ) -> Result<(), Cause> {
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

fn is_text_key(key: &str) -> bool {
    matches!(key, "content" | "text")
}

/// The strings whose nearest key is a wanted one. `counts` stands in for that key at the top.
fn strings(value: &mut Value, counts: bool, wanted: fn(&str) -> bool) -> Vec<&mut String> {
    match value {
        Value::String(text) if counts => vec![text],
        Value::Array(items) => {
            items.iter_mut().flat_map(|item| strings(item, counts, wanted)).collect()
        }
        Value::Object(fields) => {
            fields.iter_mut().flat_map(|(key, field)| strings(field, wanted(key), wanted)).collect()
        }
        _ => Vec::new(),
    }
}
