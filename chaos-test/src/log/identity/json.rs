use serde_json::{Map, Value};

use super::Digest;
use crate::plan::{Dialect, SameCall};

/// Hashes a JSON body by its meaning, without the parts that change from attempt to attempt.
pub(super) fn hash(body: &Value, source: &[u8], same_call: &SameCall, dialect: Dialect) -> Digest {
    let mut body = body.clone();
    for pointer in &same_call.ignored_pointers {
        remove(&mut body, pointer);
    }
    match &mut body {
        Value::Object(request) if matches!(dialect, Dialect::Model(_)) => {
            request.remove("stream");
            request.remove("stream_options");
        }
        Value::Object(message) => forget_rpc_ids(message),
        Value::Array(batch) => {
            batch.iter_mut().filter_map(Value::as_object_mut).for_each(forget_rpc_ids)
        }
        _ => {}
    }
    // Another crate in the build may have asked serde_json to keep keys in their order.
    body.sort_all_objects();
    let mut text = serde_json::to_vec(&body).expect("a value is JSON");
    text.extend(exact_digits(&body, source).join(" ").bytes());
    Digest::of(text)
}

/// The digits of the integers that are too long to parse exactly, such as an amount in wei.
fn exact_digits<'a>(body: &Value, source: &'a [u8]) -> Vec<&'a str> {
    fn collect(value: &Value, rounded: &mut Vec<f64>) {
        match value {
            Value::Number(number) if number.is_f64() => {
                rounded
                    .extend(number.as_f64().map(f64::abs).filter(|size| *size >= i64::MAX as f64));
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, rounded)),
            Value::Object(fields) => fields.values().for_each(|field| collect(field, rounded)),
            _ => {}
        }
    }
    let mut rounded = Vec::new();
    collect(body, &mut rounded);
    if rounded.is_empty() {
        return Vec::new();
    }
    rounded.sort_by(f64::total_cmp);
    let was_rounded = |digits: &&str| {
        let parsed = serde_json::from_str::<f64>(digits);
        parsed.is_ok_and(|size| rounded.binary_search_by(|other| other.total_cmp(&size)).is_ok())
    };
    let runs =
        source.split(|byte| !byte.is_ascii_digit()).filter_map(|run| str::from_utf8(run).ok());
    let mut digits: Vec<_> = runs.filter(was_rounded).collect();
    digits.sort_unstable();
    digits
}

fn remove(body: &mut Value, pointer: &str) {
    let holder = pointer.rsplit_once('/').and_then(|(parent, key)| {
        Some((
            body.pointer_mut(parent)?.as_object_mut()?,
            key.replace("~1", "/").replace("~0", "~"),
        ))
    });
    if let Some((object, key)) = holder {
        object.remove(&key);
    } else if let Some(element) = body.pointer_mut(pointer) {
        // Removing it would shift the elements that other pointers mean.
        *element = Value::Null;
    }
}

fn forget_rpc_ids(message: &mut Map<String, Value>) {
    // In a response the id is all that says what it answers.
    if !(message.contains_key("jsonrpc") && message.contains_key("method")) {
        return;
    }
    message.remove("id");
    let Some(Value::Object(params)) = message.get_mut("params") else { return };
    if let Some(Value::Object(meta)) = params.get_mut("_meta") {
        meta.remove("progressToken");
        if meta.is_empty() {
            params.remove("_meta");
        }
    }
    if params.is_empty() {
        message.remove("params");
    }
}
