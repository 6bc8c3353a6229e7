//! Reads the `explore` key.

use super::target::reachable_target;
use super::{declared, valid};
use crate::plan::{Explore, FAULTS, FaultPattern, FaultSet, Known, MustSurvive, Plan, Target};
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExploreKeys {
    pub(crate) explore: Explore,
    /// How many tests a suite splits the runs over.
    pub(crate) shards: u64,
    pub(crate) target: Option<Target>,
}

pub(super) fn exploration(node: &Node, plan: &Plan) -> Result<ExploreKeys, Problem> {
    let standard = Explore::standard();
    let set = |node: &Node| node.choice(FaultSet::ALL.map(|set| (set.name(), set)));
    let explore = Explore {
        set: node.optional("set", set)?.unwrap_or(standard.set),
        depth: node.optional("depth", Node::count)?.unwrap_or(standard.depth),
        max_runs: node.optional("max_runs", Node::count)?.unwrap_or(standard.max_runs),
        jobs: node.optional("jobs", Node::count)?.unwrap_or(standard.jobs),
        budget: node.optional("budget", Node::duration)?,
        faults: node.optional("faults", |node| declared::faults(node, plan))?,
        with: node.each("with", |node| declared::fault(node, plan))?,
        without: node.each("without", |node| fault_pattern(node, plan))?,
        skip: node.each("skip", |node| reachable_target(node, plan))?,
        known: node.each("known", |node| known(node, plan))?,
        must_survive: node.each("must_survive", |node| must_survive(node, plan))?,
        ..standard
    };
    valid(explore.validate(), node)?;
    Ok(ExploreKeys {
        explore,
        shards: node.optional("shards", Node::count)?.unwrap_or(1),
        target: node.optional("target", |node| reachable_target(node, plan))?,
    })
}

fn known(node: &Node, plan: &Plan) -> Result<Known, Problem> {
    let faults = node.each("faults", |node| fault_pattern(node, plan))?;
    let known = Known {
        reason: node.required("finding", declared::reason)?,
        target: node.required("target", |node| reachable_target(node, plan))?,
        faults: (!faults.is_empty()).then_some(faults),
        why: node.required("why", Node::owned_text)?,
    };
    valid(known.validate(), node)?;
    Ok(known)
}

fn must_survive(node: &Node, plan: &Plan) -> Result<MustSurvive, Problem> {
    Ok(MustSurvive {
        target: node.required("target", |node| reachable_target(node, plan))?,
        faults: node.each("faults", |node| fault_pattern(node, plan))?,
    })
}

fn fault_pattern(node: &Node, plan: &Plan) -> Result<FaultPattern, Problem> {
    match node.is_map() {
        true => declared::fault(node, plan).map(FaultPattern::Exactly),
        false => node.choice(FAULTS.iter().map(|it| (it.name, FaultPattern::OfType(it.name)))),
    }
}
