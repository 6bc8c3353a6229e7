//! Which requests are writes, and which of those may be repeated.

use crate::log::{Log, RequestFacts, ToolHints};
use crate::plan::Dialect;

/// What each dependency's listings say of its tools.
type Hints<'a> = Vec<(Option<usize>, &'a ToolHints)>;

pub(super) fn hints(logs: [&Log; 2]) -> Hints<'_> {
    let attempts = logs.into_iter().flat_map(|log| log.attempts.iter());
    let all = attempts.map(|attempt| (attempt.request.dependency, &attempt.reply.tool_hints));
    all.filter(|(_, hints)| **hints != ToolHints::default()).collect()
}

fn all_tools_are(
    request: &RequestFacts,
    hints: &Hints<'_>,
    marked: fn(&ToolHints) -> &[String],
) -> bool {
    let own = || hints.iter().filter(|(dependency, _)| *dependency == request.dependency);
    let tools = &request.content.tools;
    !tools.is_empty()
        && tools.iter().all(|tool| own().any(|(_, hints)| marked(hints).contains(tool)))
}

pub(super) fn is_write(request: &RequestFacts, hints: &Hints<'_>) -> bool {
    let content = &request.content;
    match request.dialect {
        Dialect::Http | Dialect::Grpc => {
            !request.has_method(&["GET", "HEAD", "OPTIONS"]) && !content.only_reads
        }
        Dialect::Mcp if !content.tools.is_empty() => {
            !all_tools_are(request, hints, |it| &it.read_only)
        }
        // Any other method of MCP is upkeep, but JSON-RPC carries other protocols too.
        Dialect::Mcp => content.rpc_method.as_deref().is_some_and(|method| !is_of_mcp(method)),
        Dialect::Model(_) | Dialect::Tcp | Dialect::Future => false,
    }
}

fn is_of_mcp(method: &str) -> bool {
    const GROUPS: &str = "completion elicitation initialize logging notifications ping prompts \
        resources roots sampling server skills subscriptions tasks tools ui";
    let group = method.split_once('/').map_or(method, |(group, _)| group);
    GROUPS.split(' ').any(|known| known == group)
}

pub(super) fn may_repeat(request: &RequestFacts, hints: &Hints<'_>) -> bool {
    request.has_method(&["PUT", "DELETE"]) || all_tools_are(request, hints, |it| &it.idempotent)
}
