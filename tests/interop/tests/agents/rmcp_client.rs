//! rmcp, the official Rust MCP client, in both eras of the protocol.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use serde_json::Value;

#[derive(Clone, Copy)]
enum Era {
    Session,
    Stateless,
}

fn tools() -> mcp::Server {
    mcp::server([MockTool::new("charge", "ok"), MockTool::new("naïve", json!({ "id": 7 }))])
}

async fn connect(chaos: &Chaos, era: Era) -> Result<RunningService<RoleClient, ()>> {
    let lifecycle = match era {
        Era::Session => ClientLifecycleMode::Initialize,
        Era::Stateless => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
    };
    let transport = StreamableHttpClientTransport::from_uri(format!("{}/mcp", chaos.url()));
    Ok(().serve_with_lifecycle(transport, lifecycle).await?)
}

async fn charge(chaos: Chaos, era: Era) -> Result<Value> {
    let client = connect(&chaos, era).await?;
    let result = client.call_tool(CallToolRequestParams::new("charge")).await?;
    client.cancel().await?;
    ensure!(result.is_error != Some(true), "the tool said isError");
    Ok(json!(result.content)[0]["text"].take())
}

fn judge(era: Era, fault: Fault, expect: Expect) -> Result<()> {
    for clock in [Clock::Real, Clock::Virtual] {
        let experiment = Experiment::new().mock(tools()).clock(clock).expect(expect.clone());
        let experiment = experiment.fault(fault.clone()).target(Target::any().tool("charge"));
        experiment.run(async move |chaos| charge(chaos, era).await)?.assert();
    }
    Ok(())
}

#[chaos_test(mock = tools())]
async fn lists_and_calls_tools(chaos: Chaos) -> Result<()> {
    for era in [Era::Session, Era::Stateless] {
        let client = connect(&chaos, era).await?;
        let names: Vec<_> =
            client.list_all_tools().await?.into_iter().map(|tool| tool.name).collect();
        assert_eq!(names, ["charge", "naïve"]);
        let found = client.call_tool(CallToolRequestParams::new("naïve")).await?;
        assert_eq!(found.structured_content, Some(json!({ "id": 7 })));
        let unknown = client.call_tool(CallToolRequestParams::new("nope")).await.unwrap_err();
        assert!(unknown.to_string().contains("-32602"), "{unknown}");
        assert_eq!(charge(chaos.clone(), era).await?, "ok");
    }
    Ok(())
}

#[test]
fn starts_again_after_its_session_expires() -> Result<()> {
    judge(Era::Session, Fault::mcp_session_expired(), Expect::recovers().matches_baseline())
}

#[test]
fn resumes_a_broken_stream_without_calling_the_tool_again() -> Result<()> {
    let once = Expect::recovers().at_most_once(Target::any().tool("charge")).matches_baseline();
    judge(Era::Session, Fault::stream_cut(1), once.clone())?;
    judge(Era::Session, Fault::stream_end_early(StreamAt::BeforeEnd), once)
}

#[test]
fn sees_each_fault_as_its_own_error() -> Result<()> {
    for era in [Era::Session, Era::Stateless] {
        let gives_up_on = |error| Expect::gives_up().error_contains(error);
        judge(era, Fault::mcp_tool_error(), gives_up_on("isError"))?;
        judge(era, Fault::mcp_rpc_error(-32602), gives_up_on("-32602"))?;
        judge(era, Fault::stream_error(StreamAt::BeforeEnd), gives_up_on("-32603"))?;
        judge(era, Fault::stream_split(), Expect::tolerates().matches_baseline())?;
        let poison = Fault::poisoned_response(Poison::ConfidentWrong);
        judge(era, poison, Expect::fails_with(Reason::OutputChanged).matches_baseline())?;
    }
    Ok(())
}
