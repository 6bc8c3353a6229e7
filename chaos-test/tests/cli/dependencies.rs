//! Dependencies that the harness starts. The server is this test binary, run again.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::{Sandbox, against_a_503, finish, shell};

/// Answers 200, but dies on `/die` and leaves on `/quit`.
#[test]
#[ignore = "a program for the other tests"]
fn server() {
    let Ok(port) = std::env::var("SERVE_ON") else { return };
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    eprintln!("listening on {port}");
    for socket in listener.incoming().flatten() {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        if head.contains(" /die ") {
            std::process::exit(9);
        }
        _ = (&socket)
            .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        if head.contains(" /quit ") {
            std::process::exit(0);
        }
    }
}

pub fn served_on(port: &str) -> String {
    format!(
        "{{ type: http, base_url: 'http://127.0.0.1:{port}', start: {{ env: {{ SERVE_ON: '{port}' }}, \
         command: [{:?}, --ignored, --nocapture, --exact, 'dependencies::server'], \
         readiness: {{ path: /health, timeout_seconds: 60 }} }} }}",
        std::env::current_exe().unwrap()
    )
}

fn on_a_free_port() -> String {
    format!("dependency: {}\n", served_on("${CHAOS_TEST_PORT}"))
}

fn started_by(command: &str, timeout: &str) -> String {
    format!(
        "dependency: {{ type: http, base_url: 'http://127.0.0.1:${{CHAOS_TEST_PORT}}', \
         start: {{ command: {command}, readiness: {{ path: /, timeout_seconds: {timeout} }} }} }}\n"
    )
}

#[test]
fn a_dependency_is_started_on_a_free_port_logged_and_stopped() {
    let sandbox = Sandbox::of(against_a_503(2) + &on_a_free_port());
    sandbox.run(&["run", "s.yaml"]).exits(0).says("dependency is ready at http://127.0.0.1:");
    assert!(sandbox.artifact("dependency.stderr.log").starts_with("listening on "));
    assert_eq!(sandbox.report()["artifacts"]["dependency_stdout"], "dependency.stdout.log");
    let types = sandbox.event_types();
    assert_eq!(types[1..4], ["DEPENDENCY_STARTED", "DEPENDENCY_READY", "INJECTOR_STARTED"]);
    assert!(types.contains(&"DEPENDENCY_STOPPED".into()));
}

#[test]
fn each_dependency_has_its_own_port_and_logs() {
    let free = served_on("${CHAOS_TEST_PORT}");
    let workload = shell("CHAOS_TEST_ADDR=$CHAOS_TEST_ADDR_MY_SHOP bash agent.sh 1");
    let sandbox =
        Sandbox::of(format!("{workload}dependencies: {{ llm: {free}, my-shop: {free} }}"));
    sandbox.run(&["run", "s.yaml"]).exits(0);
    assert_eq!(sandbox.report()["calls"][0]["dependency"], "my-shop");
    assert_ne!(
        sandbox.artifact("dependency.stderr.log"),
        sandbox.artifact("dependency.my-shop.stderr.log")
    );
}

#[test]
fn runs_on_one_fixed_port_take_turns_across_threads_and_processes() {
    // Outside the range from which the system picks, so that no other test's socket takes it.
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = (23_000 + (std::process::id() % 900) as u16..24_000).find(is_free).unwrap();
    let alone = shell("mkdir turn && bash agent.sh 1 && sleep 0.1 && rmdir turn");
    let scenario =
        format!("{alone}dependency: {}\nmatrix: {{ seed: [1, 2] }}", served_on(&port.to_string()));
    let sandbox = Sandbox::of(scenario);
    for child in [(); 2].map(|()| sandbox.spawn(&["run", "s.yaml", "--jobs", "2"])) {
        finish(child).exits(0).says("2 ok");
    }
}

#[test]
fn a_dependency_that_does_not_start_exits_3_and_says_why() {
    let cases = [
        ("[sh, -c, 'echo oops >&2; exit 4']", "60", "it exited with code 4 before it was ready"),
        ("[sleep, 600]", "0.2", "within 200ms: nothing accepts connections there"),
        ("[absent]", "60", "there is no such program"),
    ];
    for (command, timeout, words) in cases {
        let sandbox = Sandbox::of(shell("echo yes > ran") + &started_by(command, timeout));
        sandbox.run(&["run", "s.yaml"]).exits(3).says(words);
        assert_eq!(sandbox.report()["reason_code"], "DEPENDENCY_START_FAILED");
        assert_eq!(sandbox.artifact("dependency.stderr.log") == "oops\n", command.contains("oops"));
        assert_eq!(sandbox.read("ran"), "");
    }
}

#[test]
fn a_dependency_may_leave_during_the_run_but_not_crash() {
    let crash = Sandbox::of(shell("bash agent.sh 1 /die; sleep 600") + &on_a_free_port());
    crash.run(&["run", "s.yaml"]).exits(3).says("the dependency exited with code 9 during the run");
    assert_eq!(crash.report()["reason_code"], "DEPENDENCY_START_FAILED");
    let leave = Sandbox::of(shell("bash agent.sh 1 /quit; sleep 0.1") + &on_a_free_port());
    leave.run(&["run", "s.yaml"]).exits(0);
    let until_it_is_gone = "bash agent.sh 1 /quit; while bash agent.sh 1 /; do :; done; sleep 1; bash agent.sh 1 /; true";
    let missed = Sandbox::of(shell(until_it_is_gone) + &on_a_free_port());
    missed
        .run(&["run", "s.yaml"])
        .exits(3)
        .says("the dependency exited with code 0 during the run");
}
