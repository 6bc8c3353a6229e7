//! JSON with its scalars as they were typed, since `serde_json` rounds numbers.

use std::collections::HashSet;

#[derive(Clone)]
pub(super) enum Typed {
    Scalar(String),
    Array(Vec<Typed>),
    Object(Vec<(String, Typed)>),
}

impl Typed {
    /// Takes one value from valid JSON. `None` if a key repeats, which has no agreed meaning.
    pub(super) fn take(rest: &mut &str) -> Option<Self> {
        let first = token(rest);
        let mut items = Vec::new();
        if !matches!(first, "[" | "{") {
            return Some(Self::Scalar(first.to_owned()));
        }
        while !matches!(token(&mut &**rest), "]" | "}") {
            let key =
                if first == "{" { serde_json::from_str(token(rest)).ok()? } else { String::new() };
            items.push((key, Self::take(rest)?));
        }
        token(rest);
        if first == "[" {
            return Some(Self::Array(items.into_iter().map(|(_, item)| item).collect()));
        }
        let keys: HashSet<_> = items.iter().map(|(key, _)| key).collect();
        (keys.len() == items.len()).then_some(Self::Object(items))
    }

    /// The same value with its keys reversed, other spacing, and every character escaped.
    pub(super) fn respelled(&self) -> String {
        let escaped = |text: &str| {
            let units: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            format!("\"{units}\"")
        };
        match self {
            Self::Scalar(text) => {
                serde_json::from_str::<String>(text).map_or(text.clone(), |text| escaped(&text))
            }
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::respelled).collect();
                format!("[ {}\t]", items.join("\r\n,"))
            }
            Self::Object(fields) => {
                let pair =
                    |(key, value): &(String, Self)| escaped(key) + " : " + &value.respelled();
                format!("{{\n{} }}", fields.iter().rev().map(pair).collect::<Vec<_>>().join(" , "))
            }
        }
    }

    pub(super) fn scalars(&mut self) -> Vec<&mut String> {
        match self {
            Self::Scalar(text) => vec![text],
            Self::Array(items) => items.iter_mut().flat_map(Self::scalars).collect(),
            Self::Object(fields) => fields.iter_mut().flat_map(|(_, it)| it.scalars()).collect(),
        }
    }
}

/// The next bracket or scalar.
fn token<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
    let length = match text.as_bytes()[0] {
        b'[' | b']' | b'{' | b'}' => 1,
        b'"' => {
            let mut at = 1;
            while text.as_bytes()[at] != b'"' {
                at += if text.as_bytes()[at] == b'\\' { 2 } else { 1 };
            }
            at + 1
        }
        _ => text.find([' ', '\t', '\r', '\n', ',', ']', '}']).unwrap_or(text.len()),
    };
    *rest = &text[length..];
    &text[..length]
}
