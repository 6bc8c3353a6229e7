use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::{assert_refused, cell, program, with};
use crate::plan::{Expect, Fault, Rule};
use crate::scenario::Scenario;

#[test]
fn a_saved_cell_runs_from_another_folder() {
    let root = tempfile::tempdir().unwrap();
    let (home, away) = (root.path().join("my scenarios"), root.path().join("out/failures"));
    fs::create_dir(&home).unwrap();
    fs::write(home.join("body.json"), "[7]").unwrap();
    let original = "\
x-port: &port 010
name: pay
workload: { command: [./agent, *port, 'true'], env: { A: 1.10 } }
dependencies:
  api: { type: mock, routes: [{ request: /a, file: body.json }, { request: /b, responses: [{ file: body.json }] }] }
  db: { type: tcp, address: 'localhost:1', start: { command: [db], cwd: .. } }
expect: { max_attempts: 2 }
explore: { depth: 2 }
matrix: { seed: [1, 2] }
";
    fs::write(home.join("pay.yaml"), original).unwrap();
    let cell = Scenario::open(&home.join("pay.yaml")).unwrap().cell(1).unwrap();
    let rules = [Rule::new(Fault::http_reset()).target("GET /a"), Fault::http_error(503).into()];
    let text = cell.standalone(&rules, &Expect::ends_safely().matches_baseline(), &away);
    let wanted = "\
name: pay
workload:
  command: [./agent, 010, \"true\"]
  env: { A: 1.10 }
  cwd: ../../my scenarios
dependencies:
  api:
    type: mock
    routes:
      - { request: /a, file: ../../my scenarios/body.json }
      - request: /b
        responses:
          - { file: ../../my scenarios/body.json }
  db:
    type: tcp
    address: localhost:1
    start: { command: [db], cwd: ../.. }
seed: 2
faults:
  - { type: http_reset, target: GET /a, schedule: 1 }
  - { type: http_error, status_code: 503, schedule: 1 }
expect: { outcome: ends_safely, matches_baseline: true }
";
    assert_eq!(text, wanted);

    fs::create_dir_all(&away).unwrap();
    fs::write(away.join("1.yaml"), text).unwrap();
    let saved = Scenario::open(&away.join("1.yaml")).unwrap().cell(0).unwrap();
    assert_eq!(saved.rules(), rules);
    assert_eq!(program(&saved).command, program(&cell).command);
    assert_eq!(program(&saved).cwd.canonicalize().unwrap(), program(&cell).cwd);
    assert_eq!(super::route_body(&saved, "/a"), "[7]");
}

#[test]
fn what_yaml_cannot_say_plainly_is_still_written_as_itself() {
    let long = "k".repeat(1100);
    for (params, wanted) in [
        (r#"["\uFFFE", "\uFFFF"]"#.to_owned(), json!(["\u{fffe}", "\u{ffff}"])),
        (r#"[!!int "1\n"]"#.to_owned(), json!(["1\n"])),
        (format!("[{{ ? {long} : {{ ? {long} : 1 }} }}]"), json!([{ &long: { &long: 1 } }])),
    ] {
        let read = with(&format!("params: {params}"));
        let written = read.standalone(&[], &Expect::survives(), "/project".as_ref());
        assert_eq!(cell(&written).settings.params, Some(wanted), "{written}");
    }
}

#[test]
fn a_path_that_looks_like_several_targets_is_written_in_the_long_form() {
    let rules = [Rule::new(Fault::http_reset()).target("GET /a, /b")];
    let written = with("").standalone(&rules, &Expect::survives(), "/project".as_ref());
    assert_eq!(cell(&written).rules(), rules);
}

#[test]
fn checks_of_one_kind_are_written_as_one_list() {
    let expect = Expect::survives().never_calls("/a").at_most_once("/b").never_calls("/c");
    let written = with("").standalone(&[], &expect, "/project".as_ref());
    assert!(written.contains("never_calls: [/a, /c], at_most_once: /b }"), "{written}");
}

#[test]
fn a_target_cannot_name_a_header_twice_since_no_map_could_hold_both() {
    let text = "workload: a\nexpect:\n  never_calls: { headers: { x-a: 1, X-A: 2 } }";
    assert_refused(text, "3:37", "duplicate header `X-A`");
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_text_is_written_as_itself(text in "[-:#,.*&!?=/_ \t\n\\[{'\"\\\\ae1]{0,6}|(?s:.{0,4})|null|true|no|<<|~|-1|.inf") {
        let params = json!({ &text: [&text, { "in": &text }], "long": "a".repeat(70), "own": &text });
        let escaped: String = params.to_string().chars().map(|c| match c.is_control() {
            true => format!("\\u{:04x}", c as u32),
            false => c.to_string(),
        }).collect();
        let read = cell(format!("workload: a\nparams: {escaped}"));
        let written = read.standalone(&[], &Expect::survives(), "/project".as_ref());
        prop_assert_eq!(cell(&written).settings.params, Some(params), "{}", written);
    }
}
