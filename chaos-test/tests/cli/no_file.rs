//! `run` and `explore` with a command in place of a file, and `init`.

use crate::support::{Ran, Sandbox, against_a_503};

/// It hides every failure.
const SWALLOWS: &str = "bash agent.sh 1 2>/dev/null >&2; echo done";

fn run(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.run(&Vec::from_iter(arguments.split(' ')))
}

/// What follows a label such as `rerun` in a message.
#[track_caller]
fn labelled<'a>(ran: &'a Ran, label: &str) -> &'a str {
    ran.stdout.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim()
}

#[test]
fn a_command_gets_the_default_mock_and_the_fault() {
    let sandbox = Sandbox::new();
    run(&sandbox, "run --fault http_error -- bash agent.sh 2").exits(0).says("got 503");
    let report = sandbox.report();
    assert_eq!([&report["scenario_name"], &report["result"]], ["agent", "RECOVERED"]);
    run(&sandbox, "run --fault http_error -- bash agent.sh 1").exits(1);
    run(&sandbox, "run --fault http_error --dry-run -- bash agent.sh 1").exits(0);
    run(&sandbox, "run -- bash agent.sh 1").exits(0).says("got 200");
}

#[test]
fn every_fault_needs_only_its_type() {
    let sandbox = Sandbox::new();
    let listing = sandbox.run(&["faults"]).stdout;
    let names = listing.lines().take_while(|line| !line.is_empty());
    // No flag gives a dependency on stdio.
    for name in names.filter_map(|line| line.split(' ').next()).filter(|it| !it.contains("stdio")) {
        run(&sandbox, &format!("run --fault {name} --save all/{name}.yaml -- true")).exits(1);
    }
    run(&sandbox, "validate all").exits(0).says("all/cascade.yaml").says("all/grpc_status.yaml");
}

#[test]
fn giving_up_is_right_after_a_permanent_fault() {
    let sandbox = Sandbox::new();
    run(&sandbox, "run --fault http_auth_expired -- bash agent.sh 1").exits(0);
    let again = run(&sandbox, "run --fault http_auth_expired -- bash agent.sh 2");
    again.exits(1).says("RETRIED_PERMANENT_ERROR");
}

#[test]
fn a_wrong_command_line_says_what_is_right() {
    let sandbox = Sandbox::of(against_a_503(2));
    for (arguments, advice) in [
        ("run --fault http_eror -- true", "did you mean `http_error`?"),
        ("run --fault 503 -- true", "`chaos-test faults` lists them"),
        ("run --model opnai -- true", "'openai'"),
        ("run --model openai python agent.py", "give the command after `--`"),
        ("run --fault http_reset s.yaml", "`--fault` is for a command"),
        ("explore --save new.yaml s.yaml", "`--save` is for a command"),
        ("run s.yaml -- true", "not both"),
        ("explore s.yaml -- true", "not both"),
        ("explore --fault http_reset -- true", "unexpected argument '--fault'"),
        ("run --", "-- <COMMAND>..."),
        ("run --model gemini -- echo ${CHAOS_TEST_URL_OPENAI}", "${CHAOS_TEST_URL_GEMINI}"),
    ] {
        run(&sandbox, arguments).exits(2).complains(advice);
    }
    assert!(sandbox.run_folders().is_empty());
    run(&sandbox, "run -- echo $CHAOS_TEST_URL").complains("did you mean `${CHAOS_TEST_URL}`?");
}

#[test]
fn scenarios_may_still_follow_two_dashes() {
    let sandbox = Sandbox::of(against_a_503(2)).with("-t.yaml", against_a_503(2));
    run(&sandbox, "run -- -t.yaml").exits(0).says("got 503");
    run(&sandbox, "run s.yaml -- -t.yaml").exits(0).says("2 scenarios");
    run(&sandbox, "run -- .").exits(0).says("2 scenarios");
}

#[test]
fn a_command_that_calls_nothing_is_told_how_to() {
    let sandbox = Sandbox::new();
    for (arguments, status) in [
        ("run -- true", 0),
        ("run --fault http_reset -- true", 1),
        ("explore -- true", 2),
        ("explore -- false", 3),
    ] {
        let ran = run(&sandbox, arguments).exits(status);
        ran.complains("never called the mock at $CHAOS_TEST_URL").complains("--model NAME");
    }
    run(&sandbox, "explore --model anthropic -- true").exits(2).complains("$ANTHROPIC_BASE_URL");
    run(&sandbox, "explore -- false").complains("shows the command's own output");
    for arguments in ["run -- bash agent.sh 1", "run -- no-such-program"] {
        assert!(!run(&sandbox, arguments).stderr.contains("never called"));
    }
}

#[test]
fn a_model_replaces_the_real_key_and_url_and_empties_the_other_keys() {
    let sandbox = Sandbox::new();
    let script = r#"echo "[$OPENAI_API_KEY] [$ANTHROPIC_API_KEY] [$GOOGLE_API_KEY]"
                    test "$OPENAI_BASE_URL" = "$CHAOS_TEST_URL/v1" && bash agent.sh 1 /v1/responses"#;
    let mut command = sandbox
        .command(&["run", "--model", "openai", "--model", "openai", "--", "sh", "-c", script]);
    for name in ["OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"] {
        command.env(name, "real");
    }
    let ran = Ran::from(command.env("BODY", r#"{"model":"m","input":"Hi"}"#).output().unwrap());
    ran.exits(0).says("[chaos-test-dummy-key] [] []").says("got 200");
}

#[test]
fn an_exploration_is_thorough_and_its_failures_run_again() {
    let sandbox = Sandbox::new().with("hides.sh", SWALLOWS);
    let found = run(&sandbox, "explore --max-runs 4 --seed 3 --save a/b.yaml -- sh hides.sh");
    let found = found.exits(1).says("FAILED hides: exploration found").complains("add --jobs");
    assert!(sandbox.read("a/b.yaml").contains("explore: { set: thorough, max_runs: 4 }\nseed: 3"));
    run(&sandbox, &format!("run {}", labelled(&found, "saved"))).exits(1).says("Faults injected");
    let grid = |ran: &Ran| Vec::from_iter(ran.stdout.split("\n\n").skip(1).take(3)).concat();
    let rerun = labelled(&found, "rerun").strip_prefix("chaos-test ").unwrap();
    for arguments in [rerun, "explore a/b.yaml"] {
        assert_eq!(grid(&run(&sandbox, arguments).exits(1)), grid(&found));
    }
}

#[test]
fn the_rerun_line_works_and_shows_no_argument() {
    let sandbox = Sandbox::new();
    let flags = "--fault http_error --output-dir out/runs --junit j.xml --html p.html";
    let ran = run(&sandbox, &format!("run {flags} -- bash agent.sh 1 /a --key=SECRET")).exits(1);
    let shown = [&ran.stdout, &ran.stderr, &sandbox.read("j.xml"), &sandbox.read("p.html")];
    assert!(shown.iter().all(|text| !text.contains("SECRET")));
    let rerun = labelled(&ran, "rerun").strip_prefix("chaos-test ").unwrap();
    run(&sandbox, rerun).exits(1).says("got 503");
}

#[test]
fn a_saved_scenario_runs_the_same_from_anywhere() {
    let sandbox = Sandbox::new();
    let words = ["null", "010", "", "a: b", "it's \"x\"\n#", "~", "é\u{1b}"];
    let script = r#"printf '<%s>' "$@" >> seen; bash agent.sh 2"#;
    let start =
        ["run", "--fault", "http_error", "--save", "new/er/s.yaml", "--", "sh", "-c", script];
    sandbox.run(&[&start[..], &["sh"], &words].concat()).exits(0);
    let mut again = sandbox.command(&["run", "s.yaml"]);
    Ran::from(again.current_dir(sandbox.path("new/er")).output().unwrap()).exits(0).says("got 503");
    assert_eq!(sandbox.read("seen"), format!("<{}>", words.join("><")).repeat(2));
}

#[test]
fn saving_destroys_nothing() {
    let sandbox = Sandbox::of(against_a_503(2)).with("notes.txt", "mine").with("folder/a", "");
    std::os::unix::fs::symlink("notes.txt", sandbox.path("link.yaml")).unwrap();
    let files = ["s.yaml", "notes.txt", "agent.sh", "link.yaml", "folder"];
    let before = files.map(|file| sandbox.read(file));
    for (file, command) in files.into_iter().flat_map(|file| [(file, "run"), (file, "explore")]) {
        let refusal = format!("`--save` would overwrite {file}");
        run(&sandbox, &format!("{command} --save {file} -- true")).exits(2).complains(&refusal);
    }
    run(&sandbox, "run --save x --html ./x -- true").exits(2).complains("both name");
    run(&sandbox, "run --junit notes.txt -- cat notes.txt").exits(2).complains("an input");
    assert_eq!(files.map(|file| sandbox.read(file)), before);
    assert!(sandbox.run_folders().is_empty());
    // The same command line can be given again.
    for _ in 0..2 {
        run(&sandbox, "run --save new.yaml -- true").exits(0);
    }
}

#[test]
fn init_writes_a_valid_scenario_and_the_schema_and_overwrites_neither() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0).says("wrote scenario.yaml");
    assert_eq!(sandbox.read("scenario.schema.json"), sandbox.run(&["schema"]).stdout);
    assert_eq!(run(&sandbox, "validate .").exits(0).stderr, "");

    let sandbox = Sandbox::new().with("scenario.yaml", "mine");
    sandbox.run(&["init"]).exits(0).says("kept  scenario.yaml").says("wrote scenario.schema.json");
    let sandbox = sandbox.with("scenario.schema.json", "older");
    sandbox.run(&["init"]).exits(0).says("kept  scenario.schema.json");
    assert_eq!(sandbox.read("scenario.yaml") + &sandbox.read("scenario.schema.json"), "mineolder");
}
