//! Several scenarios at once.

use quick_xml::events::Event;

use crate::support::{Sandbox, against_a_503, json_lines, shell};

fn mixed() -> Sandbox {
    (Sandbox::new()
        .with("good.yaml", against_a_503(2) + "matrix: { fault.status_code: [500, 503] }"))
    .with("naive.yml", against_a_503(1))
    .with("later/skip.yaml", shell("exit 1") + "ignore: not today")
}

#[test]
fn a_folder_gets_a_row_for_each_test_and_totals() {
    let sandbox = mixed();
    // The second time, the folder holds the first runs' copies of the scenarios.
    for _ in 0..2 {
        let ran = (sandbox.run(&["run", ".", "naive.yml"]).exits(1))
            .says("ok       good::500  RECOVERED [RECOVERY_OBSERVED]")
            .says("skipped  later::skip  not today\n")
            .says("\nFAILED naive: ")
            .says("\n4 scenarios in ")
            .says(": 2 ok, 1 skipped, 1 failed\n");
        assert_eq!(ran.stderr, "");
    }
    assert_eq!(sandbox.run_folders().len(), 6);
    sandbox.run(&["run", "later", "--include-ignored"]).exits(1);
}

#[test]
fn a_bad_file_fails_alone_and_the_gravest_status_wins() {
    let sandbox = mixed().with("bad.yaml", "workloud: x");
    let lines =
        json_lines(&sandbox.run(&["run", ".", "--json"]).exits(2).complains("workloud").stdout);
    let statuses: Vec<_> = lines.iter().map(|line| line["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["invalid", "ok", "ok", "skipped", "failed"]);
    sandbox.with("gone.yaml", "workload: { command: [absent] }").run(&["run", "."]).exits(3);
}

#[test]
fn the_folders_of_earlier_runs_are_not_run() {
    let sandbox = Sandbox::of(shell("true"));
    for _ in 0..2 {
        sandbox.run(&["run", ".", "--output-dir", "out"]).exits(0).says("\n1 scenario in ");
    }
    sandbox.run(&["run", "out"]).exits(2).complains("earlier runs");
}

#[test]
fn an_empty_folder_is_an_error() {
    for command in ["run", "validate"] {
        Sandbox::new().run(&[command, "."]).exits(2).complains("holds no");
    }
}

#[test]
fn validate_reports_every_file_and_runs_nothing() {
    let sandbox = mixed().with("a.yaml", "nonsense: 1").with("z.yaml", shell("echo yes > ran"));
    let ran = sandbox.run(&["validate", "."]).exits(2).complains("a.yaml:1:1");
    ran.says("valid ./good.yaml (2 cells)\n").says("valid ./z.yaml\n");
    assert_eq!(sandbox.read("ran"), "");
}

#[test]
fn jobs_run_at_the_same_time() {
    let meets =
        |own, other| shell(&format!("touch {own}; until [ -e {other} ]; do sleep 0.02; done"));
    let sandbox = Sandbox::new().with("a.yaml", meets("a", "b")).with("b.yaml", meets("b", "a"));
    sandbox.run(&["run", ".", "--jobs", "2"]).exits(0);
    sandbox.run(&["run", ".", "--jobs", "0"]).exits(2);
}

/// Each element as `name` or `name(its name attribute)`, and all the text.
fn parse_xml(xml: &str) -> (Vec<String>, String) {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut elements, mut text) = (Vec::new(), String::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let name = tag.try_get_attribute("name").unwrap();
                let name = name.map(|name| format!("({})", name.unescape_value().unwrap()));
                elements.push(format!(
                    "{}{}",
                    str::from_utf8(tag.name().0).unwrap(),
                    name.unwrap_or_default()
                ));
            }
            Event::Text(piece) => text += &piece.decode().unwrap(),
            Event::Eof => return (elements, text),
            _ => {}
        }
    }
}

#[test]
fn junit_has_a_case_for_each_test_and_keeps_text_as_text() {
    let hostile = against_a_503(1) + r#"name: "]]><x a='\e[2J\0\uffff'/>&""#;
    let sandbox = mixed().with("<b>&\".yaml", hostile).with("z.yaml", "workloud: x");
    sandbox.run(&["run", ".", "--junit", "out/junit.xml"]).exits(2);
    let xml = sandbox.read("out/junit.xml");
    assert!(!xml.contains(['\u{1b}', '\0', '\u{ffff}']));
    let (mut elements, text) = parse_xml(&xml);
    elements.retain(|element| element != "system-out");
    assert_eq!(
        elements[2..].join(" "),
        "testcase(<b>&\") failure testcase(good::500) testcase(good::503) testcase(later::skip) \
         skipped testcase(naive) failure testcase(z) error"
    );
    assert!(xml.contains("tests=\"6\"") && xml.contains("failures=\"2\" errors=\"1\""), "{xml}");
    assert!(text.contains("POST /customer/7"));
}

#[test]
fn html_has_every_test_and_inspect_makes_it_of_a_saved_run() {
    let sandbox = mixed().with("z.yaml", "workloud: x");
    sandbox.run(&["run", ".", "--html", "all.html", "--junit", "z.yaml/no"]).exits(3);
    let page = sandbox.read("all.html");
    for words in ["good::503", "WORKLOAD_EXIT_CODE_MISMATCH", "not today", "workloud"] {
        assert!(page.contains(words), "no {words} in {page}");
    }
    let report = sandbox.run_folders()[0].join("report.json");
    let report = report.to_str().unwrap();
    sandbox.run(&["inspect", report, "--html", report]).exits(2).complains("the report itself");
    sandbox.run(&["inspect", report, "--html", "one.html"]).exits(0);
    assert!(sandbox.read("one.html").contains("POST /customer/7"));
}

#[test]
fn a_scenario_with_explore_is_explored() {
    let explore = "explore: { faults: [{ type: http_error, status_code: 503 }] }";
    let careful = Sandbox::of(shell("bash agent.sh 2 > /dev/null") + explore);
    careful.run(&["run", "s.yaml"]).exits(0).says("\nExploration: ");
    assert_eq!(careful.report()["expectation_met"], true);

    let careless = Sandbox::of(shell("bash agent.sh 1 > /dev/null; true") + explore);
    careless.run(&["run", "."]).exits(1).says("RECOVERY_NOT_OBSERVED");
    assert!(careless.report()["exploration"].is_object());
    let failures = careless.run_folders()[0].join("failures");
    careless.run(&["run", failures.to_str().unwrap()]).exits(1).says("RECOVERY_NOT_OBSERVED");
}

#[test]
fn a_folder_of_ones_own_is_not_taken_for_an_earlier_run() {
    let sandbox = Sandbox::of(shell("true"))
        .with("own/scenario.yaml", shell("false"))
        .with("own/events.jsonl", "{}");
    sandbox.run(&["run", "."]).exits(1);
}

#[test]
fn a_slip_that_would_leave_the_workload_unwatched_is_refused() {
    let two = "dependencies: { my-db: { type: mock }, my_db: { type: mock } }\n";
    let tools = "dependencies: { tools: { type: mock } }\n";
    for (scenario, words) in [
        (shell("true") + two, "two names give the one variable CHAOS_TEST_URL_MY_DB"),
        (shell("echo ${CHAOS_TEST_URL_TOOL}") + tools, "there are ${CHAOS_TEST_URL_TOOLS}"),
        ("workload: agent.py".to_owned(), "a command is written"),
        ("workload: python agent.py --key hunter2".to_owned(), "a command is written"),
    ] {
        let sandbox = Sandbox::of(shell("true")).with("slip.yaml", scenario);
        for command in ["run", "validate"] {
            let ran = sandbox.run(&[command, "."]).exits(2);
            let said = ran.stdout + &ran.stderr;
            assert!(said.contains(words) && !said.contains("hunter2"), "{said}");
        }
    }
}

#[test]
fn a_saved_failure_keeps_the_seed_that_found_it() {
    let sandbox = Sandbox::of(
        shell("bash agent.sh 1; true")
            + "explore: { faults: [{ type: http_error, status_code: 503 }] }",
    );
    sandbox.run(&["explore", "s.yaml", "--seed", "41"]).exits(1);
    assert!(sandbox.artifact("failures/1-recovery_not_observed.yaml").contains("\nseed: 41\n"));
}
