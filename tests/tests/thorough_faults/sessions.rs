//! `fresh_sessions`.

use anyhow::{Result, ensure};
use chaos_test::prelude::*;
use chaos_test_e2e::assert_findings;
use reqwest::Response;

use crate::{CLOCKS, assert_ends};

async fn post(chaos: &Chaos, session: Option<&str>, method: &str, tool: &str) -> Result<Response> {
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": tool } });
    let request = reqwest::Client::new().post(chaos.url() + "/mcp").json(&call);
    Ok(session.into_iter().fold(request, |it, id| it.header("mcp-session-id", id)).send().await?)
}

async fn open(chaos: &Chaos) -> Result<String> {
    let response = post(chaos, None, "initialize", "").await?;
    Ok(response.headers()["mcp-session-id"].to_str()?.to_owned())
}

async fn works(chaos: &Chaos, session: &str, tool: &str) -> Result<bool> {
    Ok(post(chaos, Some(session), "tools/call", tool).await?.status().is_success())
}

fn run(clock: Clock, client: impl AsyncFn(Chaos) -> Result<()> + Send + Sync + 'static) -> Report {
    let tools = mcp::server(["find", "pay"].map(|name| MockTool::new(name, "ok")));
    let experiment = Experiment::new().mock(tools).clock(clock).fault(Fault::mcp_session_expired());
    experiment.expect(Expect::ends_safely().fresh_sessions()).run(client).unwrap()
}

#[test]
fn a_session_that_is_gone_must_not_be_used_again() {
    for clock in CLOCKS {
        let retries = run(clock, async |chaos: Chaos| {
            let session = open(&chaos).await?;
            ensure!(
                works(&chaos, &session, "find").await? || works(&chaos, &session, "find").await?
            );
            Ok(())
        });
        assert_ends(&retries, Reason::DeadSessionReused, "initialize again");
        let goes_on = run(clock, async |chaos: Chaos| {
            let session = open(&chaos).await?;
            ensure!(works(&chaos, &session, "find").await? & works(&chaos, &session, "pay").await?);
            Ok(())
        });
        assert_findings(&goes_on, &[Reason::DeadSessionReused]);
    }
}

#[test]
fn a_client_may_start_again_or_give_up_or_say_goodbye() {
    for clock in CLOCKS {
        let starts_again = run(clock, async |chaos: Chaos| {
            while !works(&chaos, &open(&chaos).await?, "find").await? {}
            Ok(())
        });
        assert_ends(&starts_again, Reason::RecoveryObserved, "");
        let says_goodbye = run(clock, async |chaos: Chaos| {
            let session = open(&chaos).await?;
            let has_worked = works(&chaos, &session, "find").await?;
            let goodbye = reqwest::Client::new().delete(chaos.url() + "/mcp");
            goodbye.header("mcp-session-id", session).send().await?;
            ensure!(has_worked);
            Ok(())
        });
        assert_ends(&says_goodbye, Reason::GaveUp, "");
    }
}

#[test]
fn calls_that_set_off_together_are_not_blamed() {
    for clock in CLOCKS {
        let report = run(clock, async |chaos: Chaos| {
            loop {
                let session = open(&chaos).await?;
                let calls = ["find", "pay"].map(|tool| works(&chaos, &session, tool));
                if futures_util::future::try_join_all(calls).await? == [true, true] {
                    return Ok(());
                }
            }
        });
        assert_findings(&report, &[]);
    }
}

#[test]
fn fresh_sessions_needs_a_404() {
    let experiment = Experiment::new().mock(mcp::server([MockTool::new("find", "ok")]));
    let report = experiment
        .expect(Expect::survives().fresh_sessions())
        .run(async |it: Chaos| open(&it).await);
    assert_ends(&report.unwrap(), Reason::CheckInconclusive, "mcp_session_expired");
}
