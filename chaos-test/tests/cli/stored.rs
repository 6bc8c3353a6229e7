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
