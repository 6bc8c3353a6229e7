//! From a checked tree to plan data. Each part is validated where it is read, so that an error
//! points at its own key.

mod dependency;
mod expect;
mod fault;
mod files;
mod program;
mod route;
mod rule;

use std::time::Duration;

pub(super) use dependency::{Backend, ScenarioDependency};
pub(super) use files::Files;
pub(super) use rule::target;

use super::invalid::Problem;
use super::keys::CLOCKS;
use super::tree::Node;
use crate::plan::{Clock, CommandWorkload, Error, Explore, Plan, SameCall, Target};

/// What one cell asks for.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) ignore: Option<String>,
    pub(super) workload: CellWorkload,
    pub(super) dependencies: Vec<ScenarioDependency>,
    pub(super) plan: Plan,
    pub(super) params: Option<serde_json::Value>,
    pub(super) exploration: Option<Exploration>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum CellWorkload {
    /// The name given to `Suite::workload`.
    Registered(String),
    Command(CommandWorkload),
}

impl CellWorkload {
    pub(crate) fn looks_like_a_command(name: &str) -> bool {
        name.contains([' ', '/', '.'])
    }
}

/// The `explore` key.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Exploration {
    pub(crate) explore: Explore,
    /// How many tests a suite splits the runs over.
    pub(crate) shards: u64,
    pub(crate) target: Option<Target>,
}

pub(super) fn settings(root: &Node, files: &Files) -> Result<Settings, Problem> {
    let workload = root.required("workload", |node| program::workload(node, files))?;
    let dependencies = dependency::all(root, files)?;
    let mut plan = plan(root, &dependencies)?;
    let nodes = root.items_of("fault").iter().chain(root.items_of("faults"));
    plan.rules = nodes.map(|node| rule::rule(node, &plan)).collect::<Result<_, _>>()?;
    plan.expect = root.optional("expect", |node| expect::expect(node, &plan))?.unwrap_or_default();
    valid(plan.validate(), root)?;
    if let (CellWorkload::Command(command), Some(node)) = (&workload, root.get("workload"))
        && let Err(error) = command.validate(&plan)
    {
        return Err(Problem::of_plan(
            &error,
            if error.key() == Some("dependencies") { root } else { node },
        ));
    }
    if let (CellWorkload::Command(_), Clock::Virtual) = (&workload, plan.clock) {
        let problem =
            "a command runs on the real clock; the virtual one needs an async Rust workload";
        valid(Err(Error::invalid("clock", problem)), root)?;
    }
    Ok(Settings {
        name: root.optional("name", Node::owned_text)?,
        ignore: root.optional("ignore", ignore_reason)?,
        params: root.optional("params", Node::json)?,
        exploration: root.optional("explore", |node| exploration(node, &plan))?,
        workload,
        dependencies,
        plan,
    })
}

fn valid(result: Result<(), Error>, scope: &Node) -> Result<(), Problem> {
    result.map_err(|error| Problem::of_plan(&error, scope))
}

/// `ignore: false` would otherwise skip the test, with "false" for a reason.
fn ignore_reason(node: &Node) -> Result<String, Problem> {
    match node.flag() {
        Ok(_) => Err(node
            .problem("must be the reason for skipping the scenario")
            .of_key("ignore")
            .help("to run it, remove the key")),
        Err(_) => node.owned_text(),
    }
}

/// A duration under `key`, or a number of seconds under `<key>_seconds`.
fn duration_or_seconds(node: &Node, key: &str) -> Result<Option<Duration>, Problem> {
    let in_seconds = format!("{key}_seconds");
    let seconds =
        node.optional(&in_seconds, Node::seconds).map_err(|problem| problem.of_key(&in_seconds))?;
    Ok(node.optional(key, Node::duration)?.or(seconds))
}

fn texts(node: &Node, key: &str) -> Result<Vec<String>, Problem> {
    node.items_of(key).iter().map(Node::owned_text).collect()
}

fn text_pairs(node: &Node, key: &str) -> Result<Vec<(String, String)>, Problem> {
    let entries = node.entries_of(key).iter();
    entries.map(|entry| Ok((entry.key.to_string(), entry.value.owned_text()?))).collect()
}

/// All but the rules and the expectation.
fn plan(root: &Node, dependencies: &[ScenarioDependency]) -> Result<Plan, Problem> {
    let default = Plan::default();
    let exit_code = root.optional("success", |node| node.optional("exit_code", Node::integer))?;
    Ok(Plan {
        dependencies: dependencies.iter().map(ScenarioDependency::planned).collect(),
        same_call: root.optional("same_call", same_call)?.unwrap_or_default(),
        clock: root.optional("clock", |node| node.choice(CLOCKS))?.unwrap_or(default.clock),
        timeout: duration_or_seconds(root, "timeout")?.unwrap_or(default.timeout),
        seed: root.optional("seed", Node::count)?.unwrap_or(default.seed),
        max_requests: root.optional("max_requests", Node::count)?.unwrap_or(default.max_requests),
        dry_run: root.optional("dry_run", Node::flag)?.unwrap_or(default.dry_run),
        success_exit_code: exit_code.flatten().unwrap_or(default.success_exit_code),
        ..default
    })
}

fn same_call(node: &Node) -> Result<SameCall, Problem> {
    let rule = texts(node, "ignore")?.into_iter().fold(SameCall::new(), SameCall::ignore);
    let rule = texts(node, "ignore_query")?.into_iter().fold(rule, SameCall::ignore_query);
    let rule = texts(node, "headers")?.into_iter().fold(rule, SameCall::header);
    valid(rule.validate(), node)?;
    Ok(rule)
}

fn exploration(node: &Node, plan: &Plan) -> Result<Exploration, Problem> {
    let mut explore = Explore::standard();
    explore.depth = node.optional("depth", Node::count)?.unwrap_or(explore.depth);
    explore.max_runs = node.optional("max_runs", Node::count)?.unwrap_or(explore.max_runs);
    explore.jobs = node.optional("jobs", Node::count)?.unwrap_or(explore.jobs);
    explore.faults = node.optional("faults", fault::list)?;
    valid(explore.validate(), node)?;
    Ok(Exploration {
        explore,
        shards: node.optional("shards", Node::count)?.unwrap_or(1),
        target: node.optional("target", |node| rule::reachable_target(node, plan))?,
    })
}
