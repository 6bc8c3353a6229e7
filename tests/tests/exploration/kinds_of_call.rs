//! The standard set picks faults by what each call is.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use chaos_test_e2e::{lookup, virtually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::{assert_says, found, only};

/// The names of the faults in the grid.
fn faults_tried(report: &Report) -> String {
    let text = report.to_string();
    let rows = text.split("\n\n").nth(3).unwrap().lines().skip(1);
    let mut names: Vec<_> = rows.filter_map(|row| row.split([' ', ',']).nth(2)).collect();
    names.sort_unstable();
    names.dedup();
    names.join(" ")
}

#[test]
fn a_wrapped_future_gets_the_faults_that_need_no_wire() {
    let report = virtually()
        .explore(Explore::standard())
        .run(async |chaos: Chaos| chaos.call("search", async { Ok::<_, String>(1) }).await);
    let report = report.unwrap();
    assert_eq!(faults_tried(&report), "http_error http_hang http_latency http_rate_limit");
    assert_eq!(report.reason(), Reason::NoTimeout);
    assert_says(found(&report).failures()[0].paste(), r#"target = Target::call("search"),"#);
}

#[test]
fn an_mcp_tool_gets_mcp_faults_and_a_notification_gets_none() {
    async fn workload(chaos: Chaos) -> Result<()> {
        let client = reqwest::Client::new();
        let post = |body| {
            let request = client.post(chaos.url() + "/mcp").timeout(secs(5)).json(&body);
            request.header("accept", "application/json, text/event-stream")
        };
        let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        let greeted = post(hello).send().await?.error_for_status()?;
        let session = greeted.headers().get("mcp-session-id").cloned();
        ensure!(greeted.text().await?.contains("serverInfo"));
        let send = |body| post(body).header("mcp-session-id", session.clone().unwrap()).send();
        send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "pay" } });
        // It never looks for a JSON-RPC error.
        ensure!(send(call).await?.error_for_status()?.text().await?.contains(r#""id":2"#));
        Ok(())
    }
    let server = mcp::server([MockTool::new("pay", "ok")]);
    let report = virtually().mock(server).explore(Explore::standard()).run(workload).unwrap();
    assert_says(faults_tried(&report), "mcp_rpc_error mcp_session_expired");
    assert!(!report.to_string().contains("call 3"), "{report}");
    let [failure] = found(&report).failures() else { panic!("{report}") };
    assert_says(
        failure.paste(),
        "mcp_rpc_error(-32603),\n    target = Target::any().tool(\"pay\"),",
    );
}

#[test]
fn a_tcp_dependency_gets_connection_faults() {
    let service = Experiment::new().start().unwrap();
    let workload = async |chaos: Chaos| {
        let mut socket = tokio::net::TcpStream::connect(chaos.addr()).await?;
        socket.write_all(b"GET / HTTP/1.1\r\nhost: a\r\n\r\n").await?;
        socket.read_exact(&mut [0; 12]).await
    };
    let experiment = Experiment::new().upstream(format!("tcp://{}", service.addr()));
    let report = experiment.explore(Explore::standard()).run(workload).unwrap();
    report.assert();
    assert_eq!(faults_tried(&report), "tcp_limit_data tcp_reset tcp_slicer");
    assert_says(&report, "4 runs at depth 1: 1 recovered, 3 gave up");
    assert_says(&report, "no hang was tried");
    service.finish(()).assert();
}

#[test]
fn a_connection_fault_can_be_tried_on_an_http_dependency() {
    let report = Experiment::new().explore(only([Fault::tcp_limit_data(1)])).run(lookup).unwrap();
    assert_says(report, "1 run at depth 1: 1 recovered");
}
