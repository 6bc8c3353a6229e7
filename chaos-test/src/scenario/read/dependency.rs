//! Reads the dependencies.

use std::path::PathBuf;

use super::{Files, program, route, valid};
use crate::plan::error::require;
use crate::plan::{Error, ManagedProcess, PlannedDependency, Scheme, Transport, Upstream};
use crate::scenario::keys::MODELS;
use crate::scenario::problem::Problem;
use crate::scenario::route::Route;
use crate::scenario::tree::Node;
use crate::{MockTool, Reply, llm, mcp};

const FREE_PORT: &str = "${CHAOS_TEST_PORT}";

#[derive(Clone)]
pub(in crate::scenario) struct ScenarioDependency {
    /// Empty for the one under `dependency`.
    pub(in crate::scenario) name: String,
    pub(in crate::scenario) backend: Backend,
}

#[derive(Clone)]
pub(in crate::scenario) enum Backend {
    /// With none, every request is answered `200 {}`.
    Routes(Vec<Route>),
    Model(llm::Model),
    Mcp(mcp::Server),
    Service {
        url: String,
        transport: Transport,
        ca_file: Option<PathBuf>,
        start: Option<ManagedProcess>,
    },
}

impl ScenarioDependency {
    pub(super) fn planned(&self) -> PlannedDependency {
        let transport = match self.backend {
            Backend::Service { transport, .. } => transport,
            _ => Transport::Http,
        };
        PlannedDependency { name: self.name.clone(), transport }
    }
}

/// At least one.
pub(super) fn all(root: &Node, files: &Files) -> Result<Vec<ScenarioDependency>, Problem> {
    let named = root.entries_of("dependencies");
    if named.is_empty() {
        let backend = root.optional("dependency", |node| backend(node, files))?;
        let backend = backend.unwrap_or(Backend::Routes(Vec::new()));
        return Ok(vec![ScenarioDependency { name: String::new(), backend }]);
    }
    let dependencies = named.iter().map(|entry| match &*entry.key {
        "" => Err(Problem::at(entry.key_span, "a dependency's name must not be empty")),
        name => {
            Ok(ScenarioDependency { name: name.to_owned(), backend: backend(&entry.value, files)? })
        }
    });
    dependencies.collect()
}

fn backend(node: &Node, files: &Files) -> Result<Backend, Problem> {
    let kind = node.required("type", Node::text)?;
    if let Some((.., script)) = MODELS.iter().find(|(name, ..)| *name == kind) {
        let model = script(node.items_of("replies").iter().map(reply).collect::<Result<_, _>>()?);
        return valid(model.validate(), node).map(|()| Backend::Model(model));
    }
    match kind {
        "http" => service(node, Transport::Http, files),
        "tcp" => service(node, Transport::Tcp, files),
        "mcp" => mcp_server(node),
        _ => {
            let routes = node.items_of("routes").iter().map(|node| route::route(node, files));
            routes.collect::<Result<_, _>>().map(Backend::Routes)
        }
    }
}

fn service(node: &Node, transport: Transport, files: &Files) -> Result<Backend, Problem> {
    let (key, expected) = match transport {
        Transport::Http => ("base_url", "must be a URL that starts with http:// or https://"),
        Transport::Tcp => ("address", "must be `host:port`"),
    };
    let url = match node.required(key, Node::text)? {
        address if transport == Transport::Tcp && !address.contains("://") => {
            format!("tcp://{address}")
        }
        url => url.to_owned(),
    };
    let start = node.optional("start", |node| program::managed(node, files))?;
    let port_is_used = start.is_some() || !url.contains(FREE_PORT);
    valid(
        require(port_is_used, key, "`${CHAOS_TEST_PORT}` needs a `start` that listens on it"),
        node,
    )?;
    let upstream = Upstream::parse(&url.replace(FREE_PORT, "1")).map_err(|error| {
        let whole = error.to_string();
        let cause = whole.split_once(": ").map_or(expected, |(_, cause)| cause);
        Error::invalid(key, if cause.contains("tcp://") { expected } else { cause })
    });
    let scheme = upstream.map_err(|error| node.plan_problem(&error))?.scheme;
    valid(require((scheme == Scheme::Tcp) == (transport == Transport::Tcp), key, expected), node)?;
    let ca_file = node.optional("ca_file", |_| {
        valid(
            require(scheme == Scheme::Https, "ca_file", "it needs an https:// `base_url`"),
            node,
        )?;
        files.contents(node, "ca_file")?;
        files.path(node, "ca_file")
    })?;
    Ok(Backend::Service { url, transport, ca_file, start })
}

fn reply(node: &Node) -> Result<Reply, Problem> {
    let calls = node.items_of("tool_call").iter().chain(node.items_of("tool_calls"));
    let calls = calls.map(|call| {
        let arguments = call.optional("arguments", Node::json)?;
        Ok((call.required("name", Node::text)?, arguments.unwrap_or_else(|| serde_json::json!({}))))
    });
    let reply = match node.optional("text", Node::text)? {
        Some(text) => Reply::text(text),
        None => Reply::tool_calls(calls.collect::<Result<Vec<_>, Problem>>()?),
    };
    Ok(match node.optional("when", Node::text)? {
        Some(text) => reply.when(text),
        None => reply,
    })
}

fn mcp_server(node: &Node) -> Result<Backend, Problem> {
    let tools = node.entries_of("tools").iter().map(|tool| {
        let result = tool.value.optional("result", Node::json)?;
        Ok(MockTool::new(&*tool.key, result.unwrap_or_default()))
    });
    let server = mcp::server(tools.collect::<Result<Vec<_>, Problem>>()?);
    valid(server.validate(), node).map(|()| Backend::Mcp(server))
}
