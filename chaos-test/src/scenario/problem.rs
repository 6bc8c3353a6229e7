//! What is wrong with a scenario, and where.

use std::ops::Range;

/// A range of bytes in the file's decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) end: usize,
}

/// `invalid` turns it into a message that quotes the file.
#[derive(Debug)]
pub(super) struct Problem {
    pub(super) span: Option<Span>,
    pub(super) message: String,
    pub(super) help: Option<String>,
    pub(super) notes: Vec<String>,
    /// The scenario still runs.
    pub(super) is_warning: bool,
}

impl Problem {
    pub(super) fn at(span: Option<Span>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None, notes: Vec::new(), is_warning: false }
    }

    pub(super) fn into_warning(self) -> Self {
        Self { is_warning: true, ..self }
    }

    pub(super) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(super) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Says whose value is wrong, in the words of a plan's error.
    pub(super) fn of_key(mut self, key: &str) -> Self {
        self.message = format!("invalid{}: {}", quoted(key), self.message);
        self
    }
}

/// Whether the text looks like a key, and not like `KEY=value`, a header line or a URL.
pub(super) fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(in_name)
}

pub(super) fn in_name(c: char) -> bool {
    c.is_alphanumeric() || "_-./".contains(c)
}

/// The number of the line that holds this offset, and its range without the line end.
pub(super) fn line_around(text: &str, offset: usize) -> (usize, Range<usize>) {
    let (before, after) = text.split_at(offset);
    let start = before.rfind('\n').map_or(0, |at| at + 1);
    let end = offset + after.find('\n').unwrap_or(after.len());
    (before.matches('\n').count() + 1, start..end)
}

/// Replaces each character that could move a terminal's cursor or reorder its text.
pub(super) fn printable(text: &str) -> String {
    let unsafe_to_show = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(unsafe_to_show, "\u{fffd}")
}

/// `` `name` `` after a space, or nothing if the text could be a misplaced secret.
pub(super) fn quoted(text: &str) -> String {
    if is_name(text) { format!(" `{text}`") } else { String::new() }
}

/// A name that is none of the valid ones. It suggests the nearest, or else lists them.
pub(super) fn unknown(span: Option<Span>, what: &str, given: &str, valid: &[&str]) -> Problem {
    let help = match nearest(given, valid) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of: {}", valid.join(", ")),
    };
    Problem::at(span, format!("unknown {what}{}", quoted(given))).help(help)
}

fn nearest<'a>(given: &str, valid: &[&'a str]) -> Option<&'a str> {
    let letters = |name: &str| -> String {
        name.chars().filter(|c| c.is_alphanumeric()).take(64).flat_map(char::to_lowercase).collect()
    };
    let given = letters(given);
    let closeness = |name: &str| {
        let name = letters(name);
        let by_edits = strsim::normalized_damerau_levenshtein(&given, &name);
        let is_part = given.len() >= 3 && (name.contains(&given) || given.starts_with(&name));
        if is_part { 0.6 + by_edits * 0.4 } else { by_edits }
    };
    let scored = valid.iter().rev().map(|name| (closeness(name), *name));
    let best = scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| name)
}
