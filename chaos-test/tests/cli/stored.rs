//! Files in the formats that users have stored. Every later release must open them as they are, so
//! a new format adds a folder to `stored/` and changes none.

use crate::support::Sandbox;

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

/// Replays a failure that `explore` saved from `stored/failures-1/<kind>.yaml`. Its target is the
/// fingerprint of the last call, and the call before that differs only in its body.
#[track_caller]
fn assert_saved_failure_fires(kind: &str) {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/stored/failures-1");
    let scenario = format!("{stored}/saved/{kind}/failures/1-recovery_not_observed.yaml");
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
