//! Reads and edits JSON of any shape. Unlike `Value`'s `IndexMut`, nothing here can panic.

use serde_json::Value;

/// Whether a lax parser may read an object or an array from a body that starts so. Some take a
/// byte-order mark, UTF-16, UTF-32 or a comment.
pub(crate) fn may_open_a_document(start: &[u8]) -> bool {
    let is_padding =
        |byte: &u8| byte.is_ascii_whitespace() || b"\0\xef\xbb\xbf\xfe\xff".contains(byte);
    let mut significant = start.iter().filter(|byte| !is_padding(byte));
    match significant.next() {
        Some(b'{' | b'[') => true,
        Some(b'/') => matches!(significant.next(), Some(b'*' | b'/')),
        Some(_) => false,
        None => start.trim_ascii_start().is_empty(),
    }
}

/// An array's items, and none for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Google's APIs take one object where a list is meant.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    if value.is_object() { std::slice::from_ref(value) } else { items(value) }
}

/// Google's APIs take a field in either spelling.
pub(crate) fn field<'a>(object: &'a Value, camel: &str, snake: &str) -> &'a Value {
    object.get(camel).unwrap_or(&object[snake])
}

pub(crate) fn into_items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

/// A string's text, and none for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items_at<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

pub(crate) fn text_at<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut String> {
    match value.pointer_mut(pointer)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

pub(crate) fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Value::Object(fields) = object {
        fields.insert(key.to_owned(), value.into());
    }
}

pub(crate) fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}

/// A copy of `object` with the fields of `changes` set on it.
pub(crate) fn with(object: &Value, changes: Value) -> Value {
    let mut copy = object.clone();
    overlay(&mut copy, &changes, |_, _| true);
    copy
}

/// Copies into `object` those fields of `changes` that `wanted` picks.
pub(crate) fn overlay(object: &mut Value, changes: &Value, wanted: impl Fn(&str, &Value) -> bool) {
    for (key, value) in changes.as_object().into_iter().flatten() {
        if wanted(key, value) {
            set(object, key, value.clone());
        }
    }
}

/// Adds to the string at `key`, or starts it.
pub(crate) fn append(object: &mut Value, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => set(object, key, more),
    }
}

/// Calls `visit` with each string inside `value` and its nearest key, which at the top is `key`.
pub(crate) fn visit_strings(key: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(key, text),
        Value::Array(items) => items.iter().for_each(|item| visit_strings(key, item, visit)),
        Value::Object(fields) => fields.iter().for_each(|(key, it)| visit_strings(key, it, visit)),
        _ => {}
    }
}

/// Every string inside `value`, a line each.
pub(crate) fn all_text(value: &Value) -> String {
    let mut lines = String::new();
    visit_strings("", value, &mut |_, text| lines.extend([text, "\n"]));
    lines
}

fn first_half(text: &str) -> &str {
    let middle = text.char_indices().nth(text.chars().count() / 2);
    middle.map_or("", |(at, _)| &text[..at])
}

pub(crate) fn halve(text: &mut String) {
    text.truncate(first_half(text).len());
}

pub(crate) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// The start of some JSON text, which is sure not to parse.
pub(crate) fn broken(json: &str) -> String {
    match first_half(json) {
        half if half.trim().is_empty() || is_valid(half) => format!("{half}{{"),
        half => half.to_owned(),
    }
}
