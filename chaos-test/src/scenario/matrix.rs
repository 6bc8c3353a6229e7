//! The `matrix` key: its axes, their labels, and the tree of each cell.

use std::collections::{HashMap, HashSet};

use super::keys::SCENARIO;
use super::problem::{Problem, Span, is_name, printable, quoted};
use super::shape::Shape;
use super::tree::{MapEntry, Node, Value};
use super::{limits, secrets};

/// With no axes it has one cell.
pub(super) struct Matrix {
    axes: Vec<Axis>,
}

struct Axis {
    key: DottedKey,
    values: Vec<(String, Node)>,
}

/// A path to a value, such as `faults.0.status_code`.
pub(super) struct DottedKey {
    text: String,
    span: Option<Span>,
}

impl Matrix {
    pub(super) fn of(root: &Node) -> Result<Self, Problem> {
        let Some(matrix) = root.entry("matrix") else { return Ok(Self { axes: Vec::new() }) };
        let refuse = |message: String| Problem::at(matrix.key_span, message).of_key("matrix");
        let entries = matrix.value.entries();
        if entries.is_empty() {
            return Err(refuse("must map dotted keys to their values".to_owned())
                .help("for example `matrix: { fault.status_code: [500, 503] }`"));
        }
        let lengths = entries.iter().map(|axis| axis.value.children().count());
        if lengths.fold(1, usize::saturating_mul) > limits::MATRIX_CELLS {
            return Err(refuse("it passes the limit of 1,000 cells".to_owned()));
        }
        Ok(Self { axes: entries.iter().map(Axis::of).collect::<Result<_, _>>()? })
    }

    #[cfg(feature = "cli")]
    pub(super) fn drop_axis(&mut self, key: &DottedKey) {
        self.axes.retain(|axis| axis.key.text != key.text);
    }

    pub(super) fn cell_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// One value of each axis. The last axis varies fastest.
    fn picks(&self, cell: usize) -> impl Iterator<Item = (&DottedKey, &(String, Node))> {
        let mut stride = self.cell_count();
        self.axes.iter().map(move |axis| {
            stride /= axis.values.len();
            (&axis.key, &axis.values[cell / stride % axis.values.len()])
        })
    }

    pub(super) fn labels(&self, cell: usize) -> Vec<String> {
        self.picks(cell).map(|(_, (label, _))| label.clone()).collect()
    }

    /// The scenario as it would be written for this cell alone.
    pub(super) fn apply(&self, root: &Node, cell: usize) -> Result<Node, Problem> {
        let mut root = root.clone();
        root.retain(|key| key != "matrix" && !key.starts_with("x-"));
        let mut picks: Vec<_> = self.picks(cell).collect();
        // `fault` goes in before `fault.schedule`, which it would otherwise wipe out.
        picks.sort_by_key(|(key, _)| key.text.matches('.').count());
        picks.into_iter().try_for_each(|(key, (_, value))| key.assign(&mut root, value))?;
        Ok(root)
    }
}

impl Axis {
    fn of(entry: &MapEntry) -> Result<Self, Problem> {
        let key = DottedKey::new(&entry.key, entry.key_span)?;
        let labelled = entry.value.entries();
        let values: Vec<_> = match entry.value.items() {
            [] => labelled.iter().map(given_label).collect::<Result<_, _>>()?,
            items => labels_for(items, SCENARIO.at(&key.text)).zip(items.iter().cloned()).collect(),
        };
        let refuse = |message| Err(Problem::at(key.span, message).of_key(&key.text));
        let mut seen = HashSet::new();
        if values.is_empty() {
            return refuse("must be a list of values, or a map of labelled ones, and not empty");
        } else if !values.iter().all(|(label, _)| seen.insert(label)) {
            return refuse("two values get one label; label them yourself, as in `{ a: 1, b: 2 }`");
        }
        Ok(Self { key, values })
    }
}

fn given_label(entry: &MapEntry) -> Result<(String, Node), Problem> {
    let label = &*entry.key;
    if label.is_empty() || label.contains(':') || label.trim() != label || printable(label) != label
    {
        let message =
            "a label is part of a test's name, so it must be one line of text with no `:`";
        return Err(Problem::at(entry.key_span, message));
    }
    Ok((label.to_owned(), entry.value.clone()))
}

/// A label is the value itself where that is a safe name, and else its position in the list. A
/// label that repeats gets the position too.
fn labels_for(values: &[Node], shape: Option<Shape>) -> impl Iterator<Item = String> {
    let public = shape.is_some_and(|shape| !matches!(shape, Shape::Secret(_)));
    let own: Vec<_> = values.iter().map(|value| own_label(value).filter(|_| public)).collect();
    let mut uses = HashMap::new();
    for label in own.iter().flatten() {
        *uses.entry(label.clone()).or_insert(0) += 1;
    }
    own.into_iter().zip(1..).map(move |(label, position)| match label {
        Some(label) if uses[&label] == 1 => label,
        Some(label) => format!("{label}_{position}"),
        None => position.to_string(),
    })
}

fn own_label(value: &Node) -> Option<String> {
    let text = match &value.value {
        Value::Null => "none".to_owned(),
        Value::Map(_) => value.get("type")?.scalar()?.to_owned(),
        _ => value.one_or_many().iter().map(Node::scalar).collect::<Option<Vec<_>>>()?.join(" "),
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
    let label = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    (is_name(&label) && secrets::in_url(&text).next().is_none()).then_some(label)
}

impl DottedKey {
    pub(super) fn new(text: &str, span: Option<Span>) -> Result<Self, Problem> {
        let key = Self { text: text.to_owned(), span };
        let parts: Vec<_> = text.split('.').collect();
        if parts.contains(&"") || parts.len() > limits::NESTING {
            return Err(
                key.problem("write keys with a dot between them, as in `fault.status_code`")
            );
        } else if parts[0] == "matrix" {
            return Err(key.problem("a matrix cannot change itself"));
        }
        Ok(key)
    }

    fn problem(&self, cause: &str) -> Problem {
        Problem::at(self.span, format!("cannot set{}: {cause}", quoted(&self.text)))
    }

    /// Maps on the way are made as needed. Null removes the key, unless it is part of JSON data.
    pub(super) fn assign(&self, root: &mut Node, value: &Node) -> Result<(), Problem> {
        let parts: Vec<_> = self.text.split('.').collect();
        self.assign_below(root, Some(*SCENARIO), &parts, value)
    }

    fn assign_below(
        &self,
        node: &mut Node,
        shape: Option<Shape>,
        parts: &[&str],
        value: &Node,
    ) -> Result<(), Problem> {
        let Some((&part, rest)) = parts.split_first() else {
            *node = value.clone();
            return Ok(());
        };
        let below = shape.and_then(|shape| shape.step(part)).map(Shape::revealed);
        if node.is_list() {
            let item = part.parse::<usize>().ok().and_then(|at| node.items_mut().get_mut(at));
            let item = item.ok_or_else(|| {
                self.problem(&format!("the list has no item{}", quoted(part)))
                    .help("items are numbered from 0, as in `faults.0.status_code`")
            })?;
            return self.assign_below(item, below, rest, value);
        }
        if node.is_null() {
            node.value = Node::map::<&str>([]).value;
        } else if !node.is_map() {
            return Err(
                self.problem(&format!("the value that would hold{} is not a map", quoted(part)))
            );
        }
        let keys = shape.map_or(Vec::new(), Shape::keys);
        let own = keys.iter().find(|key| key.name == part);
        let rivals = keys.iter().filter(|key| own.is_some_and(|own| own.is_or_stands_for(key)));
        let rivals: Vec<_> = rivals.map(|key| key.name).filter(|name| *name != part).collect();
        if rest.is_empty() {
            // Keys that the file itself has side by side stay so.
            let is_combined = node.get(part).is_some()
                && keys.iter().any(|key| key.combinable && node.get(key.name).is_some());
            node.retain(|key| is_combined || !rivals.contains(&key));
            // A misspelled key stays, for the check to find.
            match below {
                Some(below) if value.is_null() && !matches!(below, Shape::Json) => {
                    node.retain(|key| key != part)
                }
                _ => node.set(part, self.span, value.clone()),
            }
            return Ok(());
        }
        let is_same_key =
            |name: &&str| matches!(*name, "schedule" | "trigger") && node.get(name).is_some();
        let part = rivals.iter().copied().find(is_same_key).unwrap_or(part);
        if node.entry(part).is_none() {
            node.set(part, self.span, Node { span: self.span, value: Value::Null });
        }
        node.get_mut(part).map_or(Ok(()), |child| self.assign_below(child, below, rest, value))
    }
}
