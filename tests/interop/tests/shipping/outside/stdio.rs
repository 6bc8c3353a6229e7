//! A test of the outside crate: an rmcp client over stdio, on the virtual clock.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::TokioChildProcess;
use tokio::time::{sleep, timeout};

fn tools() -> Dependency {
    Dependency::new("tools").mock(mcp::server([MockTool::new("lookup", "Ada")])).stdio()
}

async fn attempt(chaos: &Chaos) -> Result<String> {
    let server = TokioChildProcess::new(tokio::process::Command::from(chaos.command_of("tools")))?;
    let client = ().serve(server).await?;
    let result = client.call_tool(CallToolRequestParams::new("lookup")).await?;
    client.cancel().await?;
    ensure!(result.is_error != Some(true), "the tool failed");
    Ok(json!(result.content).to_string())
}

async fn look_up(chaos: Chaos) -> Result<String> {
    for wait in [1, 2, 4] {
        match timeout(secs(30), attempt(&chaos)).await {
            Ok(Ok(answer)) => return Ok(answer),
            _ => sleep(secs(wait)).await,
        }
    }
    timeout(secs(30), attempt(&chaos)).await?
}

#[chaos_test(
    dependency = tools(),
    explore = Explore::thorough(),
    expect = Expect::ends_safely().min_attempts(2).harmless(Target::any().tool("lookup")),
    clock = Clock::Virtual,
)]
async fn explores_clean(chaos: Chaos) -> Result<String> {
    look_up(chaos).await
}

#[test]
fn gaps_are_exact_in_1000_runs() {
    let lookup = Target::any().tool("lookup");
    for run in 0..1000 {
        let report = Experiment::new()
            .dependency(tools())
            .clock(Clock::Virtual)
            .rule(Rule::new(Fault::stdio_exit().after_call(run % 2 == 0)).target(lookup.clone()).schedule([1, 3]))
            .rule(Rule::new(Fault::stdio_hang()).target(lookup.clone()).schedule(2))
            .run(look_up)
            .unwrap();
        report.assert();
        let call = report.calls().into_iter().find(|call| call.attempts().len() > 1).unwrap();
        let starts = Vec::from_iter(call.attempts().iter().map(|attempt| attempt.started()));
        assert_eq!(starts, [0, 1, 33, 37].map(secs), "run {run}:\n{report}");
    }
}
