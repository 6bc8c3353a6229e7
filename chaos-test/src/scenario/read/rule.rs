//! Reads a rule and its schedule.

use super::target::reachable_target;
use super::{declared, valid};
use crate::plan::{Plan, Rule, Schedule};
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;

pub(super) fn rule(node: &Node, plan: &Plan) -> Result<Rule, Problem> {
    let fault = declared::fault(node, plan)?;
    let target = node.optional("target", |node| reachable_target(node, plan))?.unwrap_or_default();
    let schedule = node.get("schedule").or(node.get("trigger")).map(schedule).transpose()?;
    let rule = Rule { fault, target, schedule: schedule.unwrap_or_default() };
    valid(plan.validate_rule(&rule), node)?;
    Ok(rule)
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
        let mut schedule = Schedule::probability(node.required("probability", Node::number)?);
        if let Some(seed) = count("seed")? {
            schedule = schedule.seed(seed);
        }
        if let Some(window) = node.get("window") {
            let bound = |key| window.required(key, Node::count);
            schedule = schedule.window(bound("start_occurrence")?..=bound("end_occurrence")?);
        }
        schedule
    })
}
