//! The part of a JSON body that makes a call what it is.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::{Digest, Rule};
use crate::plan::Dialect;
use crate::plan::varying::Field;

/// Hashes a JSON body by its meaning, without the parts that change from attempt to attempt.
pub(super) fn hash(body: &Value, source: &[u8], rule: Rule<'_>, dialect: Dialect) -> Digest {
    let (mut body, numbers) = canonical(body, source, rule, dialect);
    if rule.is_general() && rule.same_call.varying.in_requests() {
        each_leaf(&mut body, &mut String::new(), &numbers, &mut |pointer, text| {
            rule.same_call.varying.mask(&Field::Body(pointer.to_owned()), text)
        });
    }
    let mut exact = String::new();
    if !numbers.is_empty() {
        take_back_numbers(&mut body, &numbers, &mut exact);
    }
    let mut text = serde_json::to_vec(&body).expect("a value is JSON");
    text.extend(exact.bytes());
    Digest::of(text)
}

/// Each value that counts, as text, in the body's order.
pub(super) fn fields(source: &[u8], rule: Rule<'_>, dialect: Dialect) -> Vec<(Field, String)> {
    let body = serde_json::from_slice(source).unwrap_or_default();
    let ((mut body, numbers), mut found) = (canonical(&body, source, rule, dialect), Vec::new());
    each_leaf(&mut body, &mut String::new(), &numbers, &mut |pointer, text| {
        found.push((Field::Body(pointer.to_owned()), text.to_owned()));
        None
    });
    found
}

/// Calls `visit` with each scalar's text and its pointer, in which an index is `*`. What it
/// returns takes the scalar's place.
fn each_leaf(
    value: &mut Value,
    pointer: &mut String,
    numbers: &[&str],
    visit: &mut dyn FnMut(&str, &str) -> Option<String>,
) {
    let mut below = |segment: &str, value: &mut Value| {
        let length = pointer.len();
        pointer.extend(["/", &segment.replace('~', "~0").replace('/', "~1")]);
        each_leaf(value, pointer, numbers, visit);
        pointer.truncate(length);
    };
    let replacement = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| below("*", item)),
        Value::Object(fields) => return fields.iter_mut().for_each(|(key, it)| below(key, it)),
        Value::String(text) => visit(pointer, text),
        _ => match set_aside(value, numbers) {
            Some(number) => visit(pointer, number),
            None => visit(pointer, &value.to_string()),
        },
    };
    if let Some(text) = replacement {
        *value = text.into();
    }
}

/// The number whose place this value holds.
fn set_aside<'a>(value: &Value, numbers: &[&'a str]) -> Option<&'a str> {
    numbers.get(value.as_f64().filter(|_| value.is_f64())? as usize).copied()
}

/// The body without what never counts, and the numbers that were set aside.
fn canonical<'a>(
    body: &Value,
    source: &'a [u8],
    rule: Rule<'_>,
    dialect: Dialect,
) -> (Value, Vec<&'a str>) {
    let (mut body, numbers) = with_numbers_set_aside(body, source);
    for pointer in &rule.same_call.ignored_pointers {
        remove(&mut body, pointer, rule.is_general());
    }
    let forget = |message| forget_rpc_ids(message, rule.is_general());
    match &mut body {
        Value::Object(request) if matches!(dialect, Dialect::Model(_)) => {
            request.remove("stream");
            request.remove("stream_options");
        }
        Value::Object(message) => forget(message),
        Value::Array(batch) => batch.iter_mut().filter_map(Value::as_object_mut).for_each(forget),
        _ => {}
    }
    // Another crate in the build may have asked serde_json to keep keys in their order.
    body.sort_all_objects();
    (body, numbers)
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
        _ => {
            if let Some(number) = set_aside(value, numbers) {
                exact.extend([" ", normalised(number).as_deref().unwrap_or(number)]);
                *value = Value::from(0.0);
            }
        }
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

fn remove(value: &mut Value, pointer: &str, has_wildcards: bool) {
    let Some(rest) = pointer.strip_prefix('/') else { return *value = Value::Null };
    let (segment, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (key, is_any) =
        (segment.replace("~1", "/").replace("~0", "~"), has_wildcards && segment == "*");
    match value {
        Value::Object(fields) if rest.is_empty() => fields.retain(|own, _| !is_any && *own != key),
        Value::Object(fields) => {
            for (_, field) in fields.iter_mut().filter(|(own, _)| is_any || **own == key) {
                remove(field, rest, has_wildcards);
            }
        }
        // An item becomes null, since removing it would shift those that other pointers mean.
        Value::Array(items) => {
            for (_, item) in (0..).zip(items).filter(|(at, _)| is_any || key == u64::to_string(at))
            {
                remove(item, rest, has_wildcards);
            }
        }
        _ => {}
    }
}

/// Whether a key of MCP's `_meta` gives each attempt a span of its own. Each tracer has its names,
/// such as `traceparent`, `sentry-trace` and `_dd_trace_context`.
fn is_trace_context(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["trace", "baggage", "x-b3-"].iter().any(|word| key.contains(word)) || key == "b3"
}

pub(super) fn is_traced(body: &Value) -> bool {
    let has_context = |message: &Value| {
        let meta = message["params"]["_meta"].as_object();
        meta.is_some_and(|meta| meta.keys().any(|key| is_trace_context(key)))
    };
    has_context(body) || body.as_array().is_some_and(|batch| batch.iter().any(has_context))
}

fn forget_rpc_ids(message: &mut Map<String, Value>, and_traces: bool) {
    // In a response the id is all that says what it answers.
    if !(message.contains_key("jsonrpc") && message.contains_key("method")) {
        return;
    }
    message.remove("id");
    let Some(Value::Object(params)) = message.get_mut("params") else { return };
    if let Some(Value::Object(meta)) = params.get_mut("_meta") {
        meta.retain(|key, _| key != "progressToken" && !(and_traces && is_trace_context(key)));
        if meta.is_empty() {
            params.remove("_meta");
        }
    }
    if params.is_empty() {
        message.remove("params");
    }
}
