//! Commands on the virtual clock. A wait that was not skipped would outlast the scenario's timeout.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Sandbox, against_a_503, eventually, finish};

fn scripted(script: &str, keys: &str) -> Sandbox {
    Sandbox::of(format!("workload: {{ command: [bash, script.sh] }}\nclock: virtual\n{keys}"))
        .with("script.sh", script)
}

fn run(script: &str, keys: &str) -> Ran {
    scripted(script, keys).run(&["run", "s.yaml"])
}

/// It answers a line with these parts, and takes a third of a second for each.
fn slow_server(parts: &'static [&str]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).read_line(&mut String::new()).unwrap();
            for part in parts {
                thread::sleep(Duration::from_millis(300));
                _ = socket.write_all(part.as_bytes());
            }
            open.push(socket);
        }
    });
    port
}

#[test]
fn a_day_passes_for_every_descendant_and_in_the_log() {
    let script = r#"began=$(date +%s); (sleep 1d; date +%s > woke) & sleep 1h; wait
                    echo "passed $(( ($(cat woke) - began) / 3600 ))h""#;
    let sandbox = scripted(script, "");
    sandbox.run(&["run", "s.yaml"]).exits(0).says("passed 24h");
    let report = sandbox.report();
    assert_eq!(report["clock"], "virtual");
    assert_eq!(report["duration_ms"].as_u64().unwrap() / 3_600_000, 24);
}

#[test]
fn a_hint_that_is_a_date_follows_the_clock() {
    let script = |wait: &str| {
        format!(
            r#"ask() {{
                exec 3<>"/dev/tcp/${{CHAOS_TEST_ADDR/://}}"
                printf 'GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n' >&3
                cat <&3
            }}
            sleep 1d
            until=$(date -d "$(ask | sed -n 's/^retry-after: //p')" +%s)
            sleep {wait}
            ask"#
        )
    };
    let fault = "fault: { type: http_rate_limit, retry_after_seconds: 600, hint: date }";
    run(&script("$(( until - $(date +%s) ))"), fault).exits(0).says("RECOVERED");
    run(&script("500"), fault).exits(1).says("RETRY_AFTER_IGNORED");
}

#[test]
fn the_proxy_s_own_waits_are_skipped_and_a_shorter_timeout_still_fires() {
    let slow = "fault: { type: http_latency, latency_ms: 600000 }";
    run("timeout 601 bash agent.sh 1", slow).exits(0).says("got 200");
    run("timeout 599 bash agent.sh 1", slow).exits(1).says("status 124");
}

#[test]
fn no_timeout_fires_while_real_work_is_under_way() {
    let port = slow_server(&["HTTP/1.1 200", " OK\r\ncontent-length: 0\r\n\r\n"]);
    let upstream = format!("dependency: {{ type: http, base_url: 'http://127.0.0.1:{port}' }}");
    run("timeout 30 bash agent.sh 1", &upstream).exits(0).complains("will run ahead");

    let database = format!("dependency: {{ type: tcp, address: '127.0.0.1:{port}' }}");
    let asks =
        |address: &str| format!(r#"exec 3<>"/dev/tcp/{address}"; echo >&3; read -t 30 -u 3"#);
    run(&asks("${CHAOS_TEST_ADDR/://}"), &database).exits(0);
    // This one bypasses the proxy.
    run(&asks(&format!("127.0.0.1/{port}")), "").exits(0);
    run("timeout 30 bash -c 'for i in {1..200000}; do :; done'", "").exits(0);
    run("timeout 30 head -c 20000000 /dev/zero >&2", "").exits(0);
}

#[test]
fn a_run_that_could_not_jump_says_why() {
    let port = slow_server(&[]);
    let script = format!(r#"exec 3<>/dev/tcp/127.0.0.1/{port}; echo >&3; read -t 600 -u 3"#);
    run(&script, "timeout: 2s")
        .exits(1)
        .says(&format!("waiting for 127.0.0.1:{port}, which is no dependency"));
    let hangs = format!("({script}) & bash agent.sh 1; status=$?; kill $!; exit $status");
    let explored = "timeout: 2s\nexplore: { faults: [{ type: http_hang }] }";
    run(&hangs, explored).says("were not sat through, since the clock could not jump");
    // A socket that nobody waits for is no obstacle.
    run(&format!("exec 3<>/dev/tcp/127.0.0.1/{port}; echo >&3; sleep 1h"), "").exits(0);
}

#[test]
fn a_workload_that_nothing_can_wake_is_stuck_at_once() {
    for script in ["sleep infinity", "exec 3<> <(:); cat <&3"] {
        run(script, "timeout: 10h").exits(1).says("was stuck").says("WORKLOAD_TIMED_OUT");
    }
}

#[test]
fn a_parent_that_reaps_its_child_is_not_taken_for_asleep() {
    let ran = run("timeout 1d sh -c 'for i in $(seq 1000); do sleep 30; done'", "");
    ran.exits(0);
}

#[test]
fn a_wait_that_counts_its_ticks_keeps_its_length() {
    let script = |ticks: u32| {
        format!(
            "exec 4<> <(:); bash agent.sh 1; for i in $(seq {ticks}); do read -t 0.01 -u 4; done; bash agent.sh 1"
        )
    };
    let keys = "timeout: 10m\nfault: { type: http_rate_limit, retry_after: 60s }";
    run(&script(6000), keys).exits(0).says("Duration:              6");
    run(&script(3000), keys).exits(1).says("RETRY_AFTER_IGNORED");

    let spins = "exec 4<> <(:); while :; do read -t 0.5 -u 4; done & bash agent.sh 1";
    run(spins, "fault: { type: http_hang }").says("NO_TIMEOUT").says("the clock took longer steps");
}

#[test]
fn a_failure_that_no_fault_explains_points_to_the_clock() {
    run("sleep 1m; exit 1", "").exits(1).says("the clock skipped").says("try the real clock");
    assert!(!run("exit 1", "").stdout.contains("the clock skipped"));
}

#[test]
fn exit_codes_and_signals_are_the_program_s_own() {
    run("sleep 1h; exit 7", "").exits(1).says("status 7");
    run("sleep 1h; kill -USR1 $$", "").exits(1).says("signal 10");
    let trapped = "trap 'echo caught; exit' TERM; (sleep 1h; kill $$) & sleep 2h & wait $!; exit 1";
    run(trapped, "").says("caught");
    let stopped = r#"sleep 1h & kill -STOP $!
                     until grep -q 'State:.[tT]' /proc/$!/status; do :; done
                     kill -CONT $!; wait $!"#;
    run(stopped, "").exits(0);
    Sandbox::new()
        .run(&["run", "--clock", "virtual", "--", "./missing"])
        .exits(3)
        .says("no such file");
}

#[test]
fn a_fault_that_kills_it_comes_before_any_jump() {
    let sandbox = scripted("timeout 1h bash agent.sh 1", "fault: { type: workload_killed }");
    sandbox.run(&["run", "s.yaml"]).exits(0).says("got 200");
    assert!(sandbox.report()["duration_ms"].as_u64().unwrap() < 60_000);
}

#[test]
fn no_descendant_outlives_a_harness_that_is_stopped_or_killed() {
    for signal in [Signal::TERM, Signal::KILL] {
        let script = "(env -i setsid sh -c 'echo $$ > pid; exec sleep 1d' &); while :; do :; done";
        let sandbox = scripted(script, "");
        let harness = sandbox.spawn(&["run", "s.yaml"]);
        let pid = eventually(|| sandbox.read("pid").trim().parse::<u32>().ok());
        kill_process(Pid::from_child(&harness), signal).unwrap();
        assert_eq!(finish(harness).status, (signal == Signal::TERM).then_some(130));
        let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        eventually(|| stat().ok().is_none_or(|it| it.contains(") Z ")).then_some(()));
    }
}

#[test]
fn where_tracing_is_refused_a_scenario_is_an_error_and_a_bare_command_waits() {
    // What is traced already cannot trace its own children.
    let binary = env!("CARGO_BIN_EXE_chaos-test");
    let script = format!(
        "'{binary}' run inner.yaml; echo \"file $?\"; '{binary}' run -- true; echo \"bare $?\""
    );
    let inner = against_a_503(2) + "clock: virtual";
    let ran = scripted(&script, "").with("inner.yaml", inner).run(&["run", "s.yaml"]);
    ran.exits(0)
        .says("tracing a program is refused")
        .says("file 2")
        .says("waits take real time")
        .says("bare 0");
}

#[test]
fn the_flag_overrides_a_file_and_a_bare_command_needs_none() {
    let clock_of = |arguments: &[&str]| {
        let sandbox = Sandbox::of(against_a_503(1));
        let ran = sandbox.run(arguments);
        (
            sandbox.report()["clock"].as_str().unwrap().to_owned(),
            ran.stdout.contains("--clock virtual"),
        )
    };
    assert_eq!(clock_of(&["run", "s.yaml"]), ("real".into(), false));
    assert_eq!(clock_of(&["run", "s.yaml", "--clock", "virtual"]), ("virtual".into(), true));
    assert_eq!(clock_of(&["run", "--", "true"]).0, "virtual");
    assert_eq!(clock_of(&["run", "--clock", "real", "--", "true"]).0, "real");
}

#[test]
fn an_exploration_tries_the_hangs_and_the_long_hint() {
    let keys = "explore: { set: thorough }\nexpect: { outcome: ends_safely }";
    let asks = "bash agent.sh 1 >/dev/null";
    run(asks, keys)
        .exits(1)
        .says("NO_TIMEOUT")
        .says("http_rate_limit 30s")
        .says("tcp_connect_hang");
    let careful = run(&format!("timeout 60 {asks}"), keys);
    assert!(!careful.stdout.contains("NO_TIMEOUT"), "{}", careful.stdout);
}
