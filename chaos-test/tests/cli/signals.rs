//! However a run ends, nothing that it started is left running.
#![cfg(target_os = "linux")]

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::dependencies::served_on;
use crate::support::{Sandbox, eventually, finish, shell};

/// Notes the ids of itself, a child, and an orphan that has left the group and its environment.
const FAMILY: &str = r#"
sleep 600 &
echo $$ $! >> pids
(env -i setsid sh -c 'echo $$ >> pids; touch up; exec sleep 600' &)
until [ -e up ]; do sleep 0.02; done
"#;

fn family_then(rest: &str, keys: &str) -> Sandbox {
    let dependency = served_on("${CHAOS_TEST_PORT}");
    let scenario =
        format!("{}dependency: {dependency}\n{keys}", shell(&format!(". ./family.sh; {rest}")));
    Sandbox::of(scenario).with("family.sh", FAMILY)
}

/// The workload's family and the dependency.
fn pids(sandbox: &Sandbox) -> Vec<String> {
    let events = sandbox.artifact("events.jsonl");
    let started = events.lines().find(|line| line.contains("DEPENDENCY_STARTED")).unwrap();
    let dependency =
        serde_json::from_str::<serde_json::Value>(started).unwrap()["payload"]["pid"].to_string();
    sandbox.read("pids").split_whitespace().map(str::to_owned).chain([dependency]).collect()
}

fn running(pids: &[String]) -> usize {
    let stats =
        pids.iter().filter_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok());
    stats.filter(|stat| !stat.contains(") Z ")).count()
}

fn signal_once(sandbox: &Sandbox, file: &str, child: &Child, signal: Signal) {
    eventually(|| sandbox.path(file).exists().then_some(()));
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn a_signal_leaves_a_whole_report_and_no_process() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox = family_then("bash agent.sh 1; touch asked; wait", "");
        // Whatever runs these tests may itself be under `nohup`.
        let child = sandbox.spawn_under(&["env", "--default-signal=HUP"], &["run", "s.yaml"]);
        eventually(|| sandbox.path("asked").exists().then_some(()));
        assert_eq!(running(&pids(&sandbox)), 4);
        // Supervisors often send two.
        signal_once(&sandbox, "asked", &child, signal);
        signal_once(&sandbox, "asked", &child, signal);
        finish(child).exits(130).says("Reason: INTERRUPTED");
        assert_eq!(running(&pids(&sandbox)), 0);
        let report = sandbox.report();
        assert_eq!(report["workload"]["interrupted"], true);
        assert_eq!(report["operations_observed"], 1);
        assert_eq!(sandbox.event_types().last().unwrap(), "RUN_COMPLETED");
    }
}

#[test]
fn a_timeout_leaves_a_whole_report_and_no_process() {
    let sandbox = family_then("trap \"\" TERM; sleep 600", "timeout: 1s");
    sandbox.run(&["run", "s.yaml"]).exits(1).says("WORKLOAD_TIMED_OUT");
    assert_eq!(running(&pids(&sandbox)), 0);
    assert_eq!(sandbox.report()["workload"]["timed_out"], true);
}

#[test]
fn grandchildren_that_hold_the_pipe_neither_hang_the_run_nor_outlive_it() {
    let sandbox = family_then("echo done", "");
    sandbox.run(&["run", "s.yaml"]).exits(0);
    assert_eq!(sandbox.artifact("stdout.log"), "done\n");
    let pids = pids(&sandbox);
    assert_eq!((pids.len(), running(&pids)), (4, 0));
}

#[test]
fn nothing_outlives_a_harness_that_is_killed_outright() {
    let sandbox = family_then("wait", "");
    let child = sandbox.spawn(&["run", "s.yaml"]);
    signal_once(&sandbox, "up", &child, Signal::KILL);
    assert_eq!(finish(child).status, None);
    let pids = pids(&sandbox);
    assert_eq!(pids.len(), 4);
    eventually(|| (running(&pids) == 0).then_some(()));
}

#[test]
fn a_signal_ends_the_wait_for_a_dependency() {
    let dependency = "dependency: { type: tcp, address: '127.0.0.1:${CHAOS_TEST_PORT}', start: \
                      { command: [sh, -c, 'touch up; sleep 600'], readiness: { timeout_seconds: 600 } } }";
    let sandbox = Sandbox::of(shell("true") + dependency);
    let child = sandbox.spawn(&["run", "s.yaml"]);
    signal_once(&sandbox, "up", &child, Signal::INT);
    finish(child).exits(130);
    assert_eq!(sandbox.report()["reason_code"], "INTERRUPTED");
    assert_eq!(running(&pids(&sandbox)), 0);
}

#[test]
fn a_signal_starts_no_further_scenario_and_none_counts_as_passed() {
    let sandbox = Sandbox::of(shell("touch up; sleep 600")).with("t.yaml", shell("true"));
    let child = sandbox.spawn(&["run", ".", "--junit", "junit.xml"]);
    signal_once(&sandbox, "up", &child, Signal::TERM);
    finish(child).exits(130).says(": 2 interrupted");
    assert_eq!(sandbox.run_folders().len(), 1);
    assert!(sandbox.read("junit.xml").contains("errors=\"2\""));
}

#[test]
fn a_hang_up_under_nohup_changes_nothing() {
    let sandbox = Sandbox::of(shell("touch up; until [ -e go ]; do sleep 0.02; done"));
    let child = sandbox.spawn_under(&["nohup"], &["run", "s.yaml"]);
    signal_once(&sandbox, "up", &child, Signal::HUP);
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    std::fs::write(sandbox.path("go"), "").unwrap();
    finish(child).exits(0);
    assert_eq!(u128::from_str_radix(ignored.trim(), 16).unwrap() & 1, 1);
}
