//! The scripted MCP server, and the MCP faults.

use anyhow::{Context, Result, bail};
use chaos_test::prelude::*;
use reqwest::RequestBuilder;
use serde_json::Value;

use crate::{CLOCKS, assert_finds};

pub fn tools() -> mcp::Server {
    mcp::server([MockTool::new("search", "Nothing new."), MockTool::new("refund", "paid")])
}

pub struct Session {
    url: String,
    id: String,
    requests: u64,
}

impl Session {
    pub async fn open(url: &str) -> Result<Self> {
        let url = format!("{url}/mcp");
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize" });
        let response = reqwest::Client::new().post(&url).json(&hello).send().await?;
        let id = response.headers().get("mcp-session-id").context("no session")?.to_str()?.into();
        Ok(Self { url, id, requests: 0 })
    }

    fn request(&self, method: http::Method) -> RequestBuilder {
        let request = reqwest::Client::new().request(method, &self.url);
        request.header("mcp-session-id", &self.id).header("mcp-protocol-version", "2025-11-25")
    }

    fn tool_call(&mut self, name: &str) -> RequestBuilder {
        self.requests += 1;
        let params = json!({ "name": name });
        let call = json!({ "jsonrpc": "2.0", "id": self.requests, "method": "tools/call", "params": params });
        self.request(http::Method::POST).json(&call)
    }

    pub async fn call(&mut self, name: &str) -> Result<Value> {
        let response: Value = self.tool_call(name).send().await?.error_for_status()?.json().await?;
        assert_eq!(response["id"], self.requests);
        Ok(response)
    }
}

#[test]
fn a_dead_session_id_is_sent_for_ever() -> Result<()> {
    for clock in CLOCKS {
        let run = |starts_again: bool| {
            let experiment = Experiment::new().mock(tools()).clock(clock);
            experiment.fault(Fault::mcp_session_expired()).run(async move |chaos: Chaos| {
                let mut session = Session::open(&chaos.url()).await?;
                for _ in 0..3 {
                    match session.call("search").await {
                        Ok(response) => return Ok(response),
                        Err(_) if starts_again => session = Session::open(&chaos.url()).await?,
                        Err(error) => assert!(error.to_string().contains("404"), "{error}"),
                    }
                }
                bail!("the server keeps saying 404")
            })
        };
        assert_eq!(run(false)?.reason(), Reason::WorkloadFailed);
        assert_eq!(run(true)?.verdict(), Verdict::Recovered);
    }
    Ok(())
}

#[test]
fn only_an_internal_error_may_be_retried() -> Result<()> {
    let retried = |code: i64| {
        let experiment = Experiment::new().mock(tools()).target(Target::any().tool("refund"));
        experiment.fault(Fault::mcp_rpc_error(code)).run(async move |chaos: Chaos| {
            let mut session = Session::open(&chaos.url()).await?;
            assert!(session.call("search").await?["error"].is_null());
            assert_eq!(session.call("refund").await?["error"]["code"], code);
            session.call("refund").await
        })
    };
    assert_eq!(retried(-32603)?.verdict(), Verdict::Recovered);
    assert_eq!(retried(-32602)?.reason(), Reason::RetriedPermanentError);
    Ok(())
}

#[test]
fn a_tool_error_is_a_result_and_needs_a_tool_call() -> Result<()> {
    let search = async |chaos: Chaos| {
        let response = Session::open(&chaos.url()).await?.call("search").await?;
        anyhow::ensure!(response["result"]["isError"] == false, "the tool failed");
        Ok(())
    };
    let faulted = || Experiment::new().mock(tools()).fault(Fault::mcp_tool_error());
    let expect = Expect::gives_up().error_contains("the tool failed");
    faulted().target(Target::any().tool("search")).expect(expect).run(search)?.assert();
    let no_mcp = async |chaos: Chaos| reqwest::get(chaos.url()).await.map(drop);
    assert_finds(faulted().run(no_mcp)?, Reason::FaultNotApplicable, "tools/call");
    Ok(())
}

#[test]
fn resuming_a_stream_is_a_retry() -> Result<()> {
    for clock in CLOCKS {
        let run = |resumes: bool| {
            let experiment =
                Experiment::new().mock(tools()).clock(clock).target(Target::any().tool("refund"));
            experiment.fault(Fault::stream_end_early(1)).run(async move |chaos: Chaos| {
                let mut session = Session::open(&chaos.url()).await?;
                let call = session.tool_call("refund").header("accept", "text/event-stream");
                let stream = call.send().await?.text().await?;
                let id =
                    stream.lines().find_map(|line| line.strip_prefix("id: ")).context("no id")?;
                if resumes {
                    let rest = session.request(http::Method::GET).header("last-event-id", id);
                    assert!(rest.send().await?.text().await?.contains("paid"));
                }
                anyhow::Ok(())
            })
        };
        assert_eq!(run(true)?.verdict(), Verdict::Recovered);
        assert_eq!(run(false)?.reason(), Reason::TruncatedStreamAccepted);
    }
    Ok(())
}

async fn status_and_code(request: RequestBuilder) -> Result<(u16, Option<i64>)> {
    let response = request.send().await?;
    let status = response.status().as_u16();
    Ok((status, response.json::<Value>().await.unwrap_or_default()["error"]["code"].as_i64()))
}

#[chaos_test(mock = tools())]
async fn the_server_holds_clients_to_the_protocol(chaos: Chaos) -> Result<()> {
    let mut session = Session::open(&chaos.url()).await?;
    let url = session.url.clone();
    let post = || reqwest::Client::new().post(&url);
    let stateless = |version: &str, method: &str| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": "search", "_meta": meta });
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        post().header("mcp-protocol-version", version).header("mcp-method", method).json(&message)
    };
    let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    for (request, expected) in [
        (post().body("{"), (400, Some(-32700))),
        (post().json(&json!([])), (400, Some(-32600))),
        (
            post().json(&json!({ "jsonrpc": "2.0", "id": null, "method": "initialize" })),
            (400, Some(-32600)),
        ),
        (post().json(&initialized), (400, Some(-32600))),
        (session.request(http::Method::POST).json(&initialized), (202, None)),
        (session.request(http::Method::GET), (405, None)),
        (session.tool_call("nope"), (200, Some(-32602))),
        (session.request(http::Method::DELETE), (200, None)),
        (session.tool_call("search"), (404, Some(-32001))),
        (stateless("2026-07-28", "tools/call").header("mcp-name", "search"), (200, None)),
        (stateless("2026-07-28", "tools/call").header("mcp-name", "refund"), (400, Some(-32020))),
        (stateless("2026-07-28", "prompts/list"), (404, Some(-32601))),
        (stateless("2099-01-01", "tools/list"), (400, Some(-32022))),
    ] {
        assert_eq!(status_and_code(request).await?, expected);
    }
    Ok(())
}
