//! What a run leaves on disk, and the environment's say in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, lookup, virtually};
use serde_json::Value;

struct Folder {
    report: Value,
    events: Vec<Value>,
    text: String,
}

/// Reads the folder that a failure message points to.
fn folder(message: &str) -> Folder {
    let events = message
        .lines()
        .find_map(|line| line.trim().strip_prefix("events"))
        .map(|path| PathBuf::from(path.trim()));
    let events = events.unwrap_or_else(|| panic!("no folder in:\n{message}"));
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    let (report, events) = (read(&events.with_file_name("report.json")), read(&events));
    Folder {
        report: serde_json::from_str(&report).unwrap(),
        events: events.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
        text: report + &events,
    }
}

/// Runs one of the ignored tests below in a process with these variables, and gives its output.
fn in_a_child(test: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", &format!("artifacts::{test}")]);
    command
        .env_remove("CHAOS_TEST_ARTIFACTS")
        .env("RUST_BACKTRACE", "0")
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
#[ignore = "another test runs it"]
fn a_storm_then_a_timeout() {
    let cascade = Fault::cascade([Fault::rate_limit_storm(3), Fault::token_timeout(secs(8))]);
    println!("{}", virtually().fault(cascade).run(Policy::attempts(5).workload()).unwrap());
}

#[test]
fn a_pass_leaves_a_folder_only_if_asked_and_a_cascades_events_name_their_stages() {
    assert!(!in_a_child("a_storm_then_a_timeout", &[]).contains("events.jsonl"));
    let Folder { report, events, .. } = folder(&in_a_child(
        "a_storm_then_a_timeout",
        &[("CHAOS_TEST_ARTIFACTS", "always"), ("CHAOS_TEST_SEED", "77")],
    ));
    assert_eq!((&report["result"], &report["seed"]), (&json!("RECOVERED"), &json!(77)));
    let injected = events
        .iter()
        .filter(|event| event["type"] == "FAULT_INJECTED")
        .map(|event| &event["payload"]);
    let stages: Vec<_> = injected
        .map(|fault| json!([fault["fault_type"], fault["cascade_id"], fault["cascade_stage"]]))
        .collect();
    let storm = || json!(["rate_limit_storm", "cascade-0", 0]);
    assert_eq!(stages, [storm(), storm(), storm(), json!(["token_timeout", "cascade-0", 1])]);
    let closed_by: Vec<_> = report["recovery"]["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["retry_operation_id"])
        .collect();
    assert_eq!(closed_by, [&json!("op-5"); 4]);
}

#[test]
fn a_bad_variable_is_an_error() {
    for variable in [("CHAOS_TEST_SEED", "soon"), ("CHAOS_TEST_ARTIFACTS", "yes")] {
        let output = in_a_child("a_storm_then_a_timeout", &[variable]);
        assert!(output.contains(&format!("invalid `{}`: must be", variable.0)), "{output}");
    }
}

#[chaos_test(
    mock = wiremock::Mock::given(wiremock::matchers::any()).respond_with(wiremock::ResponseTemplate::new(200)).expect(9),
    fault = Fault::http_error(503).body("hunter2").headers([("x-a", "hunter2")]),
    target = Target::any().json("/card", "hunter2"),
)]
#[ignore = "another test runs it"]
async fn a_failure_full_of_secrets(chaos: Chaos) -> anyhow::Result<()> {
    println!("the workload's own print");
    let post = |card| {
        reqwest::Client::new()
            .post(chaos.url() + "/pay?key=hunter2")
            .bearer_auth("hunter2")
            .json(&json!({ "card": card }))
    };
    post("other-hunter2").send().await?;
    let last =
        post("hunter2").query(&[("sig", "hunter2-sig")]).header("x-auth-token", "hunter2-token");
    let shown = format!("{last:?}");
    last.send().await?.error_for_status().context(shown).map(drop)
}

#[test]
fn a_failing_macro_test_says_how_to_rerun_it_and_leaks_nothing() {
    let output = in_a_child("a_failure_full_of_secrets", &[]);
    assert!(output.contains("rerun     cargo test -p chaos-test-e2e --test core -- --include-ignored --exact artifacts::a_failure_full_of_secrets"));
    assert!(
        output.contains("chaos-test/core/artifacts.a_failure_full_of_secrets/events.jsonl"),
        "{output}"
    );
    assert!(
        output.contains("[MOCK_EXPECTATION_FAILED]") && output.contains("the workload's own print")
    );
    assert!(!(folder(&output).text + &output).contains("hunter2"), "{output}");
}

#[test]
fn the_formats_are_pinned() {
    let experiment = virtually()
        .fault(Fault::http_rate_limit(secs(30)))
        .schedule([1, 3])
        .expect(Expect::recovers().never_calls("POST /*"));
    let workload = async |chaos: Chaos| {
        lookup(chaos.clone()).await?;
        Policy::attempts(1).workload()(chaos).await
    };
    let Folder { text, events, .. } = folder(&experiment.run(workload).unwrap().to_string());
    assert!(
        events.iter().zip(1..).all(|(event, number)| event["sequence"] == number
            && event["type"] == event["payload"]["kind"])
    );
    let filters = vec![
        (r"\d{8}T\d{6}Z-[0-9a-f]{8}", "RUN"),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6}Z", "TIME"),
        (r"1:\d+", "1:PORT"),
        (r#""pid":\d+"#, r#""pid":PID"#),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, { insta::assert_snapshot!(text) });
}

#[chaos_test]
#[ignore = "another test runs it"]
fn mendable() -> Result<String, std::env::VarError> {
    std::env::var("MENDED")
}

#[test]
fn a_mended_test_takes_its_old_folder_away() {
    let output = in_a_child("mendable", &[]);
    let events = output.lines().find_map(|line| line.trim().strip_prefix("events")).unwrap().trim();
    assert!(Path::new(events).exists());
    assert!(in_a_child("mendable", &[("MENDED", "yes")]).contains("1 passed"));
    assert!(!Path::new(events).exists());
}
