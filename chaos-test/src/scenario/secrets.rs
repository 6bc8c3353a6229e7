//! Masks a line of the file before a message quotes it.
//!
//! A value is shown only where the key table says that it is no secret, so that a secret under a misspelled
//! or misplaced key stays hidden too. Each hidden character becomes one `*`.

use std::collections::HashSet;
use std::ops::Range;

use super::keys::SCENARIO;
use super::problem::{Span, in_name, is_name};
use super::shape::Shape;
use super::tree::{MapEntry, Node};
use crate::plan::Redaction;

/// The credentials, the secrets in the path and the query, if the text is a URL or a target.
pub(super) fn in_url(text: &str) -> impl Iterator<Item = Range<usize>> {
    let credentials =
        text.rfind('@').map(|end| text[..end].find("://").map_or(0, |at| at + 3)..end);
    let path = match text.find("://").map(|at| at + 3) {
        // All of a URL's path may be a secret, as a webhook's is.
        Some(host) => Vec::from_iter(text[host..].find('/').map(|at| host + at + 1..text.len())),
        None if text.contains('/') => Redaction::default().spans(text),
        None => Vec::new(),
    };
    let path = path.into_iter().filter(|span| !span.is_empty());
    credentials.into_iter().chain(path).chain(text.find('?').map(|at| at + 1..text.len()))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Visibility {
    /// Between keys and values: punctuation, an anchor, a comment.
    Between,
    Shown,
    Hidden,
}

/// A mark for each byte of one line.
struct MaskedLine<'a> {
    text: &'a str,
    range: Range<usize>,
    marks: Vec<Visibility>,
}

impl<'a> MaskedLine<'a> {
    fn new(text: &'a str, range: Range<usize>) -> Self {
        Self { text, marks: vec![Visibility::Between; range.len()], range }
    }

    fn mark(&mut self, span: Option<Span>, mark: Visibility) {
        let Some(Span { start, end }) = span else { return };
        let within = |at: usize| at.clamp(self.range.start, self.range.end) - self.range.start;
        let overlap = within(start)..within(end.max(start));
        if overlap.is_empty() {
            return;
        }
        for old in &mut self.marks[overlap] {
            *old = mark.max(*old);
        }
        if mark == Visibility::Shown {
            for secret in in_url(&self.text[start..end]) {
                let span = Span { start: start + secret.start, end: start + secret.end };
                self.mark(Some(span), Visibility::Hidden);
            }
        }
    }

    fn show_if(&mut self, shown: bool, span: Option<Span>) {
        self.mark(span, if shown { Visibility::Shown } else { Visibility::Hidden });
    }

    /// `shape` is `None` for what is secret or unknown.
    fn visit(&mut self, node: &Node, shape: Option<Shape>) {
        let is_public = shape.is_some_and(Shape::is_public);
        if node.scalar().is_some() {
            self.show_if(is_public, node.span);
        }
        for item in node.items() {
            self.visit(item, shape.and_then(Shape::item));
        }
        for MapEntry { key, key_span, value } in node.entries() {
            // In `{ KEY: a,b }` the end of the value reads as a key that has none.
            let stray = value.is_null() && !is_public;
            self.show_if(is_name(key.trim()) && !stray, *key_span);
            let has_arguments = value.scalar().is_some_and(|text| text.contains(' '));
            match shape {
                _ if &**key == "workload" && has_arguments => self.visit(value, None),
                Some(Shape::Matrix) => self.visit_axis(key, value),
                // The keys that hold anchors take their marks from where those are used.
                Some(_) if key.starts_with("x-") && !value.is_null() => {}
                _ => self.visit(value, shape.and_then(|shape| shape.child(key))),
            }
        }
    }

    fn visit_axis(&mut self, dotted: &str, values: &Node) {
        let shape = SCENARIO.at(dotted);
        for labelled in values.entries() {
            self.mark(labelled.key_span, Visibility::Shown);
            self.visit(&labelled.value, shape);
        }
        if !values.is_map() {
            for value in values.one_or_many() {
                self.visit(value, shape);
            }
        }
    }

    fn masked(self) -> String {
        let (mut masked, mut in_anchor) = (String::new(), false);
        for (at, c) in self.text[self.range].char_indices() {
            let mark = self.marks[at];
            in_anchor =
                mark == Visibility::Between && ("&*".contains(c) || (in_anchor && in_name(c)));
            let is_syntax = in_anchor || c.is_whitespace() || "-:,[]{}<|>".contains(c);
            masked.push(match mark {
                Visibility::Between if c == '#' => break,
                Visibility::Between if is_syntax => c,
                Visibility::Shown => c,
                Visibility::Between | Visibility::Hidden => '*',
            });
        }
        masked
    }
}

pub(super) fn mask_parsed(text: &str, range: Range<usize>, root: &Node) -> String {
    let mut line = MaskedLine::new(text, range);
    line.visit(root, root.is_map().then_some(*SCENARIO));
    line.masked()
}

/// With no tree to go by, shows the line as far as its first key that is not known to be public.
pub(super) fn mask_unparsed(text: &str, range: Range<usize>) -> String {
    let vocabulary = Vocabulary::of(*SCENARIO);
    let own = &text[range.clone()];
    let content = after_indentation(own);
    let start = range.end - content.len();
    let first = leading_name(content);
    let shown = if vocabulary.is_public(first) && vocabulary.allows_below(&text[..range.start], own)
    {
        vocabulary.public_prefix(content)
    } else if content[first.len()..].starts_with(": ") || &content[first.len()..] == ":" {
        first.len() + 1
    } else {
        0
    };
    let rest = content[shown..].trim_start();
    let mut line = MaskedLine::new(text, range.clone());
    line.mark(Some(Span { start, end: start + shown }), Visibility::Shown);
    // Credentials end in an `@` that may lie past the part that is shown.
    if let Some(at) = content[..shown].find("://").filter(|_| rest.contains('@')) {
        line.mark(Some(Span { start: start + at + 3, end: range.end }), Visibility::Hidden);
    }
    if !rest.starts_with('#') || !content[..shown].ends_with(' ') {
        line.mark(Some(Span { start: range.end - rest.len(), end: range.end }), Visibility::Hidden);
    }
    line.masked()
}

fn after_indentation(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_whitespace() || c == '-')
}

fn leading_name(text: &str) -> &str {
    &text[..text.find(|c| !in_name(c)).unwrap_or(text.len())]
}

/// Every key of the table, by whether its value may be shown.
struct Vocabulary {
    public: HashSet<&'static str>,
    secret: HashSet<&'static str>,
}

impl Vocabulary {
    fn of(root: Shape) -> Self {
        let keys = root.all_keys();
        let having = |public| keys.iter().filter(move |key| key.shape.is_public() == public);
        let [public, secret] = [true, false].map(|it| having(it).map(|key| key.name).collect());
        Self { public, secret }
    }

    fn is_public(&self, name: &str) -> bool {
        self.public.contains(name) && !self.secret.contains(name)
    }

    /// Whether each line that this one is indented under is wholly public.
    fn allows_below(&self, before: &str, line: &str) -> bool {
        let width = |c| if c == '\t' { 8 } else { 1 };
        let indentation =
            |line: &str| line.chars().take_while(|c| c.is_whitespace()).map(width).sum::<usize>();
        let mut depth = indentation(line);
        before.lines().rev().all(|above| {
            let content = after_indentation(above).split('#').next().unwrap_or_default().trim_end();
            if content.is_empty() || indentation(above) >= depth {
                return true;
            }
            depth = indentation(above);
            let name = leading_name(content);
            let opens_a_block = content.ends_with(':') || above.trim_start().starts_with('-');
            self.is_public(name) && (opens_a_block || self.public_prefix(content) == content.len())
        })
    }

    fn public_prefix(&self, content: &str) -> usize {
        let mut at = 0;
        while let Some(c) = content[at..].chars().next() {
            if c == '#' && content[..at].ends_with(' ') {
                break;
            }
            let name = leading_name(&content[at..]);
            at += name.len().max(c.len_utf8());
            // Looking ahead from each space of a long run would take quadratic time.
            if name.is_empty() {
                continue;
            }
            let after = content[at..].trim_start_matches(['"', '\'', ' ']);
            let is_key = after.starts_with([':', '=']) && !after.starts_with("://");
            if self.secret.contains(name) || (is_key && !self.is_public(name)) {
                return content.len() - after.len() + usize::from(is_key);
            }
        }
        at
    }
}
