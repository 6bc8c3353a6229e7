//! A user's own crate, outside the checkout, that depends on chaos-test by its git URL.
//!
//! It sees the last commit, not the working tree.

use std::fs;
use std::path::Path;
use std::process::Command;

const MANIFEST: &str = r#"
[package]
name = "outsider"
edition = "2024"

[dependencies]
support-agent = { git = "URL", rev = "REVISION" }

[dev-dependencies]
chaos-test = { git = "URL", rev = "REVISION" }

[[test]]
name = "scenarios"
harness = false

[profile.dev]
debug = false
"#;

const SUITE: &str = r#"
fn main() -> std::process::ExitCode {
    let lookup = async |chaos: chaos_test::Chaos| support_agent::Client::new(chaos.url()).customer(7).await;
    chaos_test::Suite::new("tests/scenarios").workload("lookup", lookup).run()
}
"#;

fn run(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The tests that pass when the crate is archived, and run from a copy in another folder.
fn in_two_partitions_of_an_archive(package: &Path, target: &Path) -> Vec<String> {
    let elsewhere = tempfile::tempdir().unwrap();
    let nextest = |folder: &Path, arguments: &str| {
        let mut command = Command::new(env!("CARGO"));
        command
            .arg("nextest")
            .args(arguments.split(' '))
            .args(["--color", "never"])
            .current_dir(folder);
        let (passed, output) = run(command.env("CARGO_TARGET_DIR", target));
        assert!(passed, "{output}");
        output
    };
    nextest(package, "archive --archive-file tests.tar.zst");
    for file in ["tests.tar.zst", "Cargo.toml", "tests/scenarios/shop/reset.yaml"] {
        fs::create_dir_all(elsewhere.path().join(file).parent().unwrap()).unwrap();
        fs::copy(package.join(file), elsewhere.path().join(file)).unwrap();
    }
    let partition = |part| {
        let arguments = format!(
            "run --archive-file tests.tar.zst --workspace-remap . --no-tests pass --partition hash:{part}/2"
        );
        let output = nextest(elsewhere.path(), &arguments);
        let passes = output.lines().filter(|line| line.trim_start().starts_with("PASS"));
        passes.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    [partition(1), partition(2)].concat()
}

#[test]
fn an_outside_crate_runs_the_readmes_test_and_a_scenario_folder() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let (_, revision) =
        run(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(&repository));
    let readme = fs::read_to_string(repository.join("README.md")).unwrap();
    let first_example = readme.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    let manifest = MANIFEST
        .replace("URL", &format!("file://{}", repository.display()))
        .replace("REVISION", revision.trim());

    let outside = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = outside.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("Cargo.toml", &manifest);
    write("src/lib.rs", "");
    write("tests/client.rs", first_example);
    write("tests/scenarios.rs", SUITE);
    write(
        "tests/scenarios/shop/reset.yaml",
        "workload: lookup\nclock: virtual\nfault: { type: http_reset }\n",
    );
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outsider");
    let cargo_test = || {
        run(Command::new(env!("CARGO"))
            .arg("test")
            .current_dir(outside.path())
            .env("CARGO_TARGET_DIR", &target))
    };
    let (passed, output) = cargo_test();
    assert!(
        passed
            && output.contains("test survives_throttling ... ok")
            && output.contains("test shop::reset ... ok"),
        "{output}"
    );

    let mut ran = in_two_partitions_of_an_archive(outside.path(), &target);
    ran.sort();
    assert_eq!(ran, ["shop::reset", "survives_throttling"]);

    write("tests/client.rs", &first_example.replace("clock =", "schedule = 2, clock ="));
    let (passed, output) = cargo_test();
    assert!(
        !passed && output.contains("[FAULT_NOT_TRIGGERED]\n  --> tests/client.rs:4"),
        "{output}"
    );
    assert!(
        output.contains("rerun     cargo test --test client -- --exact survives_throttling"),
        "{output}"
    );
}
