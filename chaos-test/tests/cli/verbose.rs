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

#[test]
fn each_decision_and_change_of_state_is_told_without_secrets() {
    let sandbox = Sandbox::of(
        "workload:\n  command: [bash, agent.sh, '2', '/hush-path?key=hush-query']\n  \
         env: { TOKEN: hush-token, BODY: hush-body }\n\
         fault: { type: http_error, status_code: 503 }\n",
    );
    let ran = sandbox.run(&["-v", "run", "s.yaml", "--json"]).exits(0);
    let events: Vec<_> = ran.stderr.lines().filter(|line| line.contains("DEBUG")).collect();
    let mut rest = events.iter();
    for told in [
        "attempt began attempt=1",
        "fault selected attempt=1 fault=\"http_error\"",
        "firing=Fired",
        "attempt=1 from=Waiting to=Answering",
        "attempt=1 from=Answering to=Ended",
        "attempt began attempt=2",
        "attempt=2 from=Delivering to=Ended(Success)",
        "phase=Frozen",
    ] {
        assert!(rest.any(|event| event.contains(told)), "no {told} in order: {events:#?}");
    }
    assert!(!events.concat().contains("hush"), "{events:#?}");
}
