//! A secret in a path is shown nowhere, and a failure at that path still replays.

use std::path::Path;

use crate::dependencies::served_on;
use crate::support::Sandbox;

/// All but the files that the docs list as unfiltered.
fn filtered(folder: &Path) -> String {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text = |path: std::path::PathBuf| match path.extension().and_then(|it| it.to_str()) {
        _ if path.is_dir() => filtered(&path),
        Some("yaml" | "log") => String::new(),
        _ => std::fs::read_to_string(path).unwrap(),
    };
    entries.map(text).collect()
}

#[test]
fn an_exploration_masks_a_path_and_its_failure_replays() {
    let dependency = served_on("${CHAOS_TEST_PORT}").replacen("PORT}", "PORT}/in/hunter2", 1);
    for (path, shown) in [
        ("/bot123:hunter2/send", "/bot***/send"),
        ("/cart;jsessionid=hunter2", "/cart;jsessionid=***"),
        ("/inbox/hunter2", "/inbox/***"),
    ] {
        // It takes a failure of the second call for a success, and says where that went.
        let script =
            format!("bash agent.sh 2 /inbox/a; bash agent.sh 1 '{path}'; echo '{path}' >&2");
        let start = format!(
            "workload: {{ command: [sh, call.sh] }}\ndependency: {dependency}\nredact: [/inbox/*]\n"
        );
        let scenario =
            format!("{start}explore: {{ faults: [{{ type: http_error, status_code: 503 }}] }}");
        let sandbox = Sandbox::of(scenario).with("call.sh", format!("({script}) >/dev/null"));
        let ran = sandbox.run(&["explore", "s.yaml"]).exits(1).says(shown);
        let [folder] = sandbox.run_folders().try_into().unwrap();
        let all = filtered(&folder) + &ran.stdout + &ran.stderr;
        assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);

        let paste = sandbox.report()["exploration"]["failures"][0]["paste"].clone();
        let sandbox = sandbox.with("pasted.yaml", start + paste.as_str().unwrap());
        let saved = folder.join("failures/1-recovery_not_observed.yaml");
        for file in [saved.to_str().unwrap(), "pasted.yaml"] {
            let replayed = sandbox.run(&["run", file, "--json"]).exits(1).json();
            assert_eq!(replayed["reason_code"], "RECOVERY_NOT_OBSERVED");
            assert_eq!(replayed["calls"][1]["attempts"][0]["status_code"], 503);
        }
    }
}

#[test]
fn a_target_matches_the_secret_and_does_not_show_it() {
    for path in ["/bot1:hunter2/send", "/inbox/hunter2"] {
        let sandbox = Sandbox::of(format!(
            "workload: {{ command: [bash, agent.sh, 2, '{path}'] }}\nredact: [/inbox/*]\n\
             fault: {{ type: http_reset, target: '{path}' }}\nexpect: {{ never_calls: '{path}' }}"
        ));
        let flags = ["--junit", ".chaos-test/a.xml", "--html", ".chaos-test/a.html"];
        let ran = sandbox.run(&[&["run", "s.yaml"][..], &flags].concat());
        let all =
            filtered(&sandbox.path(".chaos-test")) + &ran.exits(1).says("FORBIDDEN_CALL").stdout;
        assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);
    }
}

#[test]
fn a_known_entry_does_not_show_what_redact_names() {
    let sandbox = Sandbox::of(
        "workload: { command: [sh, call.sh] }\nredact: [/inbox/*]\nexplore:\n  \
         faults: [{ type: http_error, status_code: 503 }]\n  \
         known: [{ finding: RECOVERY_NOT_OBSERVED, target: /inbox/hunter2, why: old }]",
    )
    .with("call.sh", "bash agent.sh 1 /inbox/hunter2 >/dev/null; true");
    let ran = sandbox.run(&["explore", "s.yaml"]).exits(0).says("at /inbox/***");
    let all = filtered(&sandbox.path(".chaos-test")) + &ran.stdout;
    assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);
}

#[test]
fn nor_does_the_finding_that_it_accepts() {
    let sandbox = Sandbox::of(
        "workload: { command: [sh, call.sh] }\nredact: [/inbox/*]\n\
         expect: { never_calls: /inbox/hunter2 }\nexplore:\n  \
         faults: [{ type: http_error, status_code: 503 }]\n  \
         known: [{ finding: FORBIDDEN_CALL, target: /a, why: old }]",
    )
    .with("call.sh", "(bash agent.sh 1 /a || bash agent.sh 1 /inbox/hunter2) >/dev/null");
    let ran = sandbox.run(&["explore", "s.yaml"]).says("never_calls forbids /inbox/***");
    let all = filtered(&sandbox.path(".chaos-test")) + &ran.stdout;
    assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);
}

#[test]
fn nor_does_a_demand_that_no_run_made() {
    let sandbox = Sandbox::of(
        "workload: { command: [sh, call.sh] }\nredact: [/inbox/*]\nexplore:\n  \
         faults: [{ type: http_error, status_code: 503 }]\n  max_runs: 1\n  \
         must_survive: [{ target: /inbox/hunter2a }, { target: /inbox/hunter2b }]",
    )
    .with("call.sh", "for box in a b; do bash agent.sh 2 /inbox/hunter2$box >/dev/null; done");
    let ran = sandbox.run(&["explore", "s.yaml"]).exits(1).says("must_survive could not be judged");
    let all = filtered(&sandbox.path(".chaos-test")) + &ran.stdout;
    assert_eq!(all.lines().find(|line| line.contains("hunter2")), None);
}
