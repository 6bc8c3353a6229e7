//! Which tests a folder holds, and which of them the flags pick.

use crate::project::{LOOKUP, Project, Run};

const MATRIX: &str = "\
workload: lookup
fault: { type: http_error }
matrix: { fault.status_code: [500, 503], fault.schedule: { once: 1, twice: [1, 2] } }
";

fn project() -> Project {
    Project::with(&[
        ("plain.yaml", LOOKUP),
        ("api/größe.yml", LOOKUP),
        ("api/errors.yaml", MATRIX),
        ("slow.yaml", "workload: lookup\nignore: it takes long"),
        ("notes.md", "not a scenario"),
    ])
}

const ALL: [&str; 7] = [
    "api::errors::500::once",
    "api::errors::500::twice",
    "api::errors::503::once",
    "api::errors::503::twice",
    "api::größe",
    "plain",
    "slow",
];

#[test]
fn each_file_and_cell_is_a_test() {
    let project = project();
    assert_eq!(project.test("--list").listed(), ALL);
    project.test("").counts(6, 0).shows("1 ignored");
}

#[test]
fn filters_and_skips_work_as_in_libtest() {
    let project = project();
    for (flags, names) in [
        ("503 plain", &[ALL[2], ALL[3], "plain"][..]),
        ("api --skip twice --skip=500", &[ALL[2], "api::größe"]),
        ("--exact api", &[]),
        ("--exact plain api::größe plain", &["api::größe", "plain"]),
        ("--exact --skip api --skip plain --skip slow", &ALL[..5]),
        ("-- slow", &["slow"]),
    ] {
        assert_eq!(project.test(&format!("--list {flags}")).listed(), names, "{flags}");
    }
    project.test("plain").counts(1, 0).shows("6 filtered out");
    project.test("--ignored").counts(1, 0).shows("test slow");
    project.test("--include-ignored slow plain").counts(2, 0);
}

#[test]
fn the_flags_that_cargo_hands_to_every_test_binary_are_taken() {
    let project = Project::with(&[("plain.yaml", LOOKUP)]);
    for flags in [
        "--no-capture --nocapture --show-output --test-threads 1 --color never",
        "-Z unstable-options --report-time --ensure-time --shuffle --shuffle-seed 7",
        "--quiet --format terse --exclude-should-panic --test-threads=0",
    ] {
        project.test(flags).counts(1, 0);
    }
    assert_eq!(project.test("--no-such-flag").shows("--no-such-flag").status, Some(2));
}

#[test]
fn nextest_can_list_the_tests_and_run_each_alone() {
    let project = project();
    assert_eq!(project.test("--list --format terse").listed(), ALL);
    assert_eq!(project.test("--list --format terse --ignored").listed(), ["slow"]);
    for name in &ALL[3..6] {
        project.test(&format!("--exact {name} --nocapture")).counts(1, 0);
    }
    project.test("--exact slow --nocapture --ignored").counts(1, 0);
}

#[test]
fn an_exact_name_is_found_whatever_the_case_of_its_extension() {
    let project = project();
    std::fs::write(project.path("LOUD.YAML"), LOOKUP).unwrap();
    project.test("--exact LOUD").counts(1, 0);
}

#[test]
fn shards_are_tests_of_their_own() {
    let text = "workload: lookup\nexplore: { shards: 2, faults: [{ type: http_reset }, { type: http_disconnect }] }";
    let project = Project::with(&[("search.yaml", text)]);
    assert_eq!(project.test("--list").listed(), ["search::shard_1_of_2", "search::shard_2_of_2"]);
    project.test("--exact search::shard_2_of_2").counts(1, 0);
}

#[test]
fn a_relative_folder_starts_at_the_package_root_of_the_run() {
    let (project, elsewhere) = (project(), tempfile::tempdir().unwrap());
    Run::of(project.suite("plain").current_dir(&elsewhere)).counts(1, 0);
    Run::of(project.suite("plain").env_remove("CARGO_MANIFEST_DIR")).counts(1, 0);
}

#[test]
fn an_empty_or_missing_folder_is_an_error() {
    let project = Project::with(&[("notes.md", "")]);
    for flags in ["", "--list", "--exact plain"] {
        assert_eq!(project.test(flags).shows("holds no `.yaml` or `.yml` file").status, Some(101));
        let missing = Run::of(project.suite(flags).env("SUITE_FOLDER", "gone"));
        assert_eq!(missing.shows("--> gone").status, Some(101));
    }
}

#[test]
fn tests_of_one_name_fail() {
    let project = Project::with(&[
        ("a.yaml", LOOKUP),
        ("a.yml", LOOKUP),
        ("b.yaml", "workload: lookup\nmatrix: { seed: [1, 2] }"),
        ("b/1.yaml", LOOKUP),
    ]);
    assert_eq!(project.test("--list").listed(), ["a", "b::1", "b::2"]);
    project.test("").counts(1, 2).shows("two tests are named `a`").shows("a.yml");
    project.test("--exact b::1").counts(0, 1).shows("two tests are named `b::1`");
}

#[test]
fn a_workload_registered_twice_is_an_error() {
    let run = Run::of(project().suite("").env("SUITE_ALSO_REGISTERS", "lookup"));
    assert_eq!(run.shows("`lookup` is registered twice").status, Some(101));
}
