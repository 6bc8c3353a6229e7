//! Scenario files whose workload is a command, run by the command line. `inspect` opens each report.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::project::{Project, Run};

/// `ask PATH [BODY [HEADER]]` posts, and prints the response. One process does both, as curl would,
/// since a reader that was forked after the request could miss a fault's SIGINT.
const ASK: &str = r#"
ask() (
    exec 3<>"/dev/tcp/${CHAOS_TEST_ADDR/://}"
    printf 'POST %s HTTP/1.1\r\nconnection: close\r\ncontent-length: %s\r\n%s\r\n\r\n%s' \
        "$1" "${#2}" "${3:-host: a}" "$2" >&3
    exec cat <&3
)
"#;

struct Ran {
    project: Project,
    folder: PathBuf,
}

fn project(script: &str, keys: &str) -> Project {
    let scenario = format!("workload: {{ command: [bash, agent.sh] }}\n{keys}");
    Project::with(&[("s.yaml", &scenario), ("agent.sh", &[ASK, script].concat())])
}

fn run(script: &str, keys: &str) -> Ran {
    let project = project(script, keys);
    let mut command = project.command_line("run s.yaml --output-dir runs");
    let ran = Run::of(command.current_dir(project.path("")));
    assert!(matches!(ran.status, Some(0 | 1)), "{}", ran.text);
    let folder = fs::read_dir(project.path("runs")).unwrap().next().unwrap().unwrap().path();
    let inspected = Run::of(project.command_line("inspect --html page.html").arg(&folder));
    assert_eq!(inspected.status, Some(0), "{}\n{}", inspected.text, ran.text);
    Ran { project, folder }
}

impl Ran {
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    #[track_caller]
    fn ends(self, code: &str) -> Self {
        let report: Value = self.read("report.json").parse().unwrap();
        assert_eq!(report["reason_code"], code, "{report:#}\n{}", self.read("stderr.log"));
        self
    }
}

const KILLED: &str = "fault: { type: workload_killed }\nexpect: { at_most_once: /charge }\n";

#[test]
fn a_killed_command_cannot_clean_up_and_the_logs_hold_both_lives() {
    let script = "trap 'echo cleaned up' EXIT TERM; echo began; echo warned >&2; ask /charge >/dev/null; echo paid";
    let ran = run(script, KILLED).ends("DUPLICATE_EFFECT");
    assert_eq!(ran.read("stdout.log"), "began\nbegan\npaid\ncleaned up\n");
    assert_eq!(ran.read("stderr.log"), "warned\nwarned\n");
    let events = ran.read("events.jsonl");
    let count = |kind: &str| events.lines().filter(|line| line.contains(kind)).count();
    assert_eq!((count("WORKLOAD_STARTED"), count("WORKLOAD_COMPLETED")), (2, 1));
}

#[test]
fn a_command_that_keeps_a_key_or_a_journal_pays_once() {
    run("ask /charge 5 'idempotency-key: order-7'", KILLED).ends("RECOVERY_OBSERVED");
    let ran =
        run("[ -e journal ] || { echo begun >journal; ask /charge; }", KILLED).ends("CARRIED_ON");
    assert!(ran.project.path("journal").exists());
}

#[test]
fn only_the_last_life_is_judged_by_its_output() {
    let keys = "fault: { type: workload_killed }\nexpect: { output_contains: first }\n";
    run("[ -e seen ] || echo first; touch seen; ask /a >/dev/null", keys).ends("OUTPUT_MISMATCH");
}

const CANCELLED: &str =
    "fault: { type: workload_cancelled }\nexpect: { outcome: gives_up, no_crash: true }\n";

#[test]
fn a_cancelled_command_may_end_in_any_orderly_way() {
    for trap in ["", "trap 'exit 0' INT", "trap 'exit 3' INT", "trap 'ask /unlock; exit 1' INT"] {
        run(&format!("{trap}\nask /charge || ask /charge"), CANCELLED).ends("GAVE_UP");
    }
}

#[test]
fn a_command_that_takes_sigint_for_a_failed_attempt_is_found() {
    run("trap : INT; ask /charge || ask /charge", CANCELLED).ends("RETRIED_AFTER_CANCEL");
}

#[test]
fn a_command_that_inherits_an_ignored_sigint_cannot_be_cancelled() {
    let project = project("ask /charge", "fault: { type: workload_cancelled }");
    let mut suite = Command::new("env");
    suite.args(["--ignore-signal=INT", env!("CARGO_BIN_EXE_scenario_suite")]);
    let ran = Run::of(suite.env("SUITE_FOLDER", project.path("")));
    ran.counts(0, 1).shows("FAULT_NOT_APPLICABLE").shows("SIGINT ignored");
}

#[test]
fn a_hung_connect_leaves_a_report_that_opens() {
    let fault = "fault: { type: tcp_connect_hang }\n";
    let leave = r#"exec 3<>"/dev/tcp/${CHAOS_TEST_ADDR/://}" &
        until grep -qs tcp_connect_hang runs/*/events.jsonl; do sleep 0.02; done; kill $!; wait"#;
    run(&format!("{leave}; ask /a"), fault).ends("RECOVERY_OBSERVED");
    run(leave, fault).ends("RECOVERY_NOT_OBSERVED");
    run("ask /a", &format!("{fault}timeout: 1s")).ends("WORKLOAD_TIMED_OUT");
}

#[test]
fn a_file_gives_each_fault_its_options() {
    let question = r#"'{"model":"m","stream":true,"messages":[{"role":"user","content":"hi"}]}'"#;
    let chat = format!("ask /v1/chat/completions {question}");
    let model = "dependency: { type: openai, replies: [{ tool_calls: [{ name: a, arguments: { id: 1234567890 } }, { name: b, arguments: { id: 1234567890 } }] }] }";
    for (fault, script, seen, code) in [
        ("http_held_response, delay: 10ms", "ask /a", "{}", "FAULT_TOLERATED"),
        ("http_stalled_body, bytes: 2", "ask /a", "{}", "FAULT_NOT_APPLICABLE"),
        ("http_empty_body", "ask /a", "content-length: 0", "RECOVERY_NOT_OBSERVED"),
        ("http_error_as_200", "ask /a; ask /a", "\"error\"", "RECOVERY_OBSERVED"),
        ("http_oversized_body, size: 9", "ask /a", "       ", "FAULT_TOLERATED"),
        ("http_stale_response, schedule: 2", "ask /a; ask /a", "{}", "FAULT_TOLERATED"),
        ("http_wrong_range", "ask /a '' 'range: bytes=1-'", "200 OK", "FAULT_TOLERATED"),
        ("http_wrong_range, overlap: 1", "ask /a", "200 OK", "FAULT_NOT_APPLICABLE"),
        (
            "http_error, status_code: 503, after_upload: 2",
            "ask /a abcd; ask /a abcd",
            "503",
            "RECOVERY_OBSERVED",
        ),
        (
            "http_rate_limit, retry_after: 9s, hint: negative",
            "ask /a; ask /a",
            ": -9",
            "RECOVERY_OBSERVED",
        ),
        (
            "http_rate_limit, retry_after: 9s, hint: fraction",
            "ask /a; ask /a",
            ": 9.0",
            "RECOVERY_OBSERVED",
        ),
        (
            "http_rate_limit, retry_after: 9s, hint: past_date",
            "ask /a; ask /a",
            "429",
            "RECOVERY_OBSERVED",
        ),
        ("websocket_close, code: 1011, after_messages: 1", "ask /a", "{}", "FAULT_NOT_APPLICABLE"),
        ("stream_repeat_event, at: before_end", &chat, "[DONE]", "FAULT_TOLERATED"),
        ("stream_interleave", &chat, "[DONE]", "FAULT_TOLERATED"),
        ("llm_no_choices", &chat, "\"choices\":[]", "RECOVERY_NOT_OBSERVED"),
        ("llm_empty_reply", &chat, "\"stop\"", "RECOVERY_NOT_OBSERVED"),
        ("llm_unknown_tool", &chat, "chaos_test_unknown_tool", "FAULT_TOLERATED"),
        ("llm_tool_loop", &chat, "tool_calls", "FAULT_TOLERATED"),
    ] {
        let dependency = if script == chat { model } else { "" };
        let stdout = run(script, &format!("fault: {{ type: {fault} }}\n{dependency}"))
            .ends(code)
            .read("stdout.log");
        assert!(stdout.to_lowercase().contains(&seen.to_lowercase()), "{fault}: {stdout}");
    }
}
