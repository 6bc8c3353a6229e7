//! `chaos-test explore`.

use std::fs;

use serde_json::Value;

use crate::fixture::{Folder, PROGRAM, assert_says, printed};

fn scenario(faults: &str) -> Folder {
    let folder = Folder::new();
    let env = "{ FIXTURE_ROLE: client, TOKEN: hush-hush }";
    let workload = format!("workload: {{ command: [{PROGRAM:?}], env: {env} }}");
    folder.write("careless.yaml", &format!("{workload}\nexplore: {{ faults: [{faults}] }}\n"));
    folder
}

const ERROR_AND_RESET: &str = "{ type: http_error, status_code: 503 }, { type: http_reset }";

#[test]
fn it_saves_a_scenario_that_fails_alike_and_a_report_that_inspect_reads() {
    let folder = scenario(ERROR_AND_RESET);
    let (status, text) =
        printed(&mut folder.cli("explore careless.yaml --output-dir out --html a.html"));
    assert_eq!(status, 1, "{text}");
    assert_says(&text, "2 runs at depth 1: 1 gave up, 1 failed");
    assert_says(
        &text,
        "  fault:\n    type: http_error\n    status_code: 503\n    target: GET /customer/7\n",
    );
    assert_says(&text, "rerun     chaos-test explore careless.yaml");

    let saved = folder.only_run();
    let replay = saved.join("failures/1-recovery_not_observed.yaml");
    let (status, again) = printed(folder.cli("run").arg(replay));
    assert_eq!(status, 1, "{again}");
    assert_says(again, "RECOVERY_NOT_OBSERVED");

    let (status, summary) = printed(folder.cli("inspect").arg(&saved));
    assert_eq!(status, 0, "{summary}");
    let [report, page] = [saved.join("report.json"), folder.join("a.html")]
        .map(|path| fs::read_to_string(path).unwrap());
    assert_says(&page, "<table class=\"grid\">");
    assert!(![&text, &report, &page].iter().any(|text| text.contains("hush")));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!((&report["schema_version"], &report["result"]), (&4.into(), &"FAILED".into()));
    assert_eq!(report["exploration"]["grid"]["rows"][1]["marks"][0], "gave_up");
}

#[test]
fn a_clean_exploration_exits_0_and_its_flags_win_over_the_file() {
    let folder = scenario("{ type: http_reset }, { type: http_disconnect }");
    let flags = "--depth 2 --max-runs 1 --shard 1/1 --jobs 2 --output-dir out";
    let (status, text) = printed(&mut folder.cli(&format!("explore careless.yaml {flags}")));
    assert_eq!(status, 0, "{text}");
    assert_says(&text, "1 run at depth 2 in shard 1 of 1: 1 gave up; 1 plan was left out");
    assert_says(&text, "explore careless.yaml --depth 2 --max-runs 1 --shard 1/1");
    assert_eq!(printed(folder.cli("inspect").arg(folder.only_run())).0, 0);
}

#[test]
fn a_pass_that_left_plans_out_says_so_once_in_a_suite_and_in_a_list() {
    let folder = Folder::new();
    fs::create_dir(folder.join("all")).unwrap();
    let workload =
        format!("workload: {{ command: [{PROGRAM:?}], env: {{ FIXTURE_ROLE: client }} }}");
    for (name, runs) in [("sample", 1), ("whole", 2)] {
        let faults = "[{ type: http_reset }, { type: http_disconnect }]";
        let text = format!("{workload}\nexplore: {{ max_runs: {runs}, faults: {faults} }}\n");
        folder.write(&format!("all/{name}.yaml"), &text);
    }
    for command in [
        &mut folder.suite("all"),
        folder.suite("all").arg("--no-capture"),
        folder.suite("all").arg("--show-output"),
        &mut folder.cli("run all --output-dir out"),
    ] {
        let (status, text) = printed(command);
        assert_eq!(status, 0, "{text}");
        let notes: Vec<_> = text.lines().filter(|line| line.contains("left out")).collect();
        let [note] = notes[..] else { panic!("{text}") };
        assert_says(note, "sample");
        assert_says(note, "1 plan was left out by max_runs");
    }
}

#[test]
fn bad_input_exits_2() {
    let folder = scenario(ERROR_AND_RESET);
    folder.write("rust.yaml", "workload: lookup\n");
    folder.write("idle.yaml", "workload: { command: [cargo, --version] }\n");
    for (arguments, problem) in [
        ("careless.yaml --shard 9/8", "such as 2/8"),
        ("careless.yaml --depth 3", "1..=2"),
        ("missing.yaml", "missing.yaml"),
        (".", "is a folder"),
        ("rust.yaml", "cargo test"),
        ("idle.yaml", "makes no calls"),
    ] {
        let (status, text) = printed(&mut folder.cli(&format!("explore {arguments}")));
        assert_eq!(status, 2, "{text}");
        assert_says(text, problem);
    }
}

#[cfg(unix)]
#[track_caller]
fn assert_the_first_failure_is_kept(folder: &Folder) {
    let saved = folder.only_run();
    assert!(saved.join("failures/1-recovery_not_observed.yaml").is_file());
    assert_eq!(printed(folder.cli("inspect").arg(saved)).0, 0);
}

#[cfg(unix)]
#[test]
fn an_interrupt_keeps_the_failures_found_so_far() {
    use std::process::{Command, Stdio};

    // The client gets stuck on a 418.
    let folder =
        scenario("{ type: http_error, status_code: 503 }, { type: http_error, status_code: 418 }");
    let mut explore = folder.cli("explore careless.yaml --output-dir out");
    let mut child = explore.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !folder.join("stuck").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(chaos_test::millis(5));
    }
    printed(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    let (status, text) = crate::fixture::words_of(child.wait_with_output().unwrap());
    assert_eq!(status, 130, "{text}");
    assert_says(&text, "[INTERRUPTED]");
    assert_says(&text, "found by 1 plan; not shrunk or run again");
    assert_the_first_failure_is_kept(&folder);
}

#[cfg(unix)]
#[test]
fn a_set_up_failure_part_way_exits_3_and_keeps_the_failures_found_so_far() {
    // The client gives up on the reset, and the run after that has no program.
    let command = format!(r#"[./sh, -c, '"$0" || {{ rm sh; exit 1; }}', {PROGRAM:?}]"#);
    let workload = format!("workload: {{ command: {command}, env: {{ FIXTURE_ROLE: client }} }}");
    let explore =
        format!("explore: {{ faults: [{ERROR_AND_RESET}, {{ type: http_disconnect }}] }}");
    for subcommand in ["explore", "run"] {
        let folder = Folder::new();
        folder.write("vanishing.yaml", &format!("{workload}\n{explore}\n"));
        std::os::unix::fs::symlink("/bin/sh", folder.join("sh")).unwrap();
        let arguments = format!("{subcommand} vanishing.yaml --output-dir out");
        let (status, text) = printed(&mut folder.cli(&arguments));
        assert_eq!(status, 3, "{text}");
        assert_says(&text, "cannot run `./sh`");
        assert_says(&text, "the exploration ended early");
        assert_the_first_failure_is_kept(&folder);
    }
}
