//! Files as people save them, files that are ambiguous, and files that are too much.

use std::fs;

use super::{assert_refused, cell, error, program, with};
use crate::plan::{Fault, Rule};
use crate::scenario::{Scenario, find, find_named};

const CLEAN: &str =
    "name: größe 🙂\nworkload:\n  command: [run]\n  env:\n    A: |\n      one\n      two\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    for bytes in [
        CLEAN.replace('\n', "\r\n").into_bytes(),
        CLEAN.replace('\n', "\r").into_bytes(),
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        format!("%YAML 1.2\n---\n{CLEAN}...\n").into_bytes(),
        format!("---\n# a header\n---\n{CLEAN}---\n").into_bytes(),
        format!("# é\n\n{}# end", CLEAN.replace("[run]", "[run]  # why")).into_bytes(),
        r#"{"name": "größe 🙂", "workload": {"command": ["run"], "env": {"A": "one\ntwo\n"}}}"#
            .replace(", ", ",\n\t")
            .into(),
    ] {
        let cell = cell(&bytes);
        assert_eq!((cell.name(), program(&cell).env[0].1.as_str()), ("größe 🙂", "one\ntwo\n"));
        assert_eq!(cell.source(), bytes);
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let cell = with(
        "x-error: &error { type: http_error, status_code: 500, schedule: 1 }
x-late: &late { schedule: 9, target: /a }
faults:
  - { status_code: 503, <<: [*error, *late] }
  - *error",
    );
    let first = Rule::new(Fault::http_error(503)).target("/a");
    assert_eq!(cell.rules(), [first, Rule::new(Fault::http_error(500))]);
}

#[test]
fn what_is_ambiguous_is_refused_with_its_cause_and_line() {
    assert_refused("workload: a\nfault:\n\ttype: http_reset\n", "3:1", "indented with a tab");
    assert_refused(
        "workload: a\nfault:\n  type: http_reset\n\tschedule: 1\n",
        "4:1",
        "indented with a tab",
    );
    assert_refused("workload: a\nfaults:\n  \t- type: http_reset\n", "3:3", "indented with a tab");
    assert_refused("workload: a\nparams:\n  a:\n  \tb: 1\n", "4:3", "indented with a tab");
    assert_refused(
        "workload: a\nseed: 1\n'seed': 2\n",
        "3:1",
        "duplicate key `seed`, first given on line 2",
    );
    assert_refused("workload: a\ntimeout: 30\n", "2:10", "write `30ms`, `30s` or `30m`");
    assert_refused("workload: a\n---\nworkload: b\n", "2:1", "a second document");
    assert_refused("workload: a\n...\nworkload: b\n", "3:1", "a second document");
    assert_refused("workload: a\nfault:\n\u{a0} type: http_reset\n", "3:1", "no-break");
    assert_refused("workload: a\n\0\nfault: { type: http_reset }", "2:1", "a control character");
    assert!(error(&utf16(CLEAN, u16::to_le_bytes)[..9]).contains("not UTF-8 or UTF-16"));
    assert_refused(b"workload: a\nname: gr\xf6sse\n", "2:9", "not UTF-8");
    assert_refused("workload: !include a\n", "1:20", "tags are not supported");
    assert_refused("workload: a\nparams: &a [*a]\n", "2:13", "inside the value that it names");
    assert_refused("workload: a\nparams: { <<: 1 }\n", "2:15", "merges a map");
    assert_refused("```yaml\nworkload: a\n```\n", "1:1", "a Markdown code fence");
    assert_refused("name:\u{a0}a\nworkload: a\n", "1:6", "needs a plain space");
    assert_refused("- workload: a\n", "1:1", "must be a map");
    assert!(error("# nothing\n").contains("the file is empty"));
}

#[test]
fn each_limit_refuses_and_says_how_much_it_allows() {
    let nested = |depth| format!("workload: a\nparams: {}{}", "[".repeat(depth), "]".repeat(depth));
    cell(nested(63));
    let levels = |width: usize, count| -> String {
        let level =
            |n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); width].join(","));
        (1..=count).map(level).collect()
    };
    for (text, limit) in [
        (nested(64), "limit of 64 levels"),
        (nested(100_000), "limit of 64 levels"),
        (format!("params:\n  {}a", "- ".repeat(100_000)), "limit of 64 levels"),
        (format!("x-0: &a0 a\n{}", levels(1, 100)), "limit of 64 levels"),
        (format!("x-0: &a0 a\n{}", levels(9, 30)), "limit of 50,000 keys and values"),
        (format!("x-0: &a0 {}\n{}", "a".repeat(100_000), levels(9, 3)), "limit of 16 MiB"),
        (
            format!(
                "matrix: {{ {} }}",
                (0..70).map(|n| format!("params.{n}: [1, 2],")).collect::<String>()
            ),
            "limit of 1,000 cells",
        ),
    ] {
        let message = error(&text);
        assert!(message.contains(limit) && message.len() < 1000, "{message}");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.yaml");
    fs::write(&path, "#".repeat(1024 * 1024 + 1)).unwrap();
    assert!(Scenario::open(&path).err().unwrap().to_string().contains("limit of 1 MiB"));
}

fn folder_of(files: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in files.iter().map(|file| folder.path().join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "workload: a").unwrap();
    }
    folder
}

#[test]
fn files_are_named_by_their_paths_and_sorted() {
    let folder = folder_of(&[
        "z.yaml",
        "a b/größe.v2.yml",
        "a b/c/d.YAML",
        "notes.md",
        ".chaos-test/scenario.yaml",
        ".#z.yaml",
    ]);
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", folder.path().join("a b/loop")).unwrap();
    let names: Vec<_> = find(folder.path()).unwrap().into_iter().map(|found| found.name).collect();
    assert_eq!(names, ["a b::c::d", "a b::größe.v2", "z"]);
    assert_eq!(find(&folder.path().join("a b/größe.v2.yml")).unwrap()[0].name, "größe.v2");
}

#[test]
fn an_empty_or_missing_folder_is_an_error() {
    let folder = folder_of(&["notes.md"]);
    assert!(find(folder.path()).unwrap_err().to_string().contains("holds no `.yaml`"));
    assert!(find(&folder.path().join("gone")).unwrap_err().to_string().contains("cannot open"));
}

#[test]
fn a_test_name_leads_to_every_file_that_could_hold_it() {
    let folder = folder_of(&["a.yaml", "a/b.yml", "a/b/c.yaml", "a/b/d.yaml", ".e.yaml"]);
    let names = |test| -> Vec<_> {
        find_named(folder.path(), test).into_iter().map(|found| found.name).collect()
    };
    assert_eq!(names("a::b::c::500"), ["a", "a::b", "a::b::c"]);
    assert!(names(".e").is_empty() && names("a/b").is_empty());
}
