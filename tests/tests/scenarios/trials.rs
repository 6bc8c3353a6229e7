//! What becomes of one test.

use crate::project::{LOOKUP, Project, Run};

#[test]
fn a_failure_names_its_file_and_how_to_run_it_again() {
    let storm =
        "workload: lookup\nfault: { type: http_error, status_code: 503, schedule: always }\n";
    let control = format!("{storm}expect: {{ outcome: gives_up, max_attempts: 3 }}");
    let project = Project::with(&[("api/it's down.yaml", storm), ("control.yaml", &control)]);
    project
        .test("")
        .counts(1, 1)
        .shows("FAILED api::it's down: ")
        .shows("[WORKLOAD_FAILED]")
        .shows("--> my scenarios/api/it's down.yaml")
        .shows(r"cargo test -p shop --test scenario_suite -- --exact 'api::it'\''s down'");
}

#[test]
fn a_bad_file_or_cell_fails_its_own_test_only() {
    let project = Project::with(&[
        ("broken.yaml", "workload: lookup\n\tseed: 1"),
        ("broken/inner.yaml", LOOKUP),
        ("cells.yaml", "workload: lookup\nmatrix: { seed: [1, x] }"),
        ("typo.yaml", "workload: look_up"),
    ]);
    project
        .test("")
        .counts(2, 3)
        .shows("my scenarios/broken.yaml:2:1")
        .shows("my scenarios/cells.yaml:2:21")
        .shows("my scenarios/typo.yaml:1:11")
        .shows("did you mean `lookup`?");
    project.test("--exact broken::inner").counts(1, 0);
    project.test("--exact broken::a_cell_that_it_had").counts(0, 1);
}

fn chatty() -> Project {
    Project::with(&[
        ("fails.yaml", "workload: chatty\nparams: [1, false]"),
        ("passes.yaml", "workload: chatty\nparams: [2, true]"),
        ("floods.yaml", "workload: chatty\nparams: [50000, false]\nignore: on request"),
    ])
}

#[test]
fn prints_are_shown_on_failure_or_on_request() {
    let project = chatty();
    project.test("").counts(1, 1).shows("chatter 1\nlast words\n").hides("chatter 2");
    for flag in ["--no-capture", "--show-output"] {
        project.test(&format!("passes {flag}")).counts(1, 0).shows("chatter 2");
    }
    let flood =
        project.test("--ignored").counts(0, 1).shows("bytes are left out").shows("chatter 50000");
    assert!(flood.text.len() < 300_000);
}

#[test]
fn prints_stay_out_of_json_output() {
    let run = chatty().test("-Z unstable-options --format json --nocapture --show-output");
    let parse = |line| serde_json::from_str(line).expect(line);
    let events: Vec<serde_json::Value> = run.text.lines().map(parse).collect();
    let failed = events.iter().find(|event| event["name"] == "fails" && event["event"] == "failed");
    assert!(failed.unwrap()["stdout"].as_str().unwrap().contains("last words"));
}

#[test]
fn a_workload_that_exits_its_process_does_not_pass() {
    let project = Project::with(&[("exits.yaml", "workload: exits"), ("plain.yaml", LOOKUP)]);
    project.test("").counts(1, 1).shows("ended with no verdict");
}

#[test]
fn a_hung_workload_is_ended_and_the_others_go_on() {
    let project =
        Project::with(&[("hangs.yaml", "workload: hangs\ntimeout: 100ms"), ("plain.yaml", LOOKUP)]);
    project.test("--test-threads 1").counts(1, 1).shows("[WORKLOAD_TIMED_OUT]");
}

#[cfg(target_os = "linux")]
#[test]
fn a_test_does_not_outlive_a_suite_that_was_killed() {
    use std::io::{BufRead, BufReader};

    let project = Project::with(&[("hangs.yaml", "workload: hangs\ntimeout: 1m")]);
    let mut suite =
        project.suite("--nocapture").stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(suite.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("it hangs")));
    suite.kill().unwrap();
    suite.wait().unwrap();
    // The pipe ends with the last process that holds it.
    assert_eq!(lines.collect::<Vec<_>>(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_command_runs_beside_its_file() {
    let project = Project::with(&[
        ("a/marker", ""),
        (
            "a/passes.yaml",
            "workload: { command: [sh, -c, 'test -f marker && test $N = 010'], env: { N: 010 } }",
        ),
        (
            "a/exits_3.yaml",
            "workload: { command: [sh, -c, 'exit 3'] }\nmatrix: { success.exit_code: [0, 3] }",
        ),
    ]);
    project
        .test("")
        .counts(2, 1)
        .shows("FAILED a::exits_3::0")
        .shows("[WORKLOAD_EXIT_CODE_MISMATCH]");
}

#[test]
fn a_failure_that_exploration_finds_is_saved_as_a_scenario_that_fails_alike() {
    let search = "
workload: lookup
dependency: { type: mock, routes: [{ request: /customer/*, file: customer.json }] }
explore: { faults: [{ type: http_reset }, { type: http_error, status_code: 401 }] }
";
    let project = Project::with(&[("finds_a_bug.yaml", search), ("customer.json", "{}")]);
    let run = project.test("").counts(0, 1).shows("[RETRIED_PERMANENT_ERROR]");
    let saved = run.text.split_whitespace().find(|word| word.contains("/finds_a_bug/")).unwrap();
    let failures = format!("{}/finds_a_bug/failures", saved.split("/finds_a_bug/").next().unwrap());
    Run::of(project.suite("").env("SUITE_FOLDER", failures))
        .counts(0, 1)
        .shows("http_error 401")
        .shows("[RETRIED_PERMANENT_ERROR]");
}
