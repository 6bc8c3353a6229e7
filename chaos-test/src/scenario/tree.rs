//! A YAML document with its aliases and merge keys resolved. Scalars keep the text that was typed.

use std::sync::Arc;

use super::problem::{Problem, Span};
use crate::plan::Error;

/// Clones share their content, so aliases and matrix cells cost little.
#[derive(Clone)]
pub(super) struct Node {
    /// `None` for a node that is not in the file.
    pub(super) span: Option<Span>,
    pub(super) value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    Null,
    /// Unquoted, so it may stand for a number or a boolean.
    Plain(Arc<str>),
    Quoted(Arc<str>),
    List(Arc<Vec<Node>>),
    Map(Arc<Vec<MapEntry>>),
}

#[derive(Clone)]
pub(super) struct MapEntry {
    pub(super) key: Arc<str>,
    pub(super) key_span: Option<Span>,
    pub(super) value: Node,
}

impl Node {
    pub(super) fn new(value: Value) -> Self {
        Self { span: None, value }
    }

    pub(super) fn plain(text: impl ToString) -> Self {
        Self::new(Value::Plain(text.to_string().into()))
    }

    pub(super) fn string(text: impl AsRef<str>) -> Self {
        Self::new(Value::Quoted(text.as_ref().into()))
    }

    pub(super) fn list(items: impl IntoIterator<Item = Node>) -> Self {
        Self::new(Value::List(Arc::new(items.into_iter().collect())))
    }

    pub(super) fn map<K: AsRef<str>>(entries: impl IntoIterator<Item = (K, Node)>) -> Self {
        let entry =
            |(key, value): (K, _)| MapEntry { key: key.as_ref().into(), key_span: None, value };
        Self::new(Value::Map(Arc::new(entries.into_iter().map(entry).collect())))
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub(super) fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// Empty unless it is a list.
    pub(super) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The items of a list, or else the node itself.
    pub(super) fn one_or_many(&self) -> &[Node] {
        if self.is_list() { self.items() } else { std::slice::from_ref(self) }
    }

    /// Empty unless it is a map.
    pub(super) fn entries(&self) -> &[MapEntry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list, or the values of a map.
    pub(super) fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().iter().map(|entry| &entry.value))
    }

    pub(super) fn entry(&self, key: &str) -> Option<&MapEntry> {
        self.entries().iter().find(|entry| &*entry.key == key)
    }

    /// The value of `key`, unless it is absent or null.
    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    pub(super) fn items_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::one_or_many)
    }

    pub(super) fn entries_of(&self, key: &str) -> &[MapEntry] {
        self.get(key).map_or(&[], Node::entries)
    }

    pub(super) fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).map(read).transpose()
    }

    pub(super) fn required<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.optional(key, read)?.ok_or_else(|| self.problem(format!("`{key}` is missing")))
    }

    /// Reads each item under `key`.
    pub(super) fn each<T>(
        &self,
        key: &str,
        mut read: impl FnMut(&Node) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        // `collect` would compile a dozen adapters anew for each of the many callers.
        let mut all = Vec::new();
        for item in self.items_of(key) {
            all.push(read(item)?);
        }
        Ok(all)
    }

    /// Refuses the value of `key` in this map, unless the rule holds.
    pub(super) fn require(&self, holds: bool, key: &'static str, why: &str) -> Result<(), Problem> {
        if holds { Ok(()) } else { Err(self.plan_problem(&Error::invalid(key, why))) }
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::at(self.span, message)
    }

    /// Points at the key that the plan's error names, if this map has it under any spelling.
    pub(super) fn plan_problem(&self, error: &Error) -> Problem {
        let spellings = error.key().map_or(Vec::new(), |key| match key {
            "schedule" => vec![key.to_owned(), "trigger".to_owned()],
            "fault" => vec!["type".to_owned(), key.to_owned(), "faults".to_owned()],
            "dependency" => vec![key.to_owned(), "dependencies".to_owned()],
            _ => vec![key.to_owned(), format!("{key}_ms"), format!("{key}_seconds")],
        });
        let entry = spellings.iter().find_map(|key| self.entry(key));
        let span = entry.map_or(self.span, |entry| match entry.value.scalar() {
            Some(_) => entry.value.span,
            None => entry.key_span,
        });
        Problem::at(span, error.to_string())
    }

    pub(super) fn items_mut(&mut self) -> &mut [Node] {
        match &mut self.value {
            Value::List(items) => Arc::make_mut(items).as_mut_slice(),
            _ => &mut [],
        }
    }

    pub(super) fn entries_mut(&mut self) -> Option<&mut Vec<MapEntry>> {
        match &mut self.value {
            Value::Map(entries) => Some(Arc::make_mut(entries)),
            _ => None,
        }
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let entry = self.entries_mut()?.iter_mut().find(|entry| &*entry.key == key)?;
        Some(&mut entry.value)
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if let Some(entries) = self.entries_mut() {
            entries.retain(|entry| keep(&entry.key));
        }
    }

    /// Replaces the value of `key` in a map, or adds it at the end.
    pub(super) fn set(&mut self, key: &str, key_span: Option<Span>, value: Node) {
        let Some(entries) = self.entries_mut() else { return };
        let entry = MapEntry { key: key.into(), key_span, value };
        match entries.iter_mut().find(|old| old.key == entry.key) {
            Some(old) => *old = entry,
            None => entries.push(entry),
        }
    }
}
