//! The named values of a body, in each of the usual formats.

use serde_json::Value;

use crate::protocol::{json, sse};
use crate::recording::{Message, headers};

/// What is visited: a name, its value, and whether it is the code of an OAuth request.
pub(super) type Visit<'a> = dyn FnMut(&str, &str, bool) + 'a;

/// False if the body is in none of these formats.
pub(super) fn visit_fields(Message { headers, body }: &Message, visit: &mut Visit<'_>) -> bool {
    let text = String::from_utf8_lossy(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    if headers::is_an_event_stream(headers) {
        sse::events(body).for_each(|event| in_json("", &event.json(), visit));
    } else if headers.get("content-type").is_some_and(|it| it.starts_with("multipart/")) {
        in_multipart(&text, visit);
    } else if text.trim_start().starts_with('<') {
        in_xml(&text, visit);
    } else {
        return in_documents(&text, visit);
    }
    true
}

/// One JSON document, or several in a row. False if the text starts with none.
fn in_documents(text: &str, visit: &mut Visit<'_>) -> bool {
    let documents = serde_json::Deserializer::from_str(text).into_iter().map_while(Result::ok);
    json::may_open_a_document(text.as_bytes())
        && documents.map(|json| in_json("", &json, visit)).count() > 0
}

fn in_json(name: &str, json: &Value, visit: &mut Visit<'_>) {
    match json {
        // A tool's arguments and its result are JSON inside a string.
        Value::String(text) if in_documents(text, visit) => {}
        Value::String(text) => visit(name, text, false),
        Value::Number(number) => visit(name, &number.to_string(), false),
        Value::Array(items) => items.iter().for_each(|item| in_json(name, item, visit)),
        Value::Object(fields) => {
            if let Some(code) = json["code"].as_str().filter(|_| fields.contains_key("grant_type"))
            {
                visit("code", code, true);
            }
            for (key, value) in fields {
                in_json(if key == "value" { name } else { key }, value, visit);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

fn in_multipart(text: &str, visit: &mut Visit<'_>) {
    for part in text.split("\r\n--") {
        let Some((head, value)) = part.split_once("\r\n\r\n") else { continue };
        let name = head.split_once("; name=").and_then(|(_, it)| it.split([';', '\r']).next());
        if !in_documents(value, visit) {
            visit(name.unwrap_or_default().trim_matches('"'), value, false);
        }
    }
}

fn in_xml(text: &str, visit: &mut Visit<'_>) {
    let text = text.replace("<![CDATA[", "").replace("]]>", "");
    for (tag, value) in text.split('<').filter_map(|element| element.split_once('>')) {
        let (name, attributes) = tag.split_once(char::is_whitespace).unwrap_or((tag, ""));
        if !name.starts_with('/') {
            visit(name, value.trim(), false);
        }
        for pair in Vec::from_iter(attributes.split(['"', '\''])).chunks_exact(2) {
            visit(pair[0].trim().trim_end_matches('='), pair[1], false);
        }
    }
}
