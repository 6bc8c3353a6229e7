//! From YAML text to a tree, within the limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::ScalarStyle::{Folded, Literal};
use granit_parser::{
    self as yaml, ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput,
    StructureStyle, Tag,
};

use super::limits;
use super::problem::{Problem, Span, line_around, quoted};
use super::tree::{MapEntry, Node, Value};

/// The file's one document. Empty documents, as a stray `---` makes them, do not count.
pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_str_with_options(text, options);
    let mut builder = Builder { text, events, anchors: HashMap::new(), size: Size::default() };
    let mut root = Node::new(Value::Null);
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            (Event::DocumentStart { .. }, start) => {
                let first = builder.next()?;
                let empty = matches!(&first.0, Event::Scalar { value, .. } if is_null(value));
                if !empty && !root.is_null() {
                    return Err(Problem::at(Some(start), "a second document starts here")
                        .help("a file holds one scenario; use another file, or a `matrix`"));
                }
                let (node, _) = builder.node(first, 0)?;
                if !empty {
                    root = node;
                }
            }
            _ => {}
        }
    }
}

/// How much has been read, counting each alias as all that it stands for.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Anchored {
    node: Node,
    size: Size,
    height: usize,
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    size: Size,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Problem> {
        match self.events.next() {
            Some(Ok((event, yaml::Span { start, end, .. }))) => {
                Ok((event, Span { start: self.offset(&start), end: self.offset(&end) }))
            }
            Some(Err(error)) => Err(self.syntax_problem(&error)),
            None => Err(Problem::at(None, "the file ends too early")),
        }
    }

    fn offset(&self, marker: &yaml::Marker) -> usize {
        let by_count = || self.text.char_indices().nth(marker.index()).map(|(offset, _)| offset);
        marker.byte_offset().or_else(by_count).unwrap_or(usize::MAX).min(self.text.len())
    }

    /// The node that starts with this event, and how many levels of collections it has.
    fn node(&mut self, first: (Event<'a>, Span), depth: usize) -> Result<(Node, usize), Problem> {
        let (event, span) = first;
        let (before, anchor) = (self.size, event.anchor_id());
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(Problem::at(Some(span), "YAML tags are not supported")
                .help("quote a value that starts with `!`"));
        }
        let (value, height) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth),
            Event::SequenceStart { .. } | Event::MappingStart { .. }
                if depth >= limits::NESTING =>
            {
                return Err(too_deep(span));
            }
            Event::SequenceStart { style, .. } => self.list(style, depth + 1)?,
            Event::MappingStart { style, .. } => self.map(style, depth + 1)?,
            Event::Scalar { value, style, tag, .. } => {
                self.size.bytes += value.len();
                (scalar(&value, style, tag.as_deref()), 0)
            }
            _ => return Err(Problem::at(Some(span), "a value is missing here")),
        };
        self.grow(Size { nodes: 1, bytes: 0 }, span)?;
        let node = Node { span: Some(span), value };
        if let Some(anchor) = anchor {
            let (nodes, bytes) = (self.size.nodes - before.nodes, self.size.bytes - before.bytes);
            let size = Size { nodes, bytes };
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        Ok((node, height))
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<(Node, usize), Problem> {
        let Some(&Anchored { ref node, size, height }) = self.anchors.get(&anchor) else {
            return Err(Problem::at(Some(span), "this alias is inside the value that it names"));
        };
        let node = node.clone();
        if depth + height > limits::NESTING {
            return Err(too_deep(span));
        }
        self.grow(size, span)?;
        Ok((node, height))
    }

    fn grow(&mut self, by: Size, span: Span) -> Result<(), Problem> {
        self.size = Size { nodes: self.size.nodes + by.nodes, bytes: self.size.bytes + by.bytes };
        let limit = match self.size {
            Size { nodes, .. } if nodes > limits::NODES => "50,000 keys and values",
            Size { bytes, .. } if bytes > limits::EXPANDED_BYTES => "16 MiB of text",
            _ => return Ok(()),
        };
        let message = format!("the file passes the limit of {limit}, with its aliases expanded");
        Err(Problem::at(Some(span), message))
    }

    fn list(&mut self, style: StructureStyle, depth: usize) -> Result<(Value, usize), Problem> {
        let (mut items, mut height) = (Vec::new(), 0);
        loop {
            let first = self.next()?;
            if matches!(first.0, Event::SequenceEnd { .. }) {
                return Ok((Value::List(Arc::new(items)), height + 1));
            }
            if !matches!(first.0, Event::Scalar { style: Literal { .. } | Folded { .. }, .. }) {
                self.refuse_tab(style, first.1)?;
            }
            let (item, below) = self.node(first, depth)?;
            height = height.max(below);
            items.push(item);
        }
    }

    fn map(&mut self, style: StructureStyle, depth: usize) -> Result<(Value, usize), Problem> {
        let (mut entries, mut merged, mut height) = (Vec::new(), Vec::new(), 0);
        let mut seen: HashMap<Arc<str>, Span> = HashMap::new();
        loop {
            let first = self.next()?;
            if matches!(first.0, Event::MappingEnd { .. }) {
                break;
            }
            let key_span = first.1;
            self.refuse_tab(style, key_span)?;
            let (key, _) = self.node(first, depth)?;
            let first = self.next()?;
            let (mut value, below) = self.node(first, depth)?;
            height = height.max(below);
            let name: Arc<str> = match &key.value {
                Value::Plain(text) if &**text == "<<" => {
                    merged.push((entries.len(), merge_sources(&value)?));
                    continue;
                }
                Value::Plain(text) | Value::Quoted(text) => text.clone(),
                Value::Null => self.text[key_span.start..key_span.end].into(),
                Value::List(_) | Value::Map(_) => {
                    return Err(key.problem("a key must be text, not a list or a map"));
                }
            };
            if let Some(earlier) = seen.insert(name.clone(), key_span) {
                let (line, _) = line_around(self.text, earlier.start);
                let message = format!("duplicate key{}, first given on line {line}", quoted(&name));
                return Err(Problem::at(Some(key_span), message).help("keep one of them"));
            }
            if value.is_null() {
                // An empty value has no position, so messages point at its key.
                value.span = Some(key_span);
            }
            entries.push(MapEntry { key: name, key_span: Some(key_span), value });
        }
        Ok((Value::Map(Arc::new(merge(entries, merged))), height + 1))
    }

    /// The parser skips a tab that follows spaces, and so nests a line otherwise than it looks.
    fn refuse_tab(&self, style: StructureStyle, span: Span) -> Result<(), Problem> {
        if !matches!(style, StructureStyle::Block) {
            return Ok(());
        }
        let line = self.text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        tab_in_indentation(&self.text[..span.start], line, 1).map_or(Ok(()), Err)
    }

    fn syntax_problem(&self, error: &ScanError) -> Problem {
        let start = self.offset(error.marker());
        let span = Span { start, end: start };
        let (_, line) = line_around(self.text, start);
        // A tab that continues a plain value is reported at that value, a line earlier.
        let lines = if *error.kind() == ErrorKind::TabInPlainScalar { 2 } else { 1 };
        if let Some(problem) = tab_in_indentation(self.text, line.start, lines) {
            return problem;
        }
        // After `:` and a no-break space the parser sees no key, and fails on the next line.
        let (_, above) = line_around(self.text, line.start.saturating_sub(1));
        if let Some(at) = self.text[above.start..line.end].find(":\u{a0}") {
            let start = above.start + at + 1;
            return Problem::at(
                Some(Span { start, end: start }),
                "a key's `:` needs a plain space after it",
            );
        }
        let invalid = |cause: &str| Problem::at(Some(span), format!("invalid YAML: {cause}"));
        match error.kind() {
            _ if self.text[line].starts_with("```") => invalid("this is a Markdown code fence")
                .help("remove it, and the one that closes it"),
            ErrorKind::RecursionLimitExceeded => too_deep(span),
            ErrorKind::UnknownAnchor => invalid("no anchor of this name comes before this alias")
                .help("quote a value that starts with `*`"),
            ErrorKind::UnexpectedCharacter { .. } => {
                invalid("a value cannot start with this character").help("quote the value")
            }
            ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
                invalid("unknown escape in double quotes")
                    .help("in single quotes a backslash stands for itself")
            }
            ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
                invalid("a `:` is not allowed here").help(
                    "check the indentation, and that the key above ends in `: `; \
                     quote a value that holds `: `",
                )
            }
            ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
                invalid(&error.info()).help("keys and items of one block start in one column")
            }
            ErrorKind::ExpectedFlowSequenceSeparator | ErrorKind::ExpectedFlowMappingSeparator => {
                invalid(&error.info()).help(
                    "inside [ ] and { }, quote a value that holds a bracket, as \"${NAME}\" does",
                )
            }
            _ => invalid(&error.info()),
        }
    }
}

fn tab_in_indentation(text: &str, mut start: usize, lines: usize) -> Option<Problem> {
    for line in text[start..].split_inclusive('\n').take(lines) {
        let spaces = line.len() - line.trim_start_matches(' ').len();
        if line[spaces..].starts_with('\t') {
            let tab = Span { start: start + spaces, end: start + spaces + 1 };
            let problem = Problem::at(Some(tab), "the line is indented with a tab");
            return Some(problem.help("YAML indents with spaces only"));
        }
        start += line.len();
    }
    None
}

fn too_deep(span: Span) -> Problem {
    let message = format!("nesting passes the limit of {} levels", limits::NESTING);
    Problem::at(Some(span), message)
}

pub(super) fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
        !tag.is_yaml_core_schema_tag("str")
    });
    match plain {
        true if is_null(text) => Value::Null,
        true => Value::Plain(text.into()),
        false => Value::Quoted(text.into()),
    }
}

fn merge_sources(value: &Node) -> Result<Vec<MapEntry>, Problem> {
    let maps = value.one_or_many();
    match maps.iter().find(|map| !map.is_map()) {
        Some(other) => Err(other.problem("`<<` merges a map, or a list of maps")),
        None => Ok(maps.iter().flat_map(Node::entries).cloned().collect()),
    }
}

/// Puts merged entries where their `<<` stood. A map's own keys win, then the earliest merged.
fn merge(own: Vec<MapEntry>, merged: Vec<(usize, Vec<MapEntry>)>) -> Vec<MapEntry> {
    if merged.is_empty() {
        return own;
    }
    let mut taken: HashSet<_> = own.iter().map(|entry| entry.key.clone()).collect();
    let (mut own, mut placed, mut entries) = (own.into_iter(), 0, Vec::new());
    for (position, source) in merged {
        entries.extend(own.by_ref().take(position - placed));
        placed = position;
        entries.extend(source.into_iter().filter(|entry| taken.insert(entry.key.clone())));
    }
    entries.extend(own);
    entries
}
