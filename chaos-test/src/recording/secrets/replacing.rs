//! Replaces each secret wherever it is echoed, in any of its usual spellings.

use std::collections::{BTreeMap, HashSet};

use aho_corasick::{AhoCorasick, Input, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::{SHORTEST_ECHO, STAND_IN, Secrets, is_distinctive};
use crate::protocol::{model, sse};
use crate::recording::{Call, headers};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What stands between a field's name and its value, and after the value, in each format.
const AROUND_A_VALUE: [(&str, &str); 12] = [
    ("=", ""),
    ("=\"", "\""),
    (">", "<"),
    ("\"\r\n\r\n", "\r"),
    ("\":\"", "\""),
    ("\": \"", "\""),
    ("\" : \"", "\""),
    ("\":", ","),
    ("\":", "}"),
    ("\": ", ","),
    ("\": ", "}"),
    ("\": ", "\n"),
];

pub(super) struct Replacer {
    spellings: AhoCorasick,
    /// One for each spelling.
    stand_ins: Vec<String>,
    /// The spellings that could be ordinary words or numbers.
    plain: HashSet<Vec<u8>>,
    used: HashSet<String>,
}

/// As it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn ascii_only(escaped: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    escaped.encode_utf16().map(unit).collect()
}

fn spellings(secret: &str) -> Vec<String> {
    let decoded = percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let mut all = Vec::new();
    for text in [secret, &decoded] {
        let (in_json, in_a_url) = (escaped(text), utf8_percent_encode(text, RESERVED).to_string());
        let in_html = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        all.extend([in_a_url.replace("%20", "+"), in_a_url.replace("%2F", "/"), in_a_url, in_html]);
        all.extend([escaped(&in_json), in_json.replace('/', "\\/"), ascii_only(&in_json), in_json]);
        all.push(text.to_owned());
        all.extend((text.len() >= SHORTEST_ECHO).then(|| STANDARD_NO_PAD.encode(text)));
    }
    all
}

impl Replacer {
    /// For the secrets that are replaced wherever they occur.
    pub(super) fn of_secrets(Secrets { stand_ins, named, .. }: &Secrets) -> Self {
        // In order, so that two secrets with one spelling always get the same stand-in.
        let mut all = BTreeMap::new();
        for (secret, stand_in) in BTreeMap::from_iter(stand_ins) {
            all.extend(spellings(secret).into_iter().map(|it| (it, stand_in.clone())));
        }
        // A stand-in may hold a short secret's text, and must stay as it is.
        all.extend(stand_ins.values().map(|it| (it.clone(), it.clone())));
        let plain = stand_ins.keys().filter(|it| !is_distinctive(it) && !named.contains(*it));
        Self::new(all, plain.map(|it| it.clone().into_bytes()).collect())
    }

    /// For those that are replaced only in their fields, if there are any. It reads what `first`
    /// has left, since a field that overlapped one of those secrets would hide it.
    pub(super) fn of_fields(Secrets { in_fields, .. }: &Secrets, first: &mut Self) -> Option<Self> {
        let (mut all, mut plain) = (BTreeMap::new(), HashSet::new());
        for (name, secret) in in_fields {
            let (name, secret) = (first.text(name), escaped(&first.text(secret)));
            for (between, end) in AROUND_A_VALUE {
                let field = |value: &str| [&name, between, value, end].concat();
                let is_a_number = between.trim_end().ends_with(':');
                let new = field(&if is_a_number { "0".to_owned() } else { format!("{STAND_IN}0") });
                let old = field(&secret);
                // With nothing to end it, `secret=1` is also the start of `secret=100`.
                plain.extend(end.is_empty().then(|| old.clone().into_bytes()));
                all.extend([(escaped(&old), escaped(&new)), (old, new)]);
            }
        }
        (!all.is_empty()).then(|| Self::new(all, plain))
    }

    /// `all` has the stand-in for each spelling.
    fn new(all: BTreeMap<String, String>, plain: HashSet<Vec<u8>>) -> Self {
        let spellings =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(all.keys());
        let spellings = spellings.expect("a recording is far smaller than an automaton's limit");
        Self { spellings, stand_ins: all.into_values().collect(), plain, used: HashSet::new() }
    }

    pub(super) fn has_used(&self, stand_in: &str) -> bool {
        self.used.contains(stand_in)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Vec<u8> {
        let (mut clean, mut copied, mut from) = (Vec::with_capacity(bytes.len()), 0, 0);
        while let Some(found) = self.spellings.find(Input::new(bytes).range(from..)) {
            let (secret, stand_in) = (&bytes[found.range()], &self.stand_ins[found.pattern()]);
            let (before, after) = (&bytes[..found.start()], &bytes[found.end()..]);
            if self.plain.contains(secret) && is_a_name_or_part_of_a_word(before, after) {
                // Another secret may start inside it.
                from = found.start() + 1;
                continue;
            }
            let is_a_number = secret.iter().all(u8::is_ascii_digit) && is_unquoted(before, after);
            clean.extend(&before[copied..]);
            clean.extend(if is_a_number { b"0" } else { stand_in.as_bytes() });
            self.used.insert(stand_in.clone());
            (copied, from) = (found.end(), found.end());
        }
        clean.extend(&bytes[copied..]);
        clean
    }

    fn text(&mut self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// A host stays, since a local server's dummy key may well be its name.
    pub(super) fn clean(&mut self, call: &mut Call) {
        let (server, target) = call.split_url();
        call.url = server.unwrap_or_default().to_owned() + &self.text(target);
        let all = [&mut call.request.headers, &mut call.response.headers, &mut call.trailers];
        all.into_iter().flat_map(|it| it.values_mut()).for_each(|it| *it = self.text(it));
        for message in [&mut call.request, &mut call.response] {
            message.body = self.bytes(&message.body);
        }
        if headers::is_an_event_stream(&call.response.headers)
            && let Some(stream) = self.across_events(&call.response.body)
        {
            call.response.body = stream.into_bytes();
        }
    }

    /// A model streams a secret in pieces, none of which holds it whole. None if it has not.
    fn across_events(&self, stream: &[u8]) -> Option<String> {
        let mut events: Vec<_> = sse::events(stream).collect();
        let (mut said, mut pieces) = (String::new(), Vec::new());
        for (index, event) in events.iter().enumerate() {
            model::visit_output(&event.json(), &mut |piece| {
                pieces.push((index, said.len()..said.len() + piece.len()));
                said += piece;
            });
        }
        let stand_in = |found: &aho_corasick::Match| &self.stand_ins[found.pattern()];
        let all = self.spellings.find_iter(&said);
        let found = Vec::from_iter(all.filter(|it| said[it.range()] != *stand_in(it)));
        found.first()?;
        for (index, span) in pieces {
            let (old, mut new) = (&said[span.clone()], said[span.clone()].to_owned());
            for secret in
                found.iter().rev().filter(|it| it.start() < span.end && span.start < it.end())
            {
                let (start, end) = (secret.start().max(span.start), secret.end().min(span.end));
                let part = if secret.start() < span.start { "" } else { stand_in(secret) };
                new.replace_range(start - span.start..end - span.start, part);
            }
            if new != old {
                let mut json = events[index].json();
                replace_output(&mut json, old, &new);
                events[index].data = json.to_string();
            }
        }
        let write = |it: &sse::Event| sse::write(it.name.as_deref(), it.id.as_deref(), &it.data);
        Some(events.iter().map(write).collect())
    }
}

/// By what stands around it. An escape, such as `\n` or `%20`, is no part of a word.
fn is_a_name_or_part_of_a_word(before: &[u8], after: &[u8]) -> bool {
    let is_a_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let follows_an_escape = before.iter().rev().take(6).any(|byte| b"\\%".contains(byte));
    let rest_of_a_name = after.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_');
    is_a_letter(before.last()) && !follows_an_escape
        || is_a_letter(after.first())
        || after[rest_of_a_name.count()..].starts_with(b"\":")
}

/// Whether it is a whole value in JSON, where only a number may stand with no quotes.
fn is_unquoted(before: &[u8], after: &[u8]) -> bool {
    before.trim_ascii_end().last().is_some_and(|byte| b":[,".contains(byte))
        && after.trim_ascii_start().first().is_some_and(|byte| b",]}".contains(byte))
}

fn replace_output(json: &mut Value, old: &str, new: &str) {
    match json {
        Value::String(text) if text == old => *text = new.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|it| replace_output(it, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|it| replace_output(it, old, new)),
        _ => {}
    }
}
