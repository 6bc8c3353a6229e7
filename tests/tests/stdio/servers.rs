//! What passes between a client and its server, and what a broken server comes to.

use std::process::Stdio;

use chaos_test::prelude::*;
use chaos_test_e2e::virtually;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::client::{Server, call, looks_up};
use crate::{SERVER, gets, real, scripted};

#[test]
fn with_no_fault_every_byte_passes_both_ways_in_order() {
    const FROM_CLIENT: &[u8] =
        b"{ \"method\" : \"ping\", \"id\":\"\\u0061\", \"jsonrpc\":\"2.0\" }\r\n\
        {\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n\n\
        {\"jsonrpc\":\"2.0\",\"id\":9,\"result\":{}}\nnot json \xff\nno line end";
    const FROM_SERVER: &[u8] = b"a log line \xfe\n\
        {\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"roots/list\"}\n\
        {\"result\": {\"n\":1.50}, \"id\":\"a\",\"jsonrpc\":\"2.0\"}\r\n\
        {\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\"}\nthe end";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("says"), FROM_SERVER).unwrap();
    let server = real("cat > heard; cat says; echo aside >&2").cwd(folder.path());
    let report = Experiment::new().dependency(server).run(async |chaos: Chaos| {
        let Server { child, mut stdin, mut stdout } = Server::start(&chaos, Stdio::piped());
        stdin.write_all(FROM_CLIENT).await?;
        drop(stdin);
        let mut heard = Vec::new();
        stdout.read_to_end(&mut heard).await?;
        assert_eq!(heard, FROM_SERVER);
        let ended = child.wait_with_output().await?;
        assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b"aside\n"[..]));
        anyhow::Ok(())
    });
    report.unwrap().assert();
    assert_eq!(std::fs::read(folder.path().join("heard")).unwrap(), FROM_CLIENT);
}

#[test]
fn a_server_can_ask_its_client_before_it_answers() {
    let script = r#"read call; echo '{"jsonrpc":"2.0","id":1,"method":"roots/list"}'
        read roots; echo "$roots"; read end"#;
    let report = virtually().dependency(real(script)).run(async |chaos: Chaos| {
        let mut server = Server::start(&chaos, Stdio::null());
        server.send(call(1, "lookup")).await?;
        assert_eq!(server.message().await?["method"], "roots/list");
        tokio::time::sleep(secs(5)).await;
        server.send(json!({ "jsonrpc": "2.0", "id": 1, "result": { "mine": true } })).await?;
        assert_eq!(server.message().await?["result"]["mine"], true);
        anyhow::Ok(chaos.calls().len())
    });
    assert_eq!(gets(report, Reason::BaselineSucceeded, "").len(), 1);
}

#[test]
fn a_slow_server_costs_no_virtual_time() {
    let slow = real(&format!("sleep 0.3; {SERVER}"));
    let quick = Expect::survives().finishes_within(millis(1));
    virtually().dependency(slow).expect(quick).run(looks_up).unwrap().assert();
}

#[test]
fn a_restarted_server_must_be_initialized_again() {
    let report = virtually().dependency(scripted()).run(async |chaos: Chaos| {
        let mut first = Server::start(&chaos, Stdio::null());
        first.send(json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize" })).await?;
        assert!(first.message().await?["result"]["protocolVersion"].is_string());
        let mut second = Server::start(&chaos, Stdio::null());
        second.send(call(2, "lookup")).await?;
        assert!(second.line().await?.contains("send `initialize` again"));
        anyhow::Ok(())
    });
    report.unwrap().assert();
}

#[test]
fn a_broken_server_is_named_and_the_client_is_not_blamed() {
    for clock in [Clock::Real, Clock::Virtual] {
        for (server, words) in [
            (Dependency::new("tools").command(["no-such-server"]), "did not start: cannot run"),
            (real("exit 3"), "exited with code 3 during the run (see dependency.tools.stderr.log)"),
            (real("read call; kill -s SEGV $$"), "was killed by signal 11"),
            (real("read call"), "exited with code 0"),
            (real("exec >&-; sleep 600"), "closed its stdout"),
            (real("tr -d '\\n' < /dev/zero"), "wrote a line of more than 64 MiB"),
        ] {
            let experiment = Experiment::new().clock(clock).dependency(server);
            gets(experiment.run(looks_up), Reason::DependencyStartFailed, words);
        }
    }
}

#[test]
fn a_clients_endless_line_ends_its_server_and_never_passes_a_ban() {
    let never = Expect::survives().never_calls(Target::any().tool("refund"));
    let report =
        Experiment::new().dependency(scripted()).expect(never).run(async |chaos: Chaos| {
            let mut server = Server::start(&chaos, Stdio::null());
            while server.stdin.write_all(&[b' '; 1 << 16]).await.is_ok() {}
        });
    let report = report.unwrap();
    assert!(
        !report.expectation_met() && report.to_string().contains("longer than 64 MiB"),
        "{report}"
    );
}

#[test]
fn a_real_server_is_told_of_the_other_dependencies() {
    let script = format!(r#"[ "$SHOP" = "$CHAOS_TEST_URL_SHOP/v1" ] || exit 9; {SERVER}"#);
    let server = real(&script).env([("SHOP", "${CHAOS_TEST_URL}/v1")]);
    let experiment = Experiment::new().dependency(server).dependency(Dependency::new("shop"));
    experiment.run(looks_up).unwrap().assert();
}

#[test]
fn a_servers_environment_stays_out_of_messages() {
    let server = real(r#"echo "$TOKEN""#).env([("TOKEN", "hunter2hunter2")]);
    let report = Experiment::new().dependency(server).run(async |chaos: Chaos| {
        Err::<(), _>(Server::start(&chaos, Stdio::null()).line().await.unwrap())
    });
    gets(report, Reason::WorkloadFailed, "returned Err: \"***");
}
