//! What is wrong with a file, and how that is shown.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::secrets;
use super::source::Source;
use super::tree::{Node, Span};
use crate::plan::Error;

const WIDEST_LINE: usize = 200;

/// A scenario that cannot be run. It displays as the whole message, with no secret in it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Invalid(String);

impl Invalid {
    /// A problem with a file or folder as a whole.
    pub(crate) fn about(path: &Path, message: impl Into<String>) -> Self {
        Problem::at(None, message).render(path, None)
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

/// An [`Invalid`] that has not met its file yet.
#[derive(Debug)]
pub(super) struct Problem {
    span: Option<Span>,
    message: String,
    help: Option<String>,
    notes: Vec<String>,
}

/// One line of the file with its secrets masked, and the part of it to point at.
struct Excerpt {
    number: usize,
    line: String,
    marked: Range<usize>,
}

impl Problem {
    pub(super) fn at(span: Option<Span>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None, notes: Vec::new() }
    }

    /// Points at the key that the plan's error names, if `scope` has it under any spelling.
    pub(super) fn of_plan(error: &Error, scope: &Node) -> Self {
        let spellings = error.key().map_or(Vec::new(), |key| match key {
            "schedule" => vec![key.to_owned(), "trigger".to_owned()],
            "fault" => vec!["type".to_owned(), key.to_owned(), "faults".to_owned()],
            "dependency" => vec![key.to_owned(), "dependencies".to_owned()],
            _ => vec![key.to_owned(), format!("{key}_ms"), format!("{key}_seconds")],
        });
        let entry = spellings.iter().find_map(|key| scope.entry(key));
        let span = entry.map_or(scope.span, |entry| match entry.value.scalar() {
            Some(_) => entry.value.span,
            None => entry.key_span,
        });
        Self::at(span, error.to_string())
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

    /// For a file that did not parse.
    pub(super) fn in_text(self, source: &Source) -> Invalid {
        self.with_line(source, |line| secrets::mask_unparsed(&source.text, line))
    }

    pub(super) fn in_tree(self, source: &Source, root: &Node) -> Invalid {
        self.with_line(source, |line| secrets::mask_parsed(&source.text, line, root))
    }

    fn with_line(mut self, source: &Source, mask: impl FnOnce(Range<usize>) -> String) -> Invalid {
        let Some(span) = self.span else { return self.render(&source.path, None) };
        let text = source.text.trim_end_matches('\n');
        let start = span.start.min(text.len());
        let (number, mut line) = line_around(text, start);
        // The rest of a very long line would not be shown. It is cut between words, to keep URLs whole.
        let mut rest = text[start..line.end].char_indices().skip(WIDEST_LINE);
        line.end = rest.find(|(_, c)| " ,[".contains(*c)).map_or(line.end, |(at, _)| start + at);
        if text[line.clone()].contains(['\u{a0}', '\u{200b}', '\u{feff}', '\u{3000}']) {
            self = self
                .note("this line holds a no-break or invisible space, which YAML takes for text");
        }
        // Masking keeps the number of characters, not of bytes.
        let column =
            |offset: usize| text[line.start..offset.clamp(start, line.end)].chars().count();
        let (first, last) = (column(start), column(span.end));
        let line = printable(&mask(line.clone()));
        let offset = |column| line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
        let marked = offset(first)..offset(last.max(first + 1));
        self.render(&source.path, Some(Excerpt { number, line, marked }))
    }

    fn render(self, path: &Path, excerpt: Option<Excerpt>) -> Invalid {
        let path = printable(&path.to_string_lossy());
        let title = Group::with_title(Level::ERROR.primary_title(printable(&self.message)));
        let located = match excerpt {
            Some(Excerpt { number, line, marked }) => title.element(
                Snippet::source(line)
                    .line_start(number)
                    .path(path)
                    .annotation(AnnotationKind::Primary.span(marked)),
            ),
            None => title.element(Origin::path(path)),
        };
        let notes = self.notes.iter().map(|note| Level::NOTE.message(printable(note)));
        let help = self.help.iter().map(|help| Level::HELP.message(printable(help)));
        Invalid(Renderer::plain().render(&[located.elements(notes.chain(help))]))
    }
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
    if secrets::is_name(text) { format!(" `{text}`") } else { String::new() }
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
