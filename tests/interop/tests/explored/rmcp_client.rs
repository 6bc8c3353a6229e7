//! rmcp's client, with a deadline and a look at `isError`, which rmcp leaves to its caller.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use serde_json::Value;

use crate::Grid;
use crate::offline::offline;

async fn charge(chaos: Chaos, lifecycle: ClientLifecycleMode) -> Result<Value> {
    let transport = StreamableHttpClientTransport::from_uri(chaos.url() + "/mcp");
    let client = ().serve_with_lifecycle(transport, lifecycle).await?;
    let tools = client.list_all_tools().await?;
    let result = client.call_tool(CallToolRequestParams::new(tools[0].name.clone())).await?;
    client.cancel().await?;
    ensure!(result.is_error != Some(true), "the tool failed");
    Ok(json!(result.content)[0]["text"].take())
}

fn explore(lifecycle: ClientLifecycleMode) -> Grid {
    let experiment = Experiment::new()
        .mock_with(|| mcp::server([MockTool::new("charge", "ok")]))
        .clock(Clock::Virtual)
        .explore(Explore::thorough());
    Grid::of(experiment.run(async move |chaos| {
        tokio::time::timeout(secs(60), charge(chaos, lifecycle.clone())).await?
    }))
}

#[test]
fn the_thorough_set_finds_nothing_in_a_session() {
    offline(|| {
        let grid = explore(ClientLifecycleMode::Initialize);
        grid.assert_row("mcp_session_expired", &["ok", "ok"]);
        grid.assert_row("mcp_tool_error", &["gave up"]);
    });
}

#[test]
fn the_thorough_set_finds_nothing_without_a_session() {
    offline(|| {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let grid = explore(ClientLifecycleMode::Discover { preferred_versions });
        grid.assert_row("mcp_session_expired", &[]);
        grid.assert_row("mcp_tool_error", &["gave up"]);
    });
}
