//! A fault that is given by its type alone.

use crate::plan::{Class, FAULTS, Fault};
use crate::scenario::command_line::parse_apart;
use crate::scenario::tree::Node;

/// The value, as YAML, of each required key. The first row that fits wins, and `*` is any fault.
const DEFAULTS: &[(&str, &str, &str)] = &[
    ("http_error_page", "status_code", "504"),
    ("*", "status_code", "503"),
    ("stream_end_early", "at", "before_end"),
    ("stream_repeat_event", "at", "before_end"),
    ("*", "at", "1"),
    ("grpc_status", "code", "UNAVAILABLE"),
    ("mcp_rpc_error", "code", "-32603"),
    ("websocket_close", "code", "1011"),
    // Longer than a client's own first wait, so that ignoring the hint shows.
    ("*", "retry_after", "3s"),
    ("*", "latency", "1s"),
    ("*", "delay", "1s"),
    ("*", "timeout", "1s"),
    ("*", "hang", "1s"),
    ("*", "first", "1s"),
    ("*", "between", "100ms"),
    // The model SDKs retry twice.
    ("*", "burst_count", "2"),
    ("*", "stages", "[{ type: http_error, status_code: 503 }, { type: http_reset }]"),
    ("*", "bytes", "1"),
    ("*", "size", "16777216"),
    ("*", "rate", "1"),
    ("*", "average_size", "8"),
    ("*", "strategy", "prompt_injection"),
];

/// What is unknown or missing is left for the reader to report.
pub(super) fn with_defaults(name: &str) -> Node {
    let mut node = Node::map([("type", Node::string(name))]);
    let parameters = FAULTS.iter().filter(|it| it.name == name).flat_map(|it| it.parameters);
    for parameter in parameters.filter(|it| it.required) {
        let row = DEFAULTS
            .iter()
            .find(|(fault, key, _)| [name, "*"].contains(fault) && *key == parameter.key);
        if let Some((_, key, value)) = row {
            node.set(key, None, parse_apart(value).expect("the table holds YAML"));
        }
    }
    node
}

/// The outcome, and the checks without which the fault's own bug would pass.
pub(super) fn expectation(fault: &Fault) -> Node {
    // A correct client may give up on a lasting error or a useless reply, and must when cancelled.
    let may_give_up = fault.class() == Class::Permanent
        || fault.changes_content()
        || *fault == Fault::workload_cancelled();
    let outcome = Node::string(if may_give_up { "ends_safely" } else { "survives" });
    let own = match fault.name() {
        "http_lost_response" | "http_held_response" | "workload_killed" => Some("same_writes"),
        "llm_length_cutoff" => Some("whole_replies"),
        "llm_unknown_tool" | "llm_malformed_tool_call" | "mcp_tool_error" => {
            Some("handles_tool_errors")
        }
        _ => None,
    };
    let checks = own.into_iter().chain(may_give_up.then_some("no_crash"));
    Node::map([("outcome", outcome)].into_iter().chain(checks.map(|it| (it, Node::plain(true)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_required_key_has_a_default() {
        for fault in FAULTS {
            let node = with_defaults(fault.name);
            for key in fault.parameters.iter().filter(|it| it.required).map(|it| it.key) {
                assert!(node.get(key).is_some(), "`{key}` of {} has none", fault.name);
            }
        }
    }
}
