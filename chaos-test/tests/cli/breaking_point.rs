use serde_json::json;

use crate::support::{Ran, Sandbox};

const STORM: &str = "workload: { command: [bash, agent.sh, 4] }\n\
                     fault: { type: rate_limit_storm, burst_count: 1 }\n";

fn search(scenario: &str, param: &str, range: &str) -> Ran {
    Sandbox::of(scenario).run(&["breaking-point", "s.yaml", "--param", param, "--range", range])
}

#[test]
fn the_least_failing_value_is_found_with_both_ends_included() {
    let found = search(STORM, "fault.burst_count", "1..20").exits(0).json();
    assert_eq!(found["breaking_point"], 4);
    assert_eq!(found["trials"], json!([[10, false], [5, false], [2, true], [3, true], [4, false]]));
    assert!(found["assumption"].as_str().unwrap().contains("monotonic"));
    for (range, point) in [("1..4", json!(4)), ("4..9", json!(4)), ("1..3", json!(null))] {
        assert_eq!(
            search(STORM, "fault.burst_count", range).exits(0).json()["breaking_point"],
            point
        );
    }
}

#[test]
fn a_duration_takes_a_unit() {
    let slow = STORM.replace("rate_limit_storm, burst_count: 1", "http_latency, latency: 1ms");
    let found = search(&slow, "fault.latency", "1ms..2ms").exits(0).json();
    assert_eq!([&found["unit"], &found["trials"]], [&json!("ms"), &json!([[1, true], [2, true]])]);
}

#[test]
fn bad_input_exits_2() {
    search(STORM, "fault.burst", "1..3").exits(2).complains("burst_count");
    search(STORM, "fault.burst_count", "0..3").exits(2).complains("burst_count");
    search(STORM, "fault.burst_count", "3..1").exits(2).complains("lower end");
    search(STORM, "fault.burst_count", "3").exits(2).complains("1..20");
    let matrix = format!("{STORM}matrix: {{ seed: [1, 2] }}");
    search(&matrix, "fault.burst_count", "1..3").exits(2).complains("2 matrix cells");
}

#[test]
fn a_trial_that_proves_nothing_gives_no_threshold() {
    for (program, reason) in [("true", "FAULT_NOT_TRIGGERED"), ("absent", "WORKLOAD_SPAWN_FAILED")]
    {
        let ran = search(&STORM.replace("bash", program), "fault.burst_count", "1..3");
        assert_eq!(ran.exits(3).complains(reason).stdout, "");
    }
}
