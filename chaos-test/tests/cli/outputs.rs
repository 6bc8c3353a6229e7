//! No output flag loses a file.

use crate::support::{Sandbox, against_a_503, shell};

#[test]
fn an_output_flag_overwrites_no_scenario_and_no_input() {
    let routed = "dependency: { type: mock, routes: [{ request: /*, file: page.html }] }\n\
                  workload: { command: [bash, agent.sh, 1] }";
    let sandbox = Sandbox::of(routed)
        .with("page.html", "<!doctype html>")
        .with("other.YML", "not: [valid")
        .with("other.json", r#"{"workload": "lookup"}"#);
    std::os::unix::fs::symlink("s.yaml", sandbox.path("link.xml")).unwrap();
    let files = ["s.yaml", "other.YML", "other.json", "page.html", "agent.sh"];
    let before = files.map(|file| sandbox.read(file));
    let flags =
        [("run", "--junit"), ("run", "--html"), ("explore", "--html"), ("run", "--output-dir")];
    for (command, flag) in flags {
        for file in files.into_iter().chain(["link.xml", "absent/../s.yaml"]) {
            let refusal = format!("`{flag}` would overwrite {file}");
            sandbox.run(&[command, flag, file, "s.yaml"]).exits(2).complains(&refusal);
        }
    }
    sandbox.run(&["run", ".", "--junit", "x", "--html", "./x"]).exits(2).complains("both name");
    assert_eq!(files.map(|file| sandbox.read(file)), before);
    assert!(sandbox.run_folders().is_empty());
}

#[test]
fn inspect_overwrites_no_file_of_a_run() {
    let sandbox = Sandbox::of(against_a_503(2));
    sandbox.run(&["run", "s.yaml"]).exits(0);
    let report = sandbox.artifact("report.json");
    let sandbox = sandbox.with("older.json", report);
    let folder = sandbox.run_folders()[0].display().to_string();
    let beside = ["scenario.yaml", "events.jsonl"].map(|name| format!("{folder}/{name}"));
    for file in [&beside[0], &beside[1], "older.json"] {
        sandbox.run(&["inspect", "--html", file, &folder]).exits(2).complains("would overwrite");
    }
}

#[test]
fn an_earlier_output_is_replaced() {
    let sandbox = Sandbox::of(shell("true"));
    for _ in 0..2 {
        sandbox.run(&["run", "s.yaml", "--junit", "out.yaml", "--html", "out.html"]).exits(0);
    }
    sandbox.run(&["run", "s.yaml", "--junit", "/dev/null", "--html", "/dev/null"]).exits(0);
    assert!(sandbox.read("out.yaml").starts_with("<?xml"));
}

#[test]
fn nor_one_that_only_looks_like_an_output_or_that_a_shell_runs() {
    let scenario = "workload: { command: [sh, -c, 'sh agent.sh', order.xml] }";
    let sandbox = Sandbox::of(scenario).with("order.xml", "<?xml version=\"1.0\"?><order/>");
    for file in ["order.xml", "agent.sh"] {
        sandbox.run(&["run", "s.yaml", "--junit", file]).exits(2).complains("would overwrite");
    }
}

#[test]
fn a_file_with_content_is_replaced_only_if_it_is_named_like_an_output() {
    for (file, status) in [(".env", 2), ("notes.md", 2), ("Makefile", 2), ("stale.XML", 0)] {
        let sandbox = Sandbox::of(shell("true")).with(file, "mine");
        sandbox.run(&["run", "s.yaml", "--junit", file]).exits(status);
        assert_eq!(sandbox.read(file) == "mine", status == 2, "{file}");
    }
}

#[test]
fn the_body_of_one_of_a_routes_responses_is_an_input() {
    let routes =
        "dependency: { type: mock, routes: [{ request: /*, responses: [{ file: a.html }] }] }";
    let sandbox = Sandbox::of(shell("true") + routes).with("a.html", "<!doctype html>");
    sandbox.run(&["run", "s.yaml", "--html", "a.html"]).exits(2).complains("an input");
    assert_eq!(sandbox.read("a.html"), "<!doctype html>");
}
