//! Reads the workload, the service, and the programs of dependencies.

use std::time::Duration;

use super::{CellWorkload, Files, duration_or_seconds, text_pairs, valid};
use crate::plan::{
    CommandWorkload, ManagedProcess, Program, SERVICE_READINESS_TIMEOUT, Service, secs,
};
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;

pub(super) fn workload(node: &Node, files: &Files) -> Result<CellWorkload, Problem> {
    if let Some(name) = node.scalar() {
        return Ok(CellWorkload::Registered(name.to_owned()));
    }
    let proxy_url_env = node.optional("proxy_url_env", Node::owned_text)?;
    let problem = "must be a variable's name: letters, digits and `_`, with no digit first";
    node.require(proxy_url_env.as_deref().is_none_or(is_variable), "proxy_url_env", problem)?;
    let (name, program) = (node.optional("name", Node::owned_text)?, program(node, files)?);
    Ok(CellWorkload::Command(CommandWorkload { program, name, proxy_url_env }))
}

fn is_variable(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !name.starts_with(char::is_numeric)
}

pub(super) fn service(node: &Node, files: &Files) -> Result<Service, Problem> {
    server(node, files, SERVICE_READINESS_TIMEOUT).map(Service)
}

pub(super) fn managed(node: &Node, files: &Files) -> Result<ManagedProcess, Problem> {
    server(node, files, secs(5))
}

fn server(node: &Node, files: &Files, usual_timeout: Duration) -> Result<ManagedProcess, Problem> {
    let none = Node::map::<&str>([]);
    let readiness = node.get("readiness").unwrap_or(&none);
    let readiness_path = readiness.optional("path", Node::owned_text)?;
    let readiness_timeout = duration_or_seconds(readiness, "timeout")?.unwrap_or(usual_timeout);
    let server =
        ManagedProcess { program: program(node, files)?, readiness_path, readiness_timeout };
    valid(server.validate(), readiness).map(|()| server)
}

pub(super) fn program(node: &Node, files: &Files) -> Result<Program, Problem> {
    let command = node.each("command", Node::owned_text)?;
    let env = text_pairs(node.entries_of("env"))?;
    let program = Program { command, cwd: files.path(node, "cwd")?, env };
    valid(program.validate(), node).map(|()| program)
}
