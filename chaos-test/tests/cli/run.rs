//! One scenario.

use std::io::{BufRead, BufReader};

use crate::support::{Sandbox, against_a_503, finish, shell};

#[test]
fn a_recovery_shows_its_events_and_leaves_a_whole_folder() {
    let scenario = format!("\u{feff}# as saved\r\n{}", against_a_503(2));
    let sandbox = Sandbox::of(&scenario);
    (sandbox.run(&["run", "s.yaml"]).exits(0))
        .says("op-1 POST /customer/7\n")
        .says("op-1 injected http_error status_code=503\n")
        .says("stdout  | got 200\n")
        .says("Result: RECOVERED\nReason: RECOVERY_OBSERVED\n")
        .says("Successful recoveries: 1/1\n");
    assert_eq!(sandbox.artifact("scenario.yaml"), scenario);
    assert_eq!(sandbox.artifact("stdout.log"), "got 503\ngot 200\n");
    assert_eq!(sandbox.artifact("stderr.log"), "");
    assert_eq!(sandbox.run_folders()[0].read_dir().unwrap().count(), 5);
    let report = sandbox.report();
    assert_eq!(report["schema_version"], 4);
    assert_eq!(report["artifacts"]["stdout"], "stdout.log");
    assert!(report["artifacts"]["dependency_stdout"].is_null());
    assert!(sandbox.run_folders()[0].ends_with(report["run_id"].as_str().unwrap()));
    let types = sandbox.event_types();
    assert_eq!([&types[0], types.last().unwrap()], ["RUN_STARTED", "RUN_COMPLETED"]);
    assert!(
        ["FAULT_INJECTED", "RETRY_OBSERVED"].iter().all(|kind| types.contains(&(*kind).into()))
    );
}

#[test]
fn a_failure_exits_1_and_explains_itself() {
    let sandbox = Sandbox::of(against_a_503(1));
    (sandbox.run(&["run", "s.yaml", "--seed", "9"]).exits(1))
        .says("stderr  | gave up\n")
        .says("[WORKLOAD_EXIT_CODE_MISMATCH]")
        .says("chaos-test run s.yaml --seed 9\n");
    assert_eq!(sandbox.report()["seed"], 9);
}

#[test]
fn the_exit_status_follows_the_expectation() {
    let run = |expect: &str| Sandbox::of(against_a_503(1) + expect).run(&["run", "s.yaml"]);
    run("expect: { outcome: gives_up, error_contains: gave up }").exits(0).says("GAVE_UP");
    run("expect: { outcome: gives_up, error_contains: other }").exits(1).says("ERROR_MISMATCH");
    run("expect: { fails_with: WORKLOAD_EXIT_CODE_MISMATCH }").exits(0).says("Result: FAILED");
    Sandbox::of(shell("exit 7") + "success: { exit_code: 7 }").run(&["run", "s.yaml"]).exits(0);
    Sandbox::of(shell("kill -s SEGV $$"))
        .run(&["run", "s.yaml"])
        .exits(1)
        .says("WORKLOAD_PANICKED");
}

#[test]
fn a_baseline_is_compared_by_stdout_and_leaves_no_folder_of_its_own() {
    let expect = "expect: { matches_baseline: true }";
    let sandbox = Sandbox::of(against_a_503(2) + expect);
    sandbox.run(&["run", "s.yaml"]).exits(1).says("OUTPUT_CHANGED");
    assert_eq!(sandbox.artifact("stdout.log"), "got 503\ngot 200\n");
    assert_eq!(sandbox.event_types().iter().filter(|kind| *kind == "RUN_STARTED").count(), 1);

    let fault = "fault: { type: http_error, status_code: 503 }\n";
    let steady = shell("bash agent.sh 2 | tail -n 1") + fault + expect;
    Sandbox::of(steady).run(&["run", "s.yaml"]).exits(0);

    let broken = Sandbox::of(shell("echo no; exit 1") + fault + expect);
    broken.run(&["run", "s.yaml"]).exits(3).says("BASELINE_FAILED");
    assert_eq!(broken.artifact("stdout.log"), "no\n");
    assert!(broken.event_types().ends_with(&["RUN_ERROR".into(), "RUN_COMPLETED".into()]));
}

#[test]
fn a_dry_run_injects_nothing() {
    let sandbox = Sandbox::of(against_a_503(1));
    sandbox.run(&["run", "s.yaml", "--dry-run"]).exits(0).says("op-1 would inject http_error");
    assert_eq!(sandbox.report()["faults_injected"], 0);
}

#[test]
fn json_is_all_that_stdout_gets() {
    let sandbox = Sandbox::of(against_a_503(2));
    let ran = sandbox.run(&["run", "s.yaml", "--json", "--output-dir", "my runs"]).exits(0);
    let line = ran.complains("stdout  | got 200").json();
    assert_eq!([&line["test"], &line["status"], &line["result"]], ["s", "ok", "RECOVERED"]);
    assert_eq!(line["run_dir"], format!("my runs/{}", line["run_id"].as_str().unwrap()));
}

#[test]
fn the_workload_runs_beside_its_file_and_knows_its_run() {
    let sandbox = Sandbox::new().with("my scenarios/é.yml", shell("echo $AGENTCHAOS_RUN_ID > id"));
    sandbox.run(&["run", "my scenarios/é.yml"]).exits(0);
    assert_eq!(sandbox.report()["run_id"], sandbox.read("my scenarios/id").trim());
}

#[test]
fn output_and_events_come_while_the_workload_runs() {
    let sandbox = Sandbox::of(shell("bash agent.sh 1; until [ -e go ]; do sleep 0.02; done"));
    let mut child = sandbox.spawn(&["run", "s.yaml"]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("| got 200")));
    assert!(sandbox.artifact("events.jsonl").contains("OPERATION_OBSERVED"));
    assert_eq!(sandbox.artifact("stdout.log"), "got 200\n");
    assert!(!sandbox.run_folders()[0].join("report.json").exists());
    let _sandbox = sandbox.with("go", "");
    finish(child).exits(0);
}

#[test]
fn a_missing_program_exits_3_with_a_report() {
    let sandbox = Sandbox::of("workload: { command: [no-such-program] }");
    sandbox.run(&["run", "s.yaml"]).exits(3).says("`no-such-program`: there is no such program");
    assert_eq!(sandbox.report()["reason_code"], "WORKLOAD_SPAWN_FAILED");
}

#[test]
fn an_unwritable_output_folder_exits_3_and_runs_nothing() {
    let sandbox = Sandbox::of(shell("echo yes > ran"));
    sandbox
        .run(&["run", "s.yaml", "--output-dir", "s.yaml/x"])
        .exits(3)
        .complains("cannot write s.yaml/x/");
    assert_eq!(sandbox.read("ran"), "");
    sandbox
        .run(&["run", "s.yaml", "--junit", "s.yaml/x"])
        .exits(3)
        .complains("cannot write s.yaml/x");
}

#[test]
fn a_report_that_cannot_be_saved_is_no_pass() {
    let ran = Sandbox::of(shell("rm -r .chaos-test")).run(&["run", "s.yaml"]);
    ran.exits(3).says("Result: PASSED").complains("report.json: No such file");
}

#[test]
fn a_closed_stdout_loses_no_report() {
    for (attempts, status, result) in [(2, 3, "RECOVERED"), (1, 1, "FAILED")] {
        let sandbox = Sandbox::of(against_a_503(attempts));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = sandbox.command(&["run", "s.yaml"]).stdout(writer).output().unwrap();
        let ran = crate::support::Ran::from(ran).exits(status);
        assert_eq!(ran.stderr.matches("cannot write to standard output").count(), 1);
        assert_eq!(sandbox.report()["result"], result);
    }
}

#[test]
fn an_invalid_file_exits_2_and_leaves_no_run() {
    let sandbox = Sandbox::of(shell("true") + "timeout: 30");
    for command in ["run", "validate"] {
        sandbox.run(&[command, "s.yaml"]).exits(2).complains("s.yaml:2:");
        sandbox.run(&[command, "absent.yaml"]).exits(2).complains("absent.yaml");
    }
    assert!(sandbox.run_folders().is_empty());
}

#[test]
fn a_rust_workload_names_the_cargo_command_that_runs_it() {
    let sandbox = (Sandbox::new().with("Cargo.toml", ""))
        .with("tests/other.rs", "fn main() {}")
        .with("tests/chaos.rs", "fn main() { Suite::new(\"tests/files\").run() }")
        .with("tests/files/shop/a b.yaml", "workload: lookup");
    let command = "cargo test --test chaos -- --exact 'shop::a b'";
    sandbox.run(&["run", "tests/files/shop/a b.yaml"]).exits(2).complains(command);
    sandbox.run(&["run", "tests/files"]).exits(2).says(command).complains("nothing ran");
    sandbox.run(&["validate", "tests/files"]).exits(0);
    let mixed = sandbox.with("tests/files/c.yaml", shell("true"));
    mixed.run(&["run", "tests/files"]).exits(0).says("1 ok, 1 skipped");
    let mistaken = mixed.with("tests/files/d.yaml", "workload: python agent.py");
    for command in ["run", "validate"] {
        mistaken.run(&[command, "tests/files"]).exits(2).complains("command: [");
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let sandbox = Sandbox::of(against_a_503(1));
    let coloured = |variables: &[&str]| {
        let mut command = sandbox.command(&["run", "s.yaml"]);
        command
            .envs(variables.iter().map(|name| (name, "1")))
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(!coloured(&[]));
    assert!(coloured(&["CLICOLOR_FORCE"]));
    assert!(!coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_reader_that_stalls_does_not_hold_up_the_workload() {
    let sandbox = Sandbox::of(shell("seq 100000; echo done > ended"));
    let unread = sandbox.spawn(&["run", "s.yaml"]);
    crate::support::eventually(|| sandbox.path("ended").exists().then_some(()));
    crate::support::finish(unread).exits(0).says("lines came too fast to show");
    assert_eq!(sandbox.artifact("stdout.log").lines().count(), 100_000);
}

#[test]
fn an_exploration_notes_a_crash_and_fails_on_it_only_under_no_crash() {
    let scenario = shell("bash agent.sh 1 || exit 13")
        + "explore: { faults: [{ type: http_error, status_code: 503 }] }\n";
    let explore = |keys| Sandbox::of(scenario.clone() + keys).run(&["explore", "s.yaml"]);
    explore("").exits(0).says("1 run that gave up looks like a crash; add no_crash");
    explore("expect: { no_crash: true }").exits(1).says("WORKLOAD_CRASHED");
}

#[test]
fn a_pass_that_another_callers_request_may_have_earned_says_so() {
    let scenario = shell("for caller in a b c; do bash agent.sh 1; done")
        + "fault: { type: http_error, status_code: 503 }";
    let ran = Sandbox::of(scenario).run(&["run", "s.yaml"]).exits(0);
    assert!(
        (ran.stdout + &ran.stderr).contains("matches_baseline or a same_call header settles it")
    );
}
