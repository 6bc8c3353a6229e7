//! From scenario files, under the command line and in a suite.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::AGENT;
use crate::project::{Project, Run};

/// The service runs in a folder of its own, through a script that only that folder has.
pub fn project(manner: &str, workload: &str, keys: &str) -> Project {
    let scenario = format!(
        "service:
  command: [sh, start.sh, {AGENT:?}, {manner}]
  cwd: app
  env: {{ SHOP_URL: '${{CHAOS_TEST_URL_SHOP}}' }}
  readiness: {{ path: /health }}
dependencies: {{ shop: {{ type: mock }} }}
workload: {workload}
{keys}"
    );
    let script = r#"sleep 600 & echo $$ $! >> pids; exec "$1" serve "$2""#;
    Project::with(&[("s.yaml", &scenario), ("app/start.sh", script)])
}

pub fn asks() -> String {
    format!("{{ command: [{AGENT:?}, ask] }}")
}

#[track_caller]
pub fn run(project: &Project, command: &str, status: i32) -> Run {
    let run = Run::of(project.command_line(command).arg(project.path("s.yaml")));
    assert_eq!(run.status, Some(status), "{}", run.text);
    run
}

fn run_folder(project: &Project) -> PathBuf {
    project.path("../.chaos-test/runs").read_dir().unwrap().next().unwrap().unwrap().path()
}

fn artifact(project: &Project, name: &str) -> String {
    fs::read_to_string(run_folder(project).join(name)).unwrap()
}

/// Each start adds the service's id and its child's.
fn pids(project: &Project) -> Vec<String> {
    let text = fs::read_to_string(project.path("app/pids")).unwrap_or_default();
    text.split_whitespace().map(str::to_owned).collect()
}

fn is_running(pid: &String) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

const RESET: &str = "fault: { type: http_reset }";
const EXPLORE: &str =
    "explore: { jobs: 2, faults: [{ type: http_reset }, { type: http_empty_body }] }";

#[test]
fn a_run_has_its_events_and_logs_and_leaves_nothing() {
    let project = project("retries", &asks(), RESET);
    run(&project, "run", 0).shows("Result: RECOVERED").hides("warning").hides("/ask");
    let events = artifact(&project, "events.jsonl");
    let order = ["SERVICE_STARTED", "SERVICE_READY", "WORKLOAD_STARTED", "SERVICE_STOPPED"];
    assert!(order.map(|kind| events.find(kind).unwrap()).is_sorted());
    assert_eq!(artifact(&project, "service.stdout.log"), "listening\n");
    assert_eq!(artifact(&project, "stdout.log"), "{}\n");
    assert!(
        artifact(&project, "report.json").contains(r#""service_stderr": "service.stderr.log""#)
    );
    let inspected = Run::of(project.command_line("inspect").arg(run_folder(&project)));
    assert_eq!(inspected.status, Some(0), "{}", inspected.text);
    assert!(!pids(&project).iter().any(is_running));
    // The project is the run's temporary folder too.
    let left = project.path("..").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.count(), [".chaos-test", "my scenarios"].len());
}

#[test]
fn a_swallowed_failure_is_found_and_saved_and_the_mended_twin_is_clean() {
    let broken = project("swallows", &asks(), EXPLORE);
    let found = run(&broken, "explore", 1).shows("[RECOVERY_NOT_OBSERVED]");
    let saved = found.text.lines().find_map(|line| line.strip_prefix("  saved")).unwrap();
    let again = Run::of(broken.command_line("run").arg(saved.trim()));
    again.shows("Reason: RECOVERY_NOT_OBSERVED");

    let mended = project("retries", &asks(), EXPLORE);
    run(&mended, "explore", 0).shows("2 recovered");
    // Three runs with no fault, and two with one.
    assert_eq!(pids(&mended).len(), 2 * 5);
    assert!(!pids(&mended).iter().any(is_running));
}

#[test]
fn an_exploration_keeps_the_last_words_of_one_that_fails() {
    let crashing = project("crashes", &asks(), EXPLORE);
    run(&crashing, "explore", 1).shows("[WORKLOAD_CRASHED]");
    assert_eq!(artifact(&crashing, "service.stderr.log"), "last words\n");

    let broken = project("reports", &asks(), EXPLORE);
    fs::write(broken.path("app/start.sh"), "echo no such module >&2; exit 1").unwrap();
    run(&broken, "explore", 3).shows("the service did not start");
    assert_eq!(artifact(&broken, "service.stderr.log"), "no such module\n");
}

#[test]
fn a_registered_workload_gets_its_url() {
    project("retries", "asks_the_service", RESET).test("").counts(1, 0);
    project("crashes", "asks_the_service", RESET).test("").counts(0, 1).shows("WORKLOAD_CRASHED");
}

#[test]
fn it_gets_the_workloads_variables_and_the_workload_gets_its_url() {
    let workload = "{ command: [echo, '${CHAOS_TEST_SERVICE_URL}/ask'], proxy_url_env: API }";
    let project = project("reports", workload, "");
    let script = r#"[ "$API" = "$CHAOS_TEST_URL" ] && [ "$AGENTCHAOS_RUN_ID" ] && [ "$NO_PROXY" ] &&
                    printf "http://127.0.0.1:$CHAOS_TEST_PORT/ask\n" >&2; exec "$1" serve "$2""#;
    fs::write(project.path("app/start.sh"), script).unwrap();
    run(&project, "run", 0).hides("warning");
    assert_eq!(artifact(&project, "service.stderr.log"), artifact(&project, "stdout.log"));
}

#[test]
#[cfg(target_os = "linux")]
fn it_ends_with_a_harness_that_is_interrupted_or_killed() {
    for (signal, status) in [("-TERM", Some(130)), ("-KILL", None)] {
        let project = project("reports", "{ command: [sh, -c, 'touch up; exec sleep 600'] }", "");
        let mut command = project.command_line("run");
        let mut harness =
            command.arg(project.path("s.yaml")).stdout(Stdio::null()).spawn().unwrap();
        eventually(|| project.path("up").exists());
        assert!(pids(&project).iter().all(is_running));
        let kill = format!("kill {signal} {}", harness.id());
        std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert_eq!(harness.wait().unwrap().code(), status);
        eventually(|| !pids(&project).iter().any(is_running));
    }
}

#[test]
fn mistakes_in_the_file_are_pointed_at_and_show_no_secret() {
    for (scenario, status, words) in [
        (
            "service: { command: [a], env: { K: hunter2 }, redy: 1 }",
            2,
            "unknown service key `redy`",
        ),
        ("service: { command: [a, hunter2], readiness: { path: x } }", 2, "must start with `/`"),
        ("service: { command: [a, hunter2, '${CHAOS_TEST_URL_X}'] }", 2, "means no dependency"),
        ("service: { cwd: . }", 2, "`command`"),
        ("service: { command: [a, $CHAOS_TEST_PORT] }", 0, "did you mean `${CHAOS_TEST_PORT}`?"),
    ] {
        let project = Project::with(&[("s.yaml", &format!("workload: lookup\n{scenario}"))]);
        run(&project, "validate", status).shows(words).shows("s.yaml:").hides("hunter2");
    }
    let workload = "workload: { command: [a, '${CHAOS_TEST_SERVICE_URL}'] }";
    run(&Project::with(&[("s.yaml", workload)]), "validate", 2).shows("has no `service`");
}

#[test]
fn no_output_flag_overwrites_its_script() {
    let scenario = "workload: { command: [a] }\nservice: { command: [sh, start.xml] }";
    let project = Project::with(&[("s.yaml", scenario), ("start.xml", "true")]);
    let mut command = project.command_line("run --junit");
    Run::of(command.args([project.path("start.xml"), project.path("s.yaml")])).shows("an input");
}

#[test]
fn a_managed_dependency_is_told_of_the_others() {
    let scenario = format!(
        "dependencies:
  front:
    type: http
    base_url: http://127.0.0.1:${{CHAOS_TEST_PORT}}
    start: {{ command: [{AGENT:?}, serve, retries], env: {{ SHOP_URL: '${{CHAOS_TEST_URL_SHOP}}' }} }}
  shop: {{ type: mock }}
workload: {{ command: [{AGENT:?}, ask], env: {{ CHAOS_TEST_SERVICE_URL: '${{CHAOS_TEST_URL_FRONT}}' }} }}
fault: {{ type: http_reset, target: {{ dependency: shop }} }}",
    );
    let project = Project::with(&[("s.yaml", &scenario)]);
    Run::of(project.command_line("run").arg(project.path("s.yaml"))).shows("Result: RECOVERED");
}
