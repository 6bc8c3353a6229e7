//! From a checked tree to plan data. Each part is validated where it is read, so that an error
//! points at its own key.

mod declared;
mod dependency;
mod explore;
mod files;
mod program;
mod route;
mod rule;
mod scripted;
mod target;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use explore::ExploreKeys;
pub(super) use files::Files;
pub(super) use target::target;

use super::problem::Problem;
use super::tree::{MapEntry, Node};
use crate::plan::{CommandWorkload, Error, Plan, PlannedDependency, Program, Redaction, SameCall};
use crate::{Dependency, Experiment};

/// What one cell asks for.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) ignore: Option<String>,
    pub(super) workload: CellWorkload,
    pub(super) dependencies: Arc<[Dependency]>,
    pub(super) plan: Plan,
    pub(super) params: Option<serde_json::Value>,
    pub(super) exploration: Option<ExploreKeys>,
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

pub(super) fn settings(root: &Node, files: &Files) -> Result<Settings, Problem> {
    let workload = root.required("workload", |node| program::workload(node, files))?;
    let dependencies = dependency::all(root, files)?;
    let recording = root.optional("recording", |_| files.path(root, "recording"))?;
    let exit_code = root.optional("success", |node| node.optional("exit_code", Node::integer))?;
    let mut plan = Plan {
        dependencies: valid(planned(&dependencies, recording.as_deref()), root)?,
        recording,
        service: root.optional("service", |node| program::service(node, files))?,
        same_call: root.optional("same_call", same_call)?.unwrap_or_default(),
        redact: Redaction(root.each("redact", Node::owned_text)?),
        success_exit_code: exit_code.flatten().unwrap_or(0),
        runs_a_command: matches!(workload, CellWorkload::Command(_)),
        ..Plan::default()
    };
    declared::settings(root, &mut plan)?;
    let nodes = root.items_of("fault").iter().chain(root.items_of("faults"));
    plan.rules = nodes.map(|node| rule::rule(node, &plan)).collect::<Result<_, _>>()?;
    plan.expect =
        root.optional("expect", |node| declared::expect(node, &plan))?.unwrap_or_default();
    if let (Some(service), Some(node)) = (&plan.service, root.get("service")) {
        variables(&plan, &service.0.program, node, root)?;
    }
    valid(plan.validate(), root)?;
    if let (CellWorkload::Command(command), Some(node)) = (&workload, root.get("workload")) {
        variables(&plan, &command.program, node, root)?;
    }
    Ok(Settings {
        name: root.optional("name", Node::owned_text)?,
        ignore: root.optional("ignore", ignore_reason)?,
        params: root.optional("params", Node::json)?,
        exploration: root.optional("explore", |node| explore::exploration(node, &plan))?,
        workload,
        dependencies: dependencies.into(),
        plan,
    })
}

/// The dependencies that a run has, which a target may name.
fn planned(
    declared: &[Dependency],
    recording: Option<&Path>,
) -> Result<Vec<PlannedDependency>, Error> {
    let copies = declared.iter().filter_map(Dependency::try_clone);
    let mut experiment = copies.fold(Experiment::new(), Experiment::dependency);
    if let Some(path) = recording {
        experiment = experiment.recording(path);
    }
    experiment.for_its_first_run()?.planned_dependencies()
}

fn variables(plan: &Plan, program: &Program, node: &Node, root: &Node) -> Result<(), Problem> {
    plan.validate_variables(program).map_err(|error| {
        (if error.key() == Some("dependencies") { root } else { node }).plan_problem(&error)
    })
}

fn valid<T>(result: Result<T, Error>, scope: &Node) -> Result<T, Problem> {
    result.map_err(|error| scope.plan_problem(&error))
}

/// `ignore: false` would otherwise skip the test, with "false" for a reason.
fn ignore_reason(node: &Node) -> Result<String, Problem> {
    if node.flag().is_ok() {
        let problem = node.problem("must be the reason for skipping the scenario");
        return Err(problem.of_key("ignore").help("to run it, remove the key"));
    }
    node.owned_text()
}

/// A duration under `key`, or a number of seconds under `<key>_seconds`.
fn duration_or_seconds(node: &Node, key: &str) -> Result<Option<Duration>, Problem> {
    let in_seconds = format!("{key}_seconds");
    let seconds =
        node.optional(&in_seconds, Node::seconds).map_err(|problem| problem.of_key(&in_seconds))?;
    Ok(node.optional(key, Node::duration)?.or(seconds))
}

fn text_pairs(entries: &[MapEntry]) -> Result<Vec<(String, String)>, Problem> {
    entries.iter().map(|entry| Ok((entry.key.to_string(), entry.value.owned_text()?))).collect()
}

fn same_call(node: &Node) -> Result<SameCall, Problem> {
    let texts = |key| node.each(key, Node::owned_text);
    let rule = texts("ignore")?.into_iter().fold(SameCall::new(), SameCall::ignore);
    let rule = texts("ignore_query")?.into_iter().fold(rule, SameCall::ignore_query);
    let rule = texts("headers")?.into_iter().fold(rule, SameCall::header);
    let rule = texts("paths")?.into_iter().fold(rule, SameCall::path);
    let names = |key| {
        let all = |node: &Node| node.one_or_many().iter().map(Node::owned_text).collect();
        node.optional(key, all).map(Option::<Vec<_>>::unwrap_or_default)
    };
    let rule = names("idempotency_key")?.into_iter().fold(rule, SameCall::idempotency_key);
    let rule = names("credentials")?.into_iter().fold(rule, SameCall::credentials);
    valid(rule.validate(), node)?;
    Ok(rule)
}
