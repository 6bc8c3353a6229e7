//! Reads the dependencies.

use super::scripted::{mcp_server, model};
use super::{Files, program, route, valid};
use crate::Dependency;
use crate::plan::{Error, Program, Scheme, Transport, Upstream};
use crate::scenario::keys::MODELS;
use crate::scenario::problem::Problem;
use crate::scenario::tree::{MapEntry, Node};

const FREE_PORT: &str = "${CHAOS_TEST_PORT}";

/// Those that are declared. The one under `dependency` has an empty name.
pub(super) fn all(root: &Node, files: &Files) -> Result<Vec<Dependency>, Problem> {
    let named = |entry: &MapEntry| match &*entry.key {
        "" => Err(Problem::at(entry.key_span, "a dependency's name must not be empty")),
        name => dependency(name, &entry.value, files),
    };
    match (root.entries_of("dependencies"), root.get("dependency")) {
        ([], None) => Ok(Vec::new()),
        ([], Some(node)) => Ok(vec![dependency("", node, files)?]),
        (entries, _) => entries.iter().map(named).collect(),
    }
}

fn dependency(name: &str, node: &Node, files: &Files) -> Result<Dependency, Problem> {
    let (blank, kind) = (Dependency::new(name), node.required("type", Node::text)?);
    let routes = node.each("routes", |node| route::route(node, files))?;
    let blank = routes.into_iter().fold(blank, Dependency::mock);
    let dependency = match (kind, MODELS.iter().find(|(name, ..)| *name == kind)) {
        (_, Some((.., script))) => blank.mock(model(node, *script)?),
        ("http", _) => service(blank, node, Transport::Http, files)?,
        ("tcp", _) => service(blank, node, Transport::Tcp, files)?,
        ("mcp", _) if node.optional("transport", Node::text)? == Some("stdio") => {
            node.require(blank.mocks.is_none(), "routes", "a server over stdio has no routes")?;
            blank.mock(mcp_server(node)?).stdio()
        }
        ("mcp", _) => blank.mock(mcp_server(node)?),
        ("stdio", _) => {
            let Program { command, cwd, env } = program::program(node, files)?;
            blank.command(command).cwd(cwd).env(env)
        }
        _ => blank,
    };
    let dependency =
        node.optional("host", Node::text)?.into_iter().fold(dependency, Dependency::host);
    valid(dependency.validate(), node)?;
    Ok(dependency)
}

fn service(
    blank: Dependency,
    node: &Node,
    transport: Transport,
    files: &Files,
) -> Result<Dependency, Problem> {
    let (key, expected) = match transport {
        Transport::Tcp => ("address", "must be `host:port`"),
        _ => ("base_url", "must be a URL that starts with http:// or https://"),
    };
    let (given, is_tcp) = (node.required(key, Node::text)?, transport == Transport::Tcp);
    let url =
        if is_tcp && !given.contains("://") { format!("tcp://{given}") } else { given.into() };
    let managed = node.optional("start", |node| program::managed(node, files))?;
    let port_is_used = managed.is_some() || !url.contains(FREE_PORT);
    node.require(port_is_used, key, "`${CHAOS_TEST_PORT}` needs a `start` that listens on it")?;
    let upstream = Upstream::parse(&url.replace(FREE_PORT, "1")).map_err(|error| {
        let whole = error.to_string();
        let cause = whole.split_once(": ").map_or(expected, |(_, cause)| cause);
        Error::invalid(key, if cause.contains("tcp://") { expected } else { cause })
    });
    let scheme = valid(upstream, node)?.scheme;
    node.require((scheme == Scheme::Tcp) == is_tcp, key, expected)?;
    let ca_file = node.optional("ca_file", |_| {
        node.require(scheme == Scheme::Https, "ca_file", "it needs an https:// `base_url`")?;
        files.contents(node, "ca_file")?;
        files.path(node, "ca_file")
    })?;
    let keep_host = node.optional("keep_host", Node::flag)?.unwrap_or(false);
    let service =
        ca_file.into_iter().fold(blank.upstream(url).keep_host(keep_host), Dependency::ca_file);
    Ok(if let Some(process) = managed { service.managed(process) } else { service })
}
