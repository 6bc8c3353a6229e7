use std::fmt::Write;

use serde_json::{Map, Value};

use super::Digest;
use crate::plan::{Dialect, SameCall};

/// Hashes a JSON body by its meaning, without the parts that change from attempt to attempt.
pub(super) fn hash(body: &Value, source: &[u8], same_call: &SameCall, dialect: Dialect) -> Digest {
    let (mut body, numbers) = with_numbers_set_aside(body, source);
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
    let mut exact = String::new();
    if !numbers.is_empty() {
        take_back_numbers(&mut body, &numbers, &mut exact);
    }
    let mut text = serde_json::to_vec(&body).expect("a value is JSON");
    text.extend(exact.bytes());
    Digest::of(text)
}

/// Parsing rounds all but 64-bit integers, which would make two amounts one. So each other number
/// is kept as text, and a float in its place says which.
fn with_numbers_set_aside<'a>(body: &Value, source: &'a [u8]) -> (Value, Vec<&'a str>) {
    let set_aside = || {
        let (mut rest, mut text, mut numbers) =
            (str::from_utf8(source).ok()?, String::new(), vec![]);
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at_checked(token_length(rest.as_bytes()))?;
            if is_rounded(token) {
                _ = write!(text, "{}.0", numbers.len());
                numbers.push(token);
            } else {
                text.push_str(token);
            }
        }
        Some((serde_json::from_str(&text).ok()?, numbers))
    };
    has_float(body).then(set_aside).flatten().unwrap_or_else(|| (body.clone(), Vec::new()))
}

fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        _ => value.is_f64(),
    }
}

/// Of the string or number that valid JSON goes on with. Anything else is taken byte by byte.
fn token_length(json: &[u8]) -> usize {
    match json[0] {
        b'"' => {
            let is_escaped = |quote: usize| {
                json[..quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
            };
            let end = memchr::memchr_iter(b'"', json).skip(1).find(|quote| !is_escaped(*quote));
            end.map_or(json.len(), |quote| quote + 1)
        }
        b'-' | b'0'..=b'9' => {
            let in_number =
                |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
            json.iter().take_while(in_number).count()
        }
        _ => 1,
    }
}

fn is_rounded(token: &str) -> bool {
    match token.as_bytes()[0] {
        // `-0` parses as a float.
        b'-' => !token.parse::<i64>().is_ok_and(i64::is_negative),
        b'0'..=b'9' => token.parse::<u64>().is_err(),
        _ => false,
    }
}

/// Lists the numbers that are still in the body, in its order, and blanks their places.
fn take_back_numbers(value: &mut Value, numbers: &[&str], exact: &mut String) {
    let mut below = |value| take_back_numbers(value, numbers, exact);
    match value {
        Value::Array(items) => items.iter_mut().for_each(&mut below),
        Value::Object(fields) => fields.values_mut().for_each(&mut below),
        Value::Number(place) if place.is_f64() => {
            if let Some(number) = place.as_f64().and_then(|index| numbers.get(index as usize)) {
                exact.extend([" ", normalised(number).as_deref().unwrap_or(number)]);
                *value = Value::from(0.0);
            }
        }
        _ => {}
    }
}

/// One spelling for `1.50`, `15e-1` and `0.15E+1`. `None` if the exponent is absurd.
fn normalised(number: &str) -> Option<String> {
    let (sign, size) = number.split_at(usize::from(number.starts_with('-')));
    let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    let shift = whole.len() as i64 - significant.len() as i64;
    Some(match significant.trim_start_matches('0') {
        "" => format!("{sign}0"),
        digits => format!("{sign}{digits}e{}", exponent.parse::<i64>().ok()?.checked_add(shift)?),
    })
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
