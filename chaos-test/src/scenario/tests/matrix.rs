use serde_json::json;

use super::{assert_refused, cells, program};
use crate::plan::{Fault, Rule, secs};

fn names(keys: &str) -> Vec<String> {
    cells(format!("workload: a\n{keys}")).iter().map(|cell| cell.test_name("file")).collect()
}

#[test]
fn each_combination_is_a_cell() {
    let cells = cells(
        "workload: a\nfault: { type: http_error, trigger: 9 }\n\
         matrix: { fault.status_code: [500, 503], fault.schedule: { once: 1, twice: [1, 2] } }",
    );
    let found: Vec<_> =
        cells.iter().map(|cell| (cell.test_name("file"), cell.rules()[0].clone())).collect();
    let rule =
        |status, schedule: &[u64]| Rule::new(Fault::http_error(status)).schedule(schedule.to_vec());
    let wanted = [
        ("file::500::once", rule(500, &[1])),
        ("file::500::twice", rule(500, &[1, 2])),
        ("file::503::once", rule(503, &[1])),
        ("file::503::twice", rule(503, &[1, 2])),
    ];
    assert_eq!(found, wanted.map(|(name, rule)| (name.to_owned(), rule)));
}

#[test]
fn values_label_themselves_where_they_can() {
    let reset = "fault: { type: http_reset }\n";
    assert_eq!(
        names(&format!("{reset}matrix: {{ fault.schedule: [[1, 2], {{ every: 2 }}] }}")),
        ["file::1_2", "file::2"]
    );
    assert_eq!(names(&format!("{reset}matrix: {{ fault.target: [GET /a/*] }}")), ["file::GET_a"]);
    assert_eq!(
        names(
            "matrix:\n  fault: [~, { type: http_hang }, { type: tcp_down }, { type: http_hang, schedule: 2 }]"
        ),
        ["file::none", "file::http_hang_2", "file::tcp_down", "file::http_hang_4"],
    );
}

#[test]
fn a_replys_text_replaces_its_call_unless_the_file_has_both() {
    let cell = super::with(
        "dependency:
  type: openai
  replies: [{ tool_call: { name: replaced } }, { text: a, tool_call: { name: kept } }]
matrix: { dependency.replies.0.text: [b], dependency.replies.1.text: [b] }",
    );
    let mocks = cell.settings.dependencies.iter().map(|it| it.mocks.as_deref());
    assert_eq!(Vec::from_iter(crate::mock::ScriptedTools::of(mocks).requested), ["kept"]);
}

#[test]
fn a_secret_is_labelled_by_its_position() {
    let cells = cells("workload: { command: [a] }\nmatrix: { workload.env.KEY: [hunter2, ~] }");
    assert_eq!([cells[0].test_name("a"), cells[1].test_name("a")], ["a::1", "a::2"]);
    assert_eq!(program(&cells[0]).env, [("KEY".to_owned(), "hunter2".to_owned())]);
    assert!(program(&cells[1]).env.is_empty());
}

#[test]
fn a_dotted_key_reaches_any_value() {
    let cell = super::with(
        "timeout_seconds: 1
faults: [&reset { type: http_reset, trigger: { from: 2 } }, *reset]
matrix:
  params.a.b: [~]
  params: [{ c: 1 }]
  faults.1.schedule.to: [3]
  timeout: [5s]",
    );
    let reset = || Rule::new(Fault::http_reset());
    assert_eq!(cell.rules(), [reset().schedule(2..), reset().schedule(2..=3)]);
    assert_eq!(cell.settings.params, Some(json!({ "a": { "b": null }, "c": 1 })));
    assert_eq!(cell.timeout(), secs(5));
}

#[test]
#[rustfmt::skip]
fn an_error_points_into_the_matrix() {
    for (axes, place, words) in [
        ("{ fault.status_code: [503, 200] }", "3:36", "in the matrix cell `200`"),
        ("{ fault.status_cod: [503] }", "3:11", "did you mean `status_code`?"),
        ("{ falt.status_code: [~] }", "3:11", "did you mean `fault`?"),
        ("{ fault.type.name: [a] }", "3:11", "is not a map"),
        ("{ fault.schedule.2: [3] }", "3:11", "the list has no item `2`"),
        ("{ fault..type: [a] }", "3:11", "with a dot between them"),
        ("{ seed: [] }", "3:11", "not empty"),
        ("{ seed: 1 }", "3:11", "must be a list of values"),
        ("{ seed: { 'a::b': 1 } }", "3:19", "with no `:`"),
        ("{ params: [2, {}] }", "3:11", "two values get one label"),
        ("[a]", "3:1", "must map dotted keys"),
    ] {
        let text = "workload: a\nfault: { type: http_error, status_code: 500, schedule: [1] }\nmatrix: ";
        assert_refused(format!("{text}{axes}"), place, words);
    }
}

#[cfg(feature = "cli")]
#[test]
fn an_override_replaces_a_key_and_its_axis() {
    let text = "workload: a\nfault: { type: rate_limit_storm }\nmatrix: { fault.burst_count: [1, 2], seed: [3] }";
    let load = |key, value| super::open(text)?.cells_with(key, value);
    let cells = load("fault.burst_count", "7").unwrap();
    assert_eq!((cells.len(), cells[0].test_name("a").as_str()), (1, "a::3"));
    assert_eq!(cells[0].rules(), [Rule::new(Fault::rate_limit_storm(7))]);
    let refusal = |key, value| load(key, value).err().unwrap().to_string();
    assert!(refusal("fault.burst", "7").contains("did you mean `burst_count`?"));
    assert!(refusal("fault.burst_count", "0").contains("must be 1 or more"));
}
