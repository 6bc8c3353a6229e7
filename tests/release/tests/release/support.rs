//! The release's files, and the comparison that all the guards share.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The commit of the last release.
pub const RELEASE: &str = "55a30f23b0ad207de32e52b8bb561dd2635c81fd";

/// Statements about one surface. An addition to the surface only adds statements.
pub type Facts = BTreeSet<String>;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout.into_owned()
}

pub fn chaos_test() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_command_line"));
    command.env_remove("CLICOLOR_FORCE");
    command
}

pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    // Cargo sets these for a test. Some build scripts watch them, and would rebuild.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command.current_dir(root());
    command
}

pub fn target_directory() -> String {
    let metadata = stdout_of(cargo().args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    metadata["target_directory"].as_str().unwrap().to_owned()
}

pub fn git(arguments: &[&str]) -> String {
    let git = || {
        let mut command = Command::new("git");
        command.current_dir(root());
        command
    };
    let found = git().args(["cat-file", "-e", RELEASE]).status().expect("git is installed");
    assert!(found.success(), "this clone lacks the release's commit; run `git fetch --unshallow`");
    stdout_of(git().args(arguments))
}

pub fn released_file(path: &str) -> String {
    git(&["show", &format!("{RELEASE}:{path}")])
}

/// Compares with a file in `listings/`. `RECORD_RELEASE=1` then adds today's facts to that file,
/// but for those `listed_elsewhere`, which is a step of making a release.
#[track_caller]
pub fn assert_listing_holds(name: &str, today: &Facts, listed_elsewhere: &Facts) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("listings").join(name);
    let released: Facts = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
    if env::var_os("RECORD_RELEASE").is_some() && released.is_subset(today) {
        let listed = &(today - listed_elsewhere) | &released;
        let lines: Vec<_> = listed.into_iter().collect();
        fs::write(path, lines.join("\n") + "\n").unwrap();
    } else {
        assert_still_hold(&released, today);
    }
}

#[track_caller]
pub fn assert_still_hold(released: &Facts, today: &Facts) {
    assert!(!released.is_empty(), "nothing is known of the release");
    let list = |from: &Facts, without: &Facts| -> String {
        from.difference(without).take(50).map(|fact| format!("\n  {fact}")).collect()
    };
    assert!(
        released.is_subset(today),
        "true of the release, and no longer:{}\nnew since the release:{}",
        list(released, today),
        list(today, released),
    );
}
