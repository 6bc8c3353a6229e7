//! `--verbose`.

use crate::support::{Sandbox, against_a_503};

#[test]
fn events_go_to_stderr_and_only_when_they_are_asked_for() {
    let sandbox = Sandbox::of(against_a_503(2));
    for flagged in [["-v", "run", "s.yaml", "--json"], ["run", "s.yaml", "--json", "--verbose"]] {
        let ran = sandbox.run(&flagged).exits(0).complains("DEBUG chaos_test::");
        assert_eq!(ran.json()["status"], "ok");
    }
    let quiet = sandbox.run(&["run", "s.yaml", "--json"]).exits(0);
    assert!(!quiet.stderr.contains("DEBUG"), "{}", quiet.stderr);
}
