//! `known`, `must_survive` and the limits in a scenario, on the command line and in each report.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::{Folder, PROGRAM, assert_says, printed};

const FAULTS: &str = "[{ type: http_error, status_code: 503 }, { type: http_error, status_code: 400 }, { type: http_reset }]";

/// The client gives up on a reset, and takes any status for an answer.
fn scenario(keys: &str) -> Folder {
    let folder = Folder::new();
    let workload = format!("{{ command: [{PROGRAM:?}], env: {{ FIXTURE_ROLE: client }} }}");
    folder
        .write("a.yaml", &format!("workload: {workload}\nexplore:\n  faults: {FAULTS}\n{keys}\n"));
    folder
}

fn explore(keys: &str, flags: &str) -> (i32, String) {
    printed(&mut scenario(keys).cli(&format!("explore a.yaml{flags}")))
}

#[test]
fn the_printed_entry_is_pasted_as_it_stands() {
    let (status, text) = explore("", "");
    assert_eq!(status, 1, "{text}");
    let (_, entry) = text.split_once("add this to `known`, under `explore`:\n").unwrap();
    let (entry, _) = entry.split_once("\n\n").unwrap();
    assert_says(entry, "  - finding: RECOVERY_NOT_OBSERVED\n    target: GET /customer/7\n");

    let (status, text) = explore(&format!("  known:\n{entry}"), "");
    assert_eq!(status, 0, "{text}");
    assert_says(text, "3 runs at depth 1: 1 gave up, 2 with a known finding");

    let (status, text) = explore(&format!("  known:\n{}", entry.replace("400", "404")), "");
    assert_eq!(status, 1, "{text}");
    assert_says(text, "1 gave up, 1 with a known finding, 1 failed");
}

#[test]
fn every_report_shows_a_known_finding_as_text() {
    let entry = "{ finding: RECOVERY_NOT_OBSERVED, target: /customer/*, faults: [http_error], why: <i>old</i> }";
    let folder = scenario(&format!("  known: [{entry}]"));
    let flags = "--output-dir out --html a.html --junit a.xml";
    let (status, text) = printed(&mut folder.cli(&format!("run a.yaml {flags}")));
    assert_eq!(status, 0, "{text}");
    let line = "RECOVERY_NOT_OBSERVED at /customer/* under http_error (found by 2 plans): ";
    let saved = folder.only_run();
    let inspected = printed(folder.cli("inspect").arg(&saved)).1;
    for text in [text, inspected, printed(folder.suite(".").arg("--exact").arg("a")).1] {
        assert_says(text, &format!("{line}<i>old</i>"));
    }
    for name in ["a.html", "a.xml"] {
        let text = fs::read_to_string(folder.join(name)).unwrap();
        assert_says(text, &format!("{line}&lt;i&gt;old&lt;/i&gt;"));
    }
    let report = fs::read_to_string(saved.join("report.json")).unwrap();
    let found = &serde_json::from_str::<Value>(&report).unwrap()["exploration"];
    assert_eq!(
        (&found["known"][0]["status"], &found["coverage"]["known"]),
        (&json!("occurs"), &json!(2))
    );
    assert_eq!(found["grid"]["rows"][0]["marks"], json!([{ "known": 1 }]));
}

#[test]
fn a_finding_that_is_gone_fails_in_a_report_that_inspect_reads() {
    let entry = "{ finding: NO_TIMEOUT, target: /customer/7, why: old }";
    let folder = scenario(&format!("  without: [http_error]\n  known: [{entry}]"));
    let (status, text) = printed(&mut folder.cli("run a.yaml --output-dir out --junit a.xml"));
    assert_eq!(status, 1, "{text}");
    assert_says(fs::read_to_string(folder.join("a.xml")).unwrap(), "type=\"KNOWN_FINDING_GONE\"");
    let (status, text) = printed(folder.cli("inspect").arg(folder.only_run()));
    assert_eq!(status, 0, "{text}");
    assert_says(text, "Reason: KNOWN_FINDING_GONE");
}

#[test]
fn a_command_that_must_survive_saves_a_scenario_that_fails_alike() {
    let folder = scenario("  without: [http_error]\n  must_survive: [{ target: /customer/* }]");
    let (status, text) = printed(&mut folder.cli("explore a.yaml --output-dir out"));
    assert_eq!(status, 1, "{text}");
    assert_says(text, "must_survive names this fault");
    let saved = folder.only_run().join("failures/1-workload_exit_code_mismatch.yaml");
    let (status, text) = printed(folder.cli("run").arg(saved));
    assert_eq!(status, 1, "{text}");
    assert_says(text, "[WORKLOAD_EXIT_CODE_MISMATCH]");
}

#[test]
fn the_set_is_edited_and_the_budget_flag_wins_over_the_file() {
    let keys = "  without: [http_error]\n  with: [{ type: http_disconnect }]\n  budget: 1ns";
    let (status, text) = explore(keys, "");
    assert_eq!(status, 1, "{text}");
    assert_says(&text, "2 plans were left out by the budget");
    assert_says(&text, "[CHECK_INCONCLUSIVE]");
    let (status, text) = explore(keys, " --budget 1h");
    assert_eq!(status, 0, "{text}");
    assert_says(&text, "2 runs at depth 1: 2 gave up\n");
    assert_says(&text, "explore a.yaml --budget 3600s");
}

#[test]
fn bad_input_exits_2_and_names_the_key() {
    let known = |keys: &str| format!("  known: [{{ target: /a, {keys} }}]");
    for (keys, problem) in [
        (known("finding: NO_TIMEOUT"), "this `known` needs `why`"),
        (known("finding: NO_TIMEOUT, why: ' '"), "invalid `why`"),
        (known("finding: NO_TIMEOT, why: a"), "invalid `finding`: unknown name `NO_TIMEOT`"),
        (known("finding: GAVE_UP, why: a"), "invalid `finding`: unknown name `GAVE_UP`"),
        (known("finding: NO_TIMEOUT, why: a, faults: [hang]"), "invalid `faults`: unknown name"),
        (known("finding: NO_TIMEOUT, why: a, faults: []"), "invalid `faults`: must be a list"),
        ("  without: [http_rest]".to_owned(), "invalid `without`: unknown name `http_rest`"),
        ("  without: [http_error, http_reset]".to_owned(), "invalid `without`: it leaves no fault"),
        ("  skip: [/customer/*]".to_owned(), "invalid `skip`: it leaves no call to explore"),
        ("  must_survive: [{ target: /a }]".to_owned(), "invalid `must_survive`: /a matches none"),
        ("  budget: 0s".to_owned(), "invalid `budget`: must be above 0s"),
    ] {
        let (status, text) = explore(&keys, "");
        assert_eq!(status, 2, "{text}");
        assert_says(&text, problem);
        assert_says(&text, "a.yaml:4:");
    }
    let (status, text) = explore("", " --budget soon");
    assert_eq!(status, 2, "{text}");
    assert_says(text, "such as 90s or 10m");
}
