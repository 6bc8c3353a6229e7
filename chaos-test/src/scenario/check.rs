//! Checks a tree against the key table: known keys, required keys and the type of each value.

use std::collections::HashSet;

use super::keys::SCENARIO;
use super::problem::{Problem, Span, quoted, unknown};
use super::shape::{Key, Kind, Shape};
use super::tree::Node;
use crate::plan::error::in_range;

/// The key that a value belongs to.
#[derive(Clone, Copy)]
struct Owner<'a> {
    name: &'a str,
    span: Option<Span>,
}

pub(super) fn check(root: &Node) -> Result<(), Problem> {
    value(root, *SCENARIO, Owner { name: "scenario", span: root.span })
}

fn value(node: &Node, shape: Shape, owner: Owner<'_>) -> Result<(), Problem> {
    let wrong =
        |expected: &str| Err(node.problem(format!("must be {expected}")).of_key(owner.name));
    match shape {
        Shape::Secret(inner) => value(node, *inner, owner),
        Shape::Named(_, shape) => value(node, shape(), owner),
        Shape::Either(shapes, expected) => match alternative(node, shapes) {
            Some(shape) => value(node, shape, owner),
            None => wrong(expected),
        },
        Shape::List(_) | Shape::Items(_) if !node.is_list() => wrong("a list, such as `[a, b]`"),
        Shape::Items(_) if node.items().is_empty() => wrong("a list with at least one item"),
        Shape::List(item) | Shape::Items(item) => node
            .items()
            .iter()
            .try_for_each(|node| value(node, *item, Owner { span: node.span, ..owner })),
        Shape::Typed(kinds, _) if !node.is_map() => {
            let named = kinds.iter().find(|kind| node.scalar() == Some(kind.name));
            wrong(&format!("a map, such as `{{ type: {} }}`", named.unwrap_or(&kinds[0]).name))
        }
        Shape::Object(keys) if !node.is_map() => {
            wrong(&format!("a map, such as `{{ {}: .. }}`", keys[0].name))
        }
        Shape::Map(_) | Shape::Matrix if !node.is_map() => wrong("a map of `name: value` pairs"),
        Shape::Map(inner) => node.entries().iter().try_for_each(|entry| {
            // With no value, the name may be the end of a secret that holds a comma.
            let name = if entry.value.is_null() { owner.name } else { &entry.key };
            value(&entry.value, *inner, Owner { name, span: entry.key_span })
        }),
        Shape::Object(keys) => object(node, &keys.iter().collect::<Vec<_>>(), owner),
        Shape::Typed(kinds, shared) => typed(node, kinds, shared, owner),
        _ => scalar(node, shape).map_err(|problem| problem.of_key(owner.name)),
    }
}

fn scalar(node: &Node, shape: Shape) -> Result<(), Problem> {
    let refuse = |message: String| Err(node.problem(message));
    match shape {
        Shape::Name if node.text()?.is_empty() => refuse("must not be empty".to_owned()),
        Shape::Text => node.text().map(drop),
        Shape::Flag => node.flag().map(drop),
        Shape::Integer(least, most) => in_range(node.integer()?, least, most).or_else(refuse),
        Shape::Number if node.number()? < 0.0 => refuse("must not be negative".to_owned()),
        Shape::Duration => node.duration().map(drop),
        Shape::Choice(names) => node.choice(names.iter().map(|name| (*name, ()))),
        _ => Ok(()),
    }
}

fn alternative(node: &Node, shapes: &[Shape]) -> Option<Shape> {
    fn fits(node: &Node, shape: Shape) -> bool {
        match shape {
            Shape::Named(_, shape) => fits(node, shape()),
            Shape::Either(shapes, _) => alternative(node, shapes).is_some(),
            Shape::List(_) | Shape::Items(_) => node.is_list(),
            Shape::Map(_) | Shape::Object(_) | Shape::Typed(..) => node.is_map(),
            Shape::Choice(_) => {
                node.scalar().is_some_and(|text| text.starts_with(char::is_alphabetic))
            }
            Shape::Integer(..) => {
                node.scalar().is_some_and(|text| !text.contains([',', ' ']) && !text.contains(".."))
            }
            _ => node.scalar().is_some(),
        }
    }
    shapes.iter().copied().find(|shape| fits(node, *shape))
}

fn typed(node: &Node, kinds: &[Kind], shared: &[Key], owner: Owner<'_>) -> Result<(), Problem> {
    let Some(given) = node.entry("type") else {
        let any_kind: Vec<_> =
            shared.iter().chain(kinds.iter().flat_map(|kind| kind.keys)).collect();
        known_keys(node, &any_kind, owner)?;
        return Err(missing(&["type"], owner));
    };
    let kind = given.value.choice(kinds.iter().map(|kind| (kind.name, kind)));
    let kind = kind.map_err(|problem| problem.of_key("type"))?;
    let keys: Vec<_> = shared.iter().chain(kind.keys).collect();
    object(node, &keys, Owner { name: kind.name, span: given.value.span })
}

fn object(node: &Node, keys: &[&Key], owner: Owner<'_>) -> Result<(), Problem> {
    known_keys(node, keys, owner)?;
    let mut given: Vec<&Key> = Vec::new();
    for entry in node.entries() {
        let Some(key) = keys.iter().find(|key| key.name == &*entry.key) else { continue };
        let refuse = |message: String| Err(Problem::at(entry.key_span, message));
        if entry.value.is_null() && key.nullable {
            continue;
        }
        if let Some(other) = given.iter().find(|other| other.clashes_with(key)) {
            let (first, second) = (other.name, key.name);
            return refuse(format!("`{first}` and `{second}` exclude each other; keep one"));
        }
        if let Some(other) = key.needs.filter(|other| node.get(other).is_none()) {
            return refuse(format!("`{}` needs `{other}` beside it", key.name));
        }
        value(&entry.value, key.shape, Owner { name: key.name, span: entry.key_span })?;
        given.push(key);
    }
    let is_missing =
        |key: &Key| key.required && !given.iter().any(|other| other.is_or_stands_for(key));
    let Some(absent) = keys.iter().find(|key| is_missing(key)) else { return Ok(()) };
    let spellings = keys.iter().filter(|key| key.is_or_stands_for(absent));
    Err(missing(&spellings.map(|key| key.name).collect::<Vec<_>>(), owner))
}

fn known_keys(node: &Node, keys: &[&Key], owner: Owner<'_>) -> Result<(), Problem> {
    let is_known = |name: &str| keys.iter().any(|key| key.name == name);
    let Some(entry) = node.entries().iter().find(|entry| !is_known(&entry.key)) else {
        return Ok(());
    };
    let mut seen = HashSet::new();
    let names: Vec<_> = keys.iter().map(|key| key.name).filter(|name| seen.insert(*name)).collect();
    let problem = unknown(entry.key_span, &format!("{} key", owner.name), &entry.key, &names);
    let is_top_level = SCENARIO.child(&entry.key).is_some();
    Err(match entry.key.split_once(':') {
        Some((name, _)) if is_known(name) => problem.help(format!("put a space after `{name}:`")),
        _ if is_top_level => {
            problem.note("it is a key of the scenario itself, which is not indented")
        }
        _ => problem,
    })
}

fn missing(names: &[&str], owner: Owner<'_>) -> Problem {
    let needed = match names {
        [name] => format!("`{name}`"),
        _ => format!("one of `{}`", names.join("`, `")),
    };
    Problem::at(owner.span, format!("this{} needs {needed}", quoted(owner.name)))
}
