//! Shows a problem with the line of the file that it points at, with secrets masked.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::problem::{Problem, line_around, printable};
use super::secrets;
use super::tree::Node;

const WIDEST_LINE: usize = 200;

/// A scenario that cannot be run. It displays as the whole message, with no secret in it.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl Problem {
    /// For a file that did not parse.
    pub(super) fn in_text(self, path: &Path, text: &str) -> Invalid {
        self.with_line(path, text, &|line| secrets::mask_unparsed(text, line))
    }

    pub(super) fn in_tree(self, path: &Path, text: &str, root: &Node) -> Invalid {
        self.with_line(path, text, &|line| secrets::mask_parsed(text, line, root))
    }

    fn with_line(
        mut self,
        path: &Path,
        text: &str,
        mask: &dyn Fn(Range<usize>) -> String,
    ) -> Invalid {
        let Some(span) = self.span else { return self.render(path, None) };
        let text = text.trim_end_matches('\n');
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
        let snippet = Snippet::source(line).line_start(number);
        self.render(path, Some(snippet.annotation(AnnotationKind::Primary.span(marked))))
    }

    fn render(self, path: &Path, excerpt: Option<Snippet<'_, Annotation<'_>>>) -> Invalid {
        let path = printable(&path.to_string_lossy());
        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let title = Group::with_title(level.primary_title(printable(&self.message)));
        let located = match excerpt {
            Some(snippet) => title.element(snippet.path(path)),
            None => title.element(Origin::path(path)),
        };
        let notes = self.notes.iter().map(|note| Level::NOTE.message(printable(note)));
        let help = self.help.iter().map(|help| Level::HELP.message(printable(help)));
        Invalid(Renderer::plain().render(&[located.elements(notes.chain(help))]))
    }
}
