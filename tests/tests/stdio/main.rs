//! MCP over stdio, through real pipes and real processes.
#![cfg(unix)]

mod client;
mod exploration;
mod faults;
mod lifetime;
mod mistakes;
#[path = "../scenarios/project.rs"]
#[expect(dead_code)]
mod project;
mod servers;

use chaos_test::prelude::*;

/// Answers each request with its id, and notes each line that it gets in `$SEEN`.
const SERVER: &str = r#"while IFS= read -r line; do
    printf '%s\n' "$line" >> "${SEEN:-/dev/null}"
    id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*"method".*/\1/p')
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"größe"}]}}\n' "$id"
done"#;

fn scripted() -> Dependency {
    let tools = [MockTool::new("lookup", "größe"), MockTool::new("refund", "paid")];
    Dependency::new("tools").mock(mcp::server(tools)).stdio()
}

fn real(script: &str) -> Dependency {
    Dependency::new("tools").command(["sh", "-c", script])
}

#[track_caller]
fn gets(report: Result<Report, Error>, reason: Reason, words: &str) -> Vec<Call> {
    let report = report.unwrap();
    assert_eq!(report.reason(), reason, "{report}");
    assert!(report.to_string().contains(words), "no {words:?} in:\n{report}");
    assert!(report.findings().len() < 2, "{report}");
    report.calls()
}
