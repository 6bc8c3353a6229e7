//! What is valid in a scenario, and most likely not meant, runs with a warning.

use crate::support::{Sandbox, shell};

#[test]
fn a_slip_is_named_with_its_line_and_its_likely_meaning() {
    let env = |value| format!("workload: {{ command: [echo], env: {{ A: '{value}' }} }}");
    let url = "did you mean `${CHAOS_TEST_URL}`?";
    let cases = [
        ("workload: { command: [echo] }\nfault:".to_owned(), 2, "nothing is injected"),
        (shell("true") + "ignore: # flaky\nseed: 1", 2, "`ignore` has no value"),
        (shell("true") + "params: {id:7}", 2, "a space after the `:`"),
        (shell("true") + "params: [{ text: one, two }]", 2, "quote that value"),
        (env("$CHAOS_TEST_URL"), 1, url),
        (env("$CHAOS_TEST_URL/v1"), 1, url),
        (env("${CHAOS_TEST_ULR}"), 1, url),
        (env("${chaos_test_url}"), 1, url),
        (env("%CHAOS_TEST_ADDR%"), 1, "did you mean `${CHAOS_TEST_ADDR}`?"),
        (env("${API_KEY}"), 1, "inherits the environment"),
        ("workload: { command: [echo, $CHAOS_TEST_URL/a] }".to_owned(), 1, url),
        (shell("echo $CHAOSTEST_URL"), 1, url),
    ];
    for (scenario, line, meaning) in cases {
        for command in ["run", "validate"] {
            let ran = Sandbox::of(&scenario).run(&[command, "s.yaml"]).exits(0);
            ran.complains("warning: ").complains(&format!("s.yaml:{line}:")).complains(meaning);
        }
    }
}

#[test]
fn a_slip_runs_as_written_and_is_named_once_for_a_matrix() {
    let scenario = "workload: { command: [printenv, A], env: { A: $CHAOS_TEST_URL } }\n\
                    expect: { output_contains: $CHAOS_TEST_URL }\nmatrix: { seed: [1, 2] }";
    let ran = Sandbox::of(scenario).run(&["run", "s.yaml"]).exits(0);
    assert_eq!(ran.stderr.matches("warning: ").count(), 1);
}

#[test]
fn what_is_meant_gets_no_warning() {
    let scenario = r#"
workload:
  command: [sh, -c, 'echo $CHAOS_TEST_URL ${CHAOS_TEST_ADDR%:*} $HOME', "${CHAOS_TEST_URL}"]
  env: { A: "${CHAOS_TEST_URL}", B: $ecret }
fault: null
params: { a: null, "b":7, c: , "http://d": 1 }
"#;
    assert_eq!(Sandbox::of(scenario).run(&["validate", "."]).exits(0).stderr, "");
}

#[test]
fn a_json_scenario_in_a_folder_is_named_and_other_json_is_not() {
    let sandbox = Sandbox::of(shell("true"))
        .with("deep/t.json", r#"{"workload": {"command": ["false"]}}"#)
        .with("body.json", r#"{"id": 7}"#);
    for _ in 0..2 {
        let ran = sandbox.run(&["run", ".", "--output-dir", "out"]).exits(0).complains("t.json");
        assert_eq!(ran.stderr.matches("warning: ").count(), 1);
    }
}
