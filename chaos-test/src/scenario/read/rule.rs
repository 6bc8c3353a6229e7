use std::collections::HashSet;

use super::{fault, valid};
use crate::plan::{Plan, Rule, Schedule, Target};
use crate::scenario::invalid::{Problem, quoted, unknown};
use crate::scenario::tree::Node;

pub(super) fn rule(node: &Node, plan: &Plan) -> Result<Rule, Problem> {
    let fault = fault::fault(node)?;
    let target = node.optional("target", |node| reachable_target(node, plan))?;
    let schedule = node.get("schedule").or(node.get("trigger")).map(schedule).transpose()?;
    let rule =
        Rule::new(fault).target(target.unwrap_or_default()).schedule(schedule.unwrap_or_default());
    valid(plan.validate_rule(&rule), node)?;
    Ok(rule)
}

/// A target that one of the plan's dependencies could match.
pub(super) fn reachable_target(node: &Node, plan: &Plan) -> Result<Target, Problem> {
    let target = target(node)?;
    let named = plan.dependencies.iter().map(|dependency| dependency.name.as_str());
    let names: Vec<_> = named.filter(|name| !name.is_empty()).collect();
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

fn schedule(node: &Node) -> Result<Schedule, Problem> {
    let schedule = match node.scalar() {
        Some("always") => Schedule::always(),
        _ if node.is_map() => long_schedule(node)?,
        _ => occurrences(node)?,
    };
    valid(schedule.validate(), node)?;
    Ok(schedule)
}

fn occurrences(node: &Node) -> Result<Schedule, Problem> {
    node.one_or_many().iter().map(Node::count).collect::<Result<Vec<_>, _>>().map(Schedule::from)
}

fn long_schedule(node: &Node) -> Result<Schedule, Problem> {
    let count = |key| node.optional(key, Node::count);
    Ok(if let Some(list) = node.get("occurrence").or(node.get("occurrences")) {
        occurrences(list)?
    } else if let Some(from) = count("from")? {
        count("to")?.map_or(Schedule::from(from..), |to| Schedule::from(from..=to))
    } else if let Some(n) = count("every")? {
        Schedule::every(n)
    } else if let Some(attempts) = count("first_attempts")? {
        Schedule::first_attempts(attempts)
    } else if let Some(span) = node.get("during") {
        let start = span.optional("start", Node::duration)?.unwrap_or_default();
        Schedule::during(start..span.required("end", Node::duration)?)
    } else {
        let window = node.optional("window", |window| {
            let bound = |key| window.required(key, Node::count);
            Ok(bound("start_occurrence")?..=bound("end_occurrence")?)
        })?;
        let schedule = Schedule::probability(node.required("probability", Node::number)?);
        let schedule = count("seed")?.into_iter().fold(schedule, Schedule::seed);
        window.into_iter().fold(schedule, Schedule::window)
    })
}
