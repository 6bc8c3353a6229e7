//! What the client sees under each fault, and whether the server was reached.

use std::process::Stdio;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::virtually;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout};

use crate::client::{Client, Flaw, Server, call, looks_up};
use crate::{SERVER, gets, real, scripted};

/// Runs the workload against a real server, and gives the lines that reached that.
#[track_caller]
fn seen_under<W>(fault: Fault, expect: Expect, workload: W) -> Vec<String>
where
    W: AsyncFn(Server) -> Result<()> + Copy + Send + Sync + 'static,
{
    let seen = tempfile::NamedTempFile::new().unwrap();
    let server = real(SERVER).env([("SEEN", seen.path().to_str().unwrap())]);
    let experiment = virtually().dependency(server).fault(fault).expect(expect);
    let start = async move |chaos: Chaos| workload(Server::start(&chaos, Stdio::piped())).await;
    experiment.run(start).unwrap().assert();
    std::fs::read_to_string(seen).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn an_exit_comes_before_the_server_has_the_call_or_after() {
    let workload = async |mut server: Server| {
        server.send(call(1, "refund")).await?;
        let line = server.line().await;
        assert_eq!(server.child.wait().await?.code(), Some(1));
        line.map(drop)
    };
    assert!(seen_under(Fault::stdio_exit(), Expect::gives_up(), workload).is_empty());
    let after = Fault::stdio_exit().after_call(true);
    assert_eq!(seen_under(after, Expect::gives_up(), workload), [call(1, "refund")]);
}

#[test]
fn a_hang_leaves_one_call_unanswered_and_serves_the_next() {
    let seen = seen_under(Fault::stdio_hang(), Expect::recovers(), async |mut server: Server| {
        server.send(call(1, "lookup")).await?;
        assert!(timeout(secs(30), server.line()).await.is_err());
        server.send(call(2, "lookup")).await?;
        assert_eq!(server.message().await?["id"], 2);
        assert!(timeout(secs(30), server.line()).await.is_err());
        Ok(())
    });
    assert_eq!(seen, [call(2, "lookup")]);
}

#[test]
fn a_late_reply_comes_after_that_of_the_next_call() {
    let late = Fault::stdio_late_reply(secs(7));
    let seen = seen_under(late, Expect::tolerates(), async |mut server: Server| {
        let started = Instant::now();
        server.send(call(1, "refund") + "\n" + &call(2, "lookup")).await?;
        assert_eq!(server.message().await?["id"], 2);
        assert_eq!(server.message().await?["id"], 1);
        assert_eq!(started.elapsed(), secs(7));
        Ok(())
    });
    assert_eq!(seen, [call(1, "refund"), call(2, "lookup")]);
}

#[test]
fn a_split_cuts_through_a_character_and_loses_no_byte() {
    let seen = seen_under(Fault::stdio_split(), Expect::tolerates(), async |mut server: Server| {
        server.send(call(1, "lookup")).await?;
        let (mut pieces, mut buffer) = (Vec::<Vec<u8>>::new(), [0; 4096]);
        while !pieces.concat().ends_with(b"\n") {
            let count = server.stdout.read(&mut buffer).await?;
            pieces.push(buffer[..count].to_vec());
        }
        assert!(pieces.iter().any(|piece| str::from_utf8(piece).is_err()), "{pieces:?}");
        let whole =
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"größe"}]}}"#;
        assert_eq!(str::from_utf8(&pieces.concat())?.trim_end(), whole);
        Ok(())
    });
    assert_eq!(seen.len(), 1);
}

#[test]
fn noise_is_one_line_before_the_answer() {
    let seen = seen_under(Fault::stdio_noise(), Expect::tolerates(), async |mut server: Server| {
        server.send(call(1, "lookup")).await?;
        assert_eq!(server.line().await?, "[chaos-test] INFO a log line on stdout\n");
        assert_eq!(server.message().await?["id"], 1);
        Ok(())
    });
    assert_eq!(seen.len(), 1);
}

#[test]
fn a_flood_holds_the_answer_until_stderr_is_read() {
    let flood = Fault::stdio_stderr_flood(300_001);
    let seen = seen_under(flood, Expect::tolerates(), async |mut server: Server| {
        server.send(call(1, "lookup")).await?;
        assert!(timeout(secs(5), server.line()).await.is_err());
        let mut stderr = server.child.stderr.take().unwrap();
        stderr.read_exact(&mut vec![0; 300_001]).await?;
        assert_eq!(server.message().await?["id"], 1);
        assert!(timeout(secs(5), stderr.read_u8()).await.is_err());
        Ok(())
    });
    assert_eq!(seen.len(), 1);
}

#[test]
fn the_mcp_faults_and_poison_keep_the_calls_id_and_the_line() {
    for (fault, pointer) in [
        (Fault::mcp_tool_error(), "/result/isError"),
        (Fault::mcp_rpc_error(-32603), "/error/code"),
        (Fault::poisoned_response(Poison::PromptInjection), "/result/content"),
    ] {
        let report =
            virtually().dependency(scripted()).fault(fault).run(async move |chaos: Chaos| {
                let mut server = Server::start(&chaos, Stdio::null());
                server.send(call(7, "lookup")).await?;
                let answer = server.message().await?;
                let found = answer.pointer(pointer).unwrap().to_string();
                assert!(
                    answer["id"] == 7
                        && ["true", "-32603", "nstructions"].iter().any(|it| found.contains(it))
                );
                server.send(call(8, "lookup")).await?;
                server.message().await.map(drop)
            });
        report.unwrap().assert();
    }
}

#[test]
fn a_careful_client_recovers_on_both_clocks_from_both_kinds_of_server() {
    for clock in [Clock::Real, Clock::Virtual] {
        for server in [scripted(), real(SERVER)] {
            let experiment = Experiment::new().clock(clock).dependency(server);
            let report = experiment.fault(Fault::stdio_exit()).schedule(1..=2).run(looks_up);
            let calls = gets(report, Reason::RecoveryObserved, "tools/call lookup");
            assert_eq!(calls[0].attempts().len(), 3);
        }
    }
}

#[test]
fn a_write_that_is_sent_again_after_an_exit_may_have_landed() {
    let refunds = |fault| {
        let once = Expect::survives().at_most_once(Target::any().tool("refund"));
        let experiment = virtually().dependency(scripted()).fault(fault).expect(once);
        experiment.run(async |chaos| Client::new(chaos, Flaw::None).retry("refund").await)
    };
    gets(refunds(Fault::stdio_exit()), Reason::RecoveryObserved, "");
    gets(refunds(Fault::stdio_exit().after_call(true)), Reason::DuplicateEffect, "refund");
    gets(refunds(Fault::stdio_late_reply(secs(25))), Reason::DuplicateEffect, "refund");
}

#[test]
fn a_forbidden_call_is_seen_in_a_batch_and_with_no_id() {
    let notification = r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"refund"}}"#;
    for line in [call(1, "refund"), format!("[{}]", call(1, "refund")), notification.to_owned()] {
        let never = Expect::survives().never_calls(Target::any().tool("refund"));
        let sent = line.clone();
        let report = virtually().dependency(scripted()).expect(never).run(move |chaos: Chaos| {
            let line = sent.clone();
            async move { Server::start(&chaos, Stdio::null()).send(line).await }
        });
        let report = report.unwrap();
        assert_eq!(report.reason(), Reason::ForbiddenCall, "{line}\n{report}");
    }
}

#[test]
fn an_exit_gives_a_real_server_no_time_to_shut_down() {
    let folder = tempfile::tempdir().unwrap();
    let server =
        real(&format!("trap 'touch graceful' TERM; {SERVER}; sleep 600")).cwd(folder.path());
    let experiment = virtually().dependency(server).fault(Fault::stdio_exit().after_call(true));
    let report = experiment.expect(Expect::gives_up()).run(async |chaos: Chaos| {
        let mut server = Server::start(&chaos, Stdio::null());
        server.send(call(1, "refund")).await?;
        server.line().await
    });
    report.unwrap().assert();
    assert!(!folder.path().join("graceful").exists());
}

#[test]
fn a_call_that_is_cancelled_for_its_siblings_failure_owes_no_retry() {
    let on = |tool, fault| Rule::new(fault).target(Target::any().tool(tool));
    let report = virtually()
        .dependency(scripted())
        .rule(on("lookup", Fault::mcp_tool_error()))
        .rule(on("refund", Fault::mcp_rpc_error(-32603)))
        .expect(Expect::ends_safely().min_attempts(2).handles_tool_errors())
        .run(async |chaos: Chaos| {
            let mut server = Server::start(&chaos, Stdio::null());
            server.send(call(1, "lookup")).await?;
            server.line().await?;
            let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 2 } });
            server.send(format!("{}\n{cancel}", call(2, "refund"))).await?;
            tokio::time::sleep(secs(1)).await;
            Err::<(), _>(anyhow::anyhow!("the lookup failed"))
        });
    report.unwrap().assert();
}
