//! A tree as YAML text. Unquoted scalars stay as they were typed, which no serialiser can promise.

use std::fmt::Write;

use crate::scenario::parse::is_null;
use crate::scenario::problem::printable;
use crate::scenario::scalar::json_literal;
use crate::scenario::tree::{MapEntry, Node, Value};

/// A collection that is no longer than this on one line is written so.
const SHORT: usize = 60;
/// YAML looks no further than 1,024 characters for the `:` of a key that has no `?`.
const LONGEST_IMPLICIT_KEY: usize = 1000;

pub(in crate::scenario) fn document(root: &Node) -> String {
    block(root).into_iter().map(|line| line + "\n").collect()
}

fn block(node: &Node) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in node.entries() {
        let mut key = string(&entry.key);
        if key.len() > LONGEST_IMPLICIT_KEY {
            lines.push(format!("? {}", std::mem::take(&mut key)));
        }
        match one_line(&entry.value) {
            Some(value) => lines.push(format!("{key}: {value}")),
            None => {
                lines.push(format!("{key}:"));
                lines.extend(block(&entry.value).iter().map(|line| format!("  {line}")));
            }
        }
    }
    for item in node.items() {
        let own = one_line(item).map_or_else(|| block(item), |line| vec![line]);
        let starts = ["- "].into_iter().chain(std::iter::repeat("  "));
        lines.extend(starts.zip(own).map(|(start, line)| format!("{start}{line}")));
    }
    lines
}

fn one_line(node: &Node) -> Option<String> {
    let parts: Vec<_> = match &node.value {
        Value::Null => return Some("null".to_owned()),
        Value::Plain(text) if json_literal(text).is_some() || is_bare(text) => {
            return Some(text.to_string());
        }
        Value::Plain(text) | Value::Quoted(text) => return Some(string(text)),
        Value::Map(entries) if entries.is_empty() => return Some("{}".to_owned()),
        _ if node.children().any(Node::is_map) => return None,
        Value::List(items) => items.iter().map(one_line).collect::<Option<_>>()?,
        Value::Map(entries) => {
            let pair = |it: &MapEntry| Some(string(&it.key) + ": " + &one_line(&it.value)?);
            entries.iter().map(pair).collect::<Option<_>>()?
        }
    };
    let inner = parts.join(", ");
    (inner.len() <= SHORT)
        .then(|| if node.is_map() { format!("{{ {inner} }}") } else { format!("[{inner}]") })
}

/// Whether it needs no quotes, inside brackets or out.
fn is_bare(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || "/._".contains(c))
        && text.chars().all(|c| c.is_alphanumeric() || " /._-*:=".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.starts_with("...")
}

fn string(text: &str) -> String {
    let reads_as_text = !is_null(text)
        && Node::plain(text).flag().is_err()
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && Node::plain(text).number().is_err();
    if is_bare(text) && reads_as_text {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        let own = c.to_string();
        match c {
            '"' | '\\' | '\n' | '\t' => quoted.extend(c.escape_default()),
            _ if matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') || printable(&own) != own => {
                _ = write!(quoted, "\\u{:04x}", c as u32)
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
