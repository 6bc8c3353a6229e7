//! Files in the formats that users have stored. Every later release must open them as they are, so
//! a new format adds a folder to `stored/` and changes none.

use std::env;
use std::path::Path;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/stored");

#[test]
fn a_scenario_of_schema_1_runs() {
    let sandbox = Sandbox::of(include_str!("stored/scenario-1/scenario.yaml"));
    sandbox.run(&["run", "s.yaml"]).exits(0);
    let report = sandbox.report();
    assert_eq!(
        (&report["reason_code"], &report["faults_injected"]),
        (&"RETRY_AFTER_IGNORED".into(), &2.into())
    );
}

#[test]
fn a_report_of_schema_4_opens() {
    let sandbox = Sandbox::new().with("report.json", include_str!("stored/report-4/report.json"));
    let inspected = sandbox.run(&["inspect", "report.json", "--html", "page.html"]).exits(0);
    inspected.says("Reason: RETRY_AFTER_IGNORED").says("Successful recoveries: 2");
    assert!(sandbox.read("page.html").contains("POST /customer/7"));
}

#[test]
fn the_scenarios_with_the_later_keys_of_schema_1_are_valid() {
    let folder = format!("{STORED}/scenario-1-extended");
    let validated = Sandbox::new().run(&["validate", &folder]).exits(0).says("(15 cells)");
    assert_eq!((validated.stdout.lines().count(), validated.stderr.as_str()), (4, ""));
}

/// Runs `scenario-1-extended/<name>.yaml`, and compares these parts of its report with the one that
/// it once gave. A key that was no longer read would change them.
#[track_caller]
fn assert_runs_as_it_did(name: &str, status: i32, pointers: &[&str]) {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command(&["run", &format!("{STORED}/scenario-1-extended/{name}.yaml")]);
    // The scenarios start `chaos-test serve` where they need a server.
    let ours = Path::new(env!("CARGO_BIN_EXE_chaos-test")).parent().unwrap().display();
    command.env("PATH", format!("{ours}:{}", env::var("PATH").unwrap()));
    Ran::from(command.output().unwrap()).exits(status);
    let stored = sandbox.read(format!("{STORED}/report-4-extended/{name}.json"));
    let (then, now): (Value, _) = (serde_json::from_str(&stored).unwrap(), sandbox.report());
    for pointer in pointers.iter().chain(&["/reason_code"]) {
        assert_holds(now.pointer(pointer).unwrap(), then.pointer(pointer).unwrap(), pointer);
    }
}

/// A later release may add fields, and reword what is for people.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, pointer: &str) {
    const WORDS: [&str; 4] = ["description", "message", "schedule", "target"];
    match then {
        Value::Object(fields) => {
            for (key, value) in fields.iter().filter(|(key, _)| !WORDS.contains(&key.as_str())) {
                assert_holds(&now[key], value, &format!("{pointer}/{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{pointer}");
            for (index, item) in items.iter().enumerate() {
                assert_holds(&now[index], item, &format!("{pointer}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{pointer}"),
    }
}

#[test]
fn a_stored_service_with_its_dependencies_runs_as_it_did() {
    let pointers = ["/rules", "/artifacts", "/calls/1/path", "/recovery/evidence/0/handling"];
    assert_runs_as_it_did("keys", 0, &pointers);
}

#[cfg(target_os = "linux")]
#[test]
fn stored_faults_keep_their_parameters() {
    assert_runs_as_it_did("faults", 0, &["/rules"]);
}

#[test]
fn a_stored_exploration_finds_what_it_did() {
    assert_runs_as_it_did("explore", 1, &["/exploration/coverage", "/exploration/known"]);
}

#[test]
fn the_reports_with_the_later_fields_of_schema_4_open() {
    for (name, in_the_summary, on_the_page) in [
        ("keys", "Result: RECOVERED", "GET /inbox/***"),
        ("faults", "Result: PASSED", "websocket_close"),
        ("explore", "The logo is a nicety.", "cells/1-1-http_error.txt"),
        ("cut-short", "left out by the budget", "left out by max_runs"),
    ] {
        let (sandbox, report) = (Sandbox::new(), format!("{STORED}/report-4-extended/{name}.json"));
        sandbox.run(&["inspect", &report, "--html", "page.html"]).exits(0).says(in_the_summary);
        assert!(sandbox.read("page.html").contains(on_the_page), "{name}");
    }
}

/// Replays a failure that `explore` saved from `stored/failures-1/<kind>.yaml`. Its target is the
/// fingerprint of the last call, and the call before that differs only in its body.
#[track_caller]
fn assert_saved_failure_fires(kind: &str) {
    let scenario =
        format!("{STORED}/failures-1/saved/{kind}/failures/1-recovery_not_observed.yaml");
    let sandbox = Sandbox::new();
    sandbox.run(&["run", &scenario]).exits(1);
    let report = sandbox.report();
    assert_eq!(
        (&report["reason_code"], &report["faults_injected"]),
        (&"RECOVERY_NOT_OBSERVED".into(), &1.into())
    );
    let last_call = report["calls"].as_array().unwrap().last().unwrap();
    assert!(last_call["attempts"][0]["fault"].is_string(), "{last_call}");
}

#[test]
fn a_saved_failure_on_a_json_call_still_fires() {
    assert_saved_failure_fires("json");
}

#[test]
fn a_saved_failure_on_a_gzip_call_still_fires() {
    assert_saved_failure_fires("gzip");
}

#[test]
fn a_saved_failure_on_an_mcp_call_still_fires() {
    assert_saved_failure_fires("mcp");
}

#[test]
fn a_saved_failure_on_a_model_call_still_fires() {
    assert_saved_failure_fires("model");
}
