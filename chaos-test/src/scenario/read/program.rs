//! Reads the workload, and the `start` of a dependency.

use super::{CellWorkload, Files, duration_or_seconds, text_pairs, valid};
use crate::plan::error::positive_duration;
use crate::plan::{CommandWorkload, ManagedProcess, Program, secs};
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

pub(super) fn managed(node: &Node, files: &Files) -> Result<ManagedProcess, Problem> {
    let none = Node::map::<&str>([]);
    let readiness = node.get("readiness").unwrap_or(&none);
    let readiness_path = readiness.optional("path", Node::owned_text)?;
    let rooted = readiness_path.as_ref().is_none_or(|path| path.starts_with('/'));
    readiness.require(rooted, "path", "must start with `/`")?;
    let readiness_timeout = duration_or_seconds(readiness, "timeout")?.unwrap_or(secs(5));
    valid(positive_duration("timeout", readiness_timeout), readiness)?;
    Ok(ManagedProcess { program: program(node, files)?, readiness_path, readiness_timeout })
}

fn program(node: &Node, files: &Files) -> Result<Program, Problem> {
    let command = node.each("command", Node::owned_text)?;
    let env = text_pairs(node.entries_of("env"))?;
    let named = command.first().is_some_and(|program| !program.is_empty());
    node.require(named, "command", "its first item must name a program")?;
    node.require(!command.iter().any(|part| part.contains('\0')), "command", "may not hold a NUL")?;
    let bad_name = env.iter().any(|(name, _)| name.is_empty() || name.contains(['=', '\0']));
    node.require(!bad_name, "env", "a name may not be empty or hold `=`; write `NAME: value`")?;
    node.require(!env.iter().any(|(_, value)| value.contains('\0')), "env", "may not hold a NUL")?;
    Ok(Program { command, cwd: files.path(node, "cwd")?, env })
}
