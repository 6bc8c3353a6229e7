use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, against_a_503, finish};

/// A recovery from one 503, in a schema of Agent Chaos.
fn recovered(schema: u64) -> Value {
    let mut report = json!({
        "schema_version": schema, "run_id": "r1", "scenario_name": "lookup",
        "result": "RECOVERED", "reason_code": "RECOVERY_OBSERVED", "duration_ms": 1236,
        "faults_injected": 1, "operations_observed": 4, "successful_operations": 3,
        "failed_operations": 1, "retries_observed": 1, "workload_exit_code": 0,
        "workload": { "name": "w", "expected_exit_code": 0, "exit_code": 0, "timed_out": false, "interrupted": false },
        "fault": { "configured": true, "type": "http_error", "injected": true },
        "recovery": { "required": 1, "successful": 1, "evidence": [
            { "failed_operation_id": "a", "retry_operation_id": "b", "recovery_latency_ms": 20 },
        ] },
        "timing": { "started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:00:01Z" },
        "artifacts": {
            "scenario": "scenario.yaml", "events": "events.jsonl", "stdout": "stdout.log", "stderr": "stderr.log",
            "dependency_stdout": null, "dependency_stderr": null, "report": "report.json",
        },
        "diagnostics": [],
    });
    let own = match schema {
        1 => json!({ "/recovery": {
            "observed": true, "failed_operation_id": "a", "retry_operation_id": "b", "recovery_latency_ms": 20,
        } }),
        2 => json!({
            "/fault/scheduled_occurrences": [2], "/fault/completed_occurrences": [2], "/fault/schedule_completed": true,
        }),
        _ => json!({ "/fault/trigger": {
            "kind": "occurrence_schedule", "scheduled_occurrences": [2], "completed_occurrences": [2], "completed": true,
        } }),
    };
    patch(&mut report, &own);
    report
}

/// Sets the value at each pointer; `"absent"` removes it.
fn patch(report: &mut Value, changes: &Value) {
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let fields = report.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        _ = if value == "absent" {
            fields.remove(key)
        } else {
            fields.insert(key.into(), value.clone())
        };
    }
}

fn inspect(report: &Value, changes: Value) -> Ran {
    let mut report = report.clone();
    patch(&mut report, &changes);
    Sandbox::new().with("run/report.json", report.to_string()).run(&["inspect", "run"])
}

/// Seed 10 selects 2 and 4, and three of five occurrences were reached.
fn unfinished_window() -> Value {
    let mut report = recovered(3);
    let changes = json!({ "/result": "FAILED", "/reason_code": "TRIGGER_WINDOW_INCOMPLETE", "/fault/trigger": {
        "kind": "seeded_probability", "probability": 0.5, "seed": 10,
        "window": { "start_occurrence": 1, "end_occurrence": 5 },
        "evaluated_occurrences": 3, "selected_occurrences": [2], "completed": false,
    } });
    patch(&mut report, &changes);
    report
}

#[test]
fn every_schema_of_agent_chaos_is_summarised() {
    for (schema, faults) in [(1, "1"), (2, "1/1"), (3, "1/1")] {
        inspect(&recovered(schema), json!({})).exits(0).says(&format!(
            "Result: RECOVERED\nReason: RECOVERY_OBSERVED\n\nFaults injected:       {faults}\n\
             Failed operations:     1\nRetries:               1\nSuccessful recoveries: 1/1\n\
             Duration:              1.24s\n"
        ));
    }
    inspect(&recovered(1), json!({ "/schema_version": "absent" })).exits(0);
}

#[test]
fn a_valid_report_exits_0_whatever_its_verdict() {
    inspect(&unfinished_window(), json!({})).exits(0).says("Window evaluations:    3/5\n");
    let never_ended = json!({
        "/result": "FAILED", "/reason_code": "WORKLOAD_NOT_COMPLETED", "/diagnostics": ["no end"],
        "/workload_exit_code": null, "/workload/exit_code": null,
    });
    inspect(&recovered(2), never_ended)
        .exits(0)
        .says("Reason: WORKLOAD_NOT_COMPLETED")
        .says("- no end");
}

#[test]
fn a_report_of_the_wrong_shape_is_invalid() {
    let cases = [
        (3, json!({ "/extra": 1 }), "unknown field `extra`"),
        (3, json!({ "/workload/extra": 1 }), "unknown field `extra`"),
        (3, json!({ "/findings": [] }), "schema 3 has no field `findings`"),
        (3, json!({ "/schema_version": 2 }), "unknown field `trigger`"),
        (2, json!({ "/schema_version": 1 }), "in `fault`, unknown field"),
        (3, json!({ "/schema_version": 4 }), "missing field"),
        (3, json!({ "/schema_version": 5 }), "must be 1 to 4"),
        (3, json!({ "/schema_version": "3" }), "must be 1 to 4"),
        (3, json!({ "/artifacts/dependency_stdout": "absent" }), "`artifacts.dependency_stdout`"),
        (3, json!({ "/timing": ["a", "b"] }), "`timing."),
        (2, json!({ "/duration_ms": -1 }), "-1"),
        (1, json!({ "/retries_observed": "1" }), "invalid type"),
    ];
    for (schema, changes, words) in cases {
        assert_eq!(inspect(&recovered(schema), changes).exits(2).complains(words).stdout, "");
    }
}

#[test]
fn a_report_that_contradicts_its_evidence_is_invalid() {
    let cases = [
        (1, json!({ "/result": "PASSED" }), "contradicts `reason_code`"),
        (1, json!({ "/recovery/observed": false }), "`recovery.successful`"),
        (
            2,
            json!({ "/result": "PASSED", "/reason_code": "FAULT_TOLERATED" }),
            "calls for the reason RECOVERY_OBSERVED",
        ),
        (2, json!({ "/fault/scheduled_occurrences": [2, 4] }), "completion contradicts"),
        (2, json!({ "/fault/completed_occurrences": [3] }), "not the start of the schedule"),
        (2, json!({ "/faults_injected": 2 }), "contradicts the trigger"),
        (3, json!({ "/faults_injected": 2 }), "contradicts the trigger"),
        (3, json!({ "/fault/configured": false }), "`fault.configured`"),
        (3, json!({ "/operations_observed": 3 }), "more operations ended"),
        (3, json!({ "/retries_observed": 0 }), "more recoveries than successful retries"),
        (3, json!({ "/recovery/required": 0 }), "`recovery.required`"),
        (3, json!({ "/recovery/evidence/0/recovery_latency_ms": null }), "only one of"),
        (3, json!({ "/workload_exit_code": 1 }), "exit codes differ"),
        (3, json!({ "/workload/timed_out": true }), "calls for the reason WORKLOAD_TIMED_OUT"),
    ];
    for (schema, changes, words) in cases {
        inspect(&recovered(schema), changes).exits(2).complains(words);
    }
    let cases = [
        (json!({ "/fault/trigger/selected_occurrences": [3] }), "contradicts the trigger"),
        (json!({ "/fault/trigger/selected_occurrences": [4] }), "not among those evaluated"),
        (json!({ "/fault/trigger/evaluated_occurrences": 6 }), "more occurrences"),
        (json!({ "/fault/trigger/probability": 0.5000001 }), "probability"),
        (json!({ "/fault/trigger/window": null }), "no such trigger"),
    ];
    for (changes, words) in cases {
        inspect(&unfinished_window(), changes).exits(2).complains(words);
    }
}

#[test]
fn our_own_report_is_held_to_its_evidence_too() {
    let sandbox = Sandbox::of(against_a_503(1));
    sandbox.run(&["run", "s.yaml"]).exits(1);
    let report = sandbox.report();
    inspect(&report, json!({})).exits(0).says("Result: FAILED");
    let mut forged = json!({ "/result": "PASSED", "/reason_code": "FAULT_TOLERATED" });
    inspect(&report, forged.clone()).exits(2).complains("contradicts `findings`");
    (forged["/findings"], forged["/expectation_met"]) = (json!([]), json!(true));
    inspect(&report, forged).exits(2).complains("a failure left open");
    inspect(&report, json!({ "/calls": [] })).exits(2).complains("`calls`");
    inspect(&report, json!({ "/expectation_met": true })).exits(2).complains("`expectation_met`");
    inspect(&report, json!({ "/faults_injected": 7 })).exits(2).complains("more faults than");
}

#[test]
fn what_is_no_report_is_named_as_such() {
    let text = recovered(3).to_string();
    let sandbox = Sandbox::new().with("cut.json", &text[..40]).with("list.json", "[]");
    sandbox.run(&["inspect", "."]).exits(2).complains("report.json does not exist");
    sandbox.run(&["inspect", "cut.json"]).exits(2).complains("cut.json is not JSON");
    sandbox.run(&["inspect", "list.json"]).exits(2).complains("not a JSON object");
    sandbox.with("bom.json", format!("\u{feff}{text}")).run(&["inspect", "bom.json"]).exits(0);
}

#[test]
fn a_report_from_a_pipe_becomes_a_page() {
    let sandbox = Sandbox::new().with("old.json", recovered(3).to_string());
    let through_a_pipe = ["sh", "-c", "cat old.json | \"$@\"", "sh"];
    finish(sandbox.spawn_under(&through_a_pipe, &["inspect", "/dev/stdin", "--html", "a.html"]))
        .exits(0);
    assert!(sandbox.read("a.html").contains("RECOVERY_OBSERVED"));
}
