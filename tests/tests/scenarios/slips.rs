//! A suite warns of slips, as the command line does.

use crate::project::{LOOKUP, Project};

#[test]
fn a_slip_passes_with_a_warning() {
    let bare = format!("{LOOKUP}fault:\n");
    let project = Project::with(&[("bare.yaml", &bare), ("t.json", r#"{"workload": "lookup"}"#)]);
    project.test("").counts(1, 0).shows("bare.yaml:2:1").shows("t.json");
    project.test("--exact bare").counts(1, 0).shows("nothing is injected");
    assert_eq!(project.test("--list").listed(), ["bare"]);
}
