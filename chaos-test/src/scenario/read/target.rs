//! Reads a target, in its short or its long form.

use std::collections::HashSet;

use super::valid;
use crate::plan::{Plan, Target};
use crate::scenario::problem::{Problem, quoted, unknown};
use crate::scenario::tree::Node;

/// A target that one of the plan's dependencies could match.
pub(super) fn reachable_target(node: &Node, plan: &Plan) -> Result<Target, Problem> {
    let target = target(node)?;
    let names: Vec<_> = plan.dependency_names().collect();
    if let (Some(name), Some(value)) = (&target.dependency, node.get("dependency"))
        && !names.is_empty()
        && !names.contains(&name.as_str())
    {
        return Err(unknown(value.span, "dependency", name, &names));
    }
    valid(plan.validate_reach(&target), node)?;
    Ok(target)
}

pub(in crate::scenario) fn target(node: &Node) -> Result<Target, Problem> {
    if let Some(pattern) = node.scalar() {
        // As one target it would match nothing, and a check on it would pass for no reason.
        if pattern.split(',').skip(1).any(|rest| rest.contains(" /")) {
            return Err(node
                .problem("invalid `target`: this is several targets in one")
                .help("where a key takes a list, write it in brackets: `[POST /a, POST /b]`"));
        }
        let target = Target::new(pattern);
        return valid(target.validate(), node).map(|()| target);
    }
    let mut target = Target::any();
    for entry in node.entries().iter().filter(|entry| !entry.value.is_null()) {
        let value = &entry.value;
        target = match &*entry.key {
            "method" => Target { method: Some(value.text()?.to_ascii_uppercase()), ..target },
            "path" => Target { path: Some(value.owned_text()?), ..target },
            "call" => Target { call: Some(value.owned_text()?), ..target },
            "dependency" => target.dependency(value.text()?),
            "tool" => target.tool(value.text()?),
            "fingerprint" => target.fingerprint(value.text()?),
            "query" => value.entries().iter().try_fold(target, |target, parameter| {
                parameter.value.text().map(|wanted| target.query(&*parameter.key, wanted))
            })?,
            "headers" => with_headers(target, value)?,
            "json" => value.entries().iter().try_fold(target, |target, at| {
                at.value.json().map(|wanted| target.json(&*at.key, wanted))
            })?,
            _ => target,
        };
        // Validating after each key finds the one at fault.
        valid(target.validate(), &Node { span: entry.key_span, ..Node::map::<&str>([]) })?;
    }
    Ok(target)
}

fn with_headers(target: Target, headers: &Node) -> Result<Target, Problem> {
    let mut seen = HashSet::new();
    headers.entries().iter().try_fold(target, |target, header| {
        if !seen.insert(header.key.to_ascii_lowercase()) {
            let message = format!("duplicate header{}", quoted(&header.key));
            return Err(Problem::at(header.key_span, message)
                .help("the case of a header's name does not count; keep one of them"));
        }
        Ok(target.header(&*header.key, header.value.text()?))
    })
}
