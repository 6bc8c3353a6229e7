//! The release's example crate, built and tested against today's library.

use std::fs;
use std::path::Path;

use crate::support::{RELEASE, cargo, git, released_file, root, stdout_of, target_directory};

#[test]
fn the_releases_examples_pass() {
    let target = target_directory();
    let workspace = Path::new(&target).join("release-examples");
    let _ = fs::remove_dir_all(&workspace);
    // Cargo tells the builds of two packages apart by their paths in the workspace, so this one
    // must not be at `examples` too.
    for file in git(&["ls-tree", "-r", "--name-only", RELEASE, "examples"]).lines() {
        let path = workspace.join(format!("released-{file}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, released_file(file)).unwrap();
    }
    fs::write(workspace.join("Cargo.toml"), workspace_manifest()).unwrap();
    fs::copy(root().join("Cargo.lock"), workspace.join("Cargo.lock")).unwrap();

    let manifest = workspace.join("Cargo.toml");
    let printed =
        stdout_of(cargo().args(["test", "--target-dir", &target, "--manifest-path"]).arg(manifest));
    let passed = printed.lines().filter(|line| line.ends_with("... ok")).count();
    assert_eq!(passed, 39, "not every example test ran:\n{printed}");
}

/// The release's own, with the examples as its one member and today's library as their dependency.
fn workspace_manifest() -> String {
    let line_for_today = |line: &str| match line.split(" = ").next().unwrap() {
        "members" => r#"members = ["released-examples"]"#.to_owned(),
        "default-members" | "chaos-test-macros" => String::new(),
        "chaos-test" => format!("chaos-test = {{ path = {:?} }}", root().join("chaos-test")),
        _ => line.to_owned(),
    };
    released_file("Cargo.toml").lines().map(|line| line_for_today(line) + "\n").collect()
}
