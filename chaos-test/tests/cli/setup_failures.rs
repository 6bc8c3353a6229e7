//! What goes wrong around the workload is never put down to it, and never passes.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::dependencies::served_on;
use crate::support::{Sandbox, finish};

/// Closes the connection of a request, and crashes only once the workload is over.
#[test]
#[ignore = "a program for the other tests"]
fn slow_to_die() {
    let Ok(port) = std::env::var("SERVE_ON") else { return };
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    let is_a_request = |socket| BufReader::new(socket).lines().next().is_some();
    listener.incoming().flatten().any(is_a_request);
    crate::support::eventually(|| {
        let runs = std::fs::read_dir(".chaos-test/runs").ok()?.flatten();
        let mut events =
            runs.flat_map(|run| std::fs::read_to_string(run.path().join("events.jsonl")));
        events.any(|events| events.contains("WORKLOAD_COMPLETED")).then_some(())
    });
    std::process::exit(9);
}

#[test]
fn a_dependency_that_dies_on_the_last_request_fails_the_run() {
    let at_once = served_on("${CHAOS_TEST_PORT}");
    let slowly = at_once
        .replace("dependencies::server", "setup_failures::slow_to_die")
        .replace("path: /health, ", "");
    for dependency in [at_once, slowly] {
        let workload = "workload: { command: [sh, -c, 'bash agent.sh 1 /die; true'] }";
        let sandbox = Sandbox::of(format!("{workload}\ndependency: {dependency}"));
        sandbox.run(&["run", "s.yaml"]).exits(3).says("exited with code 9 during the run");
        assert_eq!(sandbox.report()["reason_code"], "DEPENDENCY_START_FAILED");
    }
}

/// Keeps 30 connections open in each of four processes, so that none of them is short itself.
const HOLD: &str = r#"
for holder in 1 2 3 4; do
    (
        for call in $(seq 30); do
            exec {socket}<>"/dev/tcp/${CHAOS_TEST_ADDR/://}"
            printf 'GET /%s/%s HTTP/1.1\r\nhost: a\r\n\r\n' $holder $call >&$socket
            read -r status <&$socket
        done
        touch held.$holder
        sleep 600
    ) &
    until [ -e held.$holder ]; do sleep 0.02; done
done
"#;

fn hold_under(limit: &str) -> (Sandbox, std::process::Child) {
    let sandbox = Sandbox::of("workload: { command: [bash, hold.sh] }").with("hold.sh", HOLD);
    let script = format!(r#"ulimit {limit}; exec "$0" "$@""#);
    let child = sandbox.spawn_under(&["bash", "-c", &script], &["run", "s.yaml"]);
    (sandbox, child)
}

#[test]
fn a_low_soft_limit_on_descriptors_is_raised() {
    let (sandbox, child) = hold_under("-Sn 80");
    finish(child).exits(0);
    assert_eq!(sandbox.report()["successful_operations"], 120);
}

#[test]
fn running_out_of_descriptors_is_a_failure_of_the_set_up() {
    let (sandbox, child) = hold_under("-n 80");
    finish(child).exits(3).says("ran out of file descriptors");
    assert_eq!(sandbox.report()["reason_code"], "PROXY_START_FAILED");
}
