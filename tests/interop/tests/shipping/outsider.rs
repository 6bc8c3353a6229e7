//! A user's own crate, outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const MANIFEST: &str = r#"
[package]
name = "outsider"
edition = "2024"

[[test]]
name = "scenarios"
harness = false
"#;

const SUITE: &str = r#"
fn main() -> std::process::ExitCode {
    let lookup = async |chaos: chaos_test::Chaos| support_agent::Client::new(chaos.url()).customer(7).await;
    chaos_test::Suite::new("tests/scenarios").workload("lookup", lookup).run()
}
"#;

pub const SCENARIO_PATH: &str = "tests/scenarios/shop/reset.yaml";
const SCENARIO: &str = "workload: lookup\nclock: virtual\nfault: { type: http_reset }\n";

/// The workload of the README's scenario. It tries `TRIES` times.
const AGENT: &str = r#"
import os, urllib.error, urllib.request
for _ in range(TRIES):
    try:
        urllib.request.urlopen(os.environ["CHAOS_TEST_URL"] + "/customer/7").read()
        break
    except urllib.error.HTTPError:
        pass
"#;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn first_in_the_readme(language: &str) -> String {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let block = readme.split(&format!("```{language}\n")).nth(1).unwrap();
    block.split("```").next().unwrap().to_owned()
}

/// Every such command builds in one folder, so that the dependencies are built once.
pub fn cargo(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).current_dir(folder);
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("outsider"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_TERM_COLOR", "never");
    command
}

#[track_caller]
fn output_on_exit(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{text}");
    text
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    output_on_exit(command, 0)
}

pub struct Outsider(TempDir);

impl Outsider {
    /// It has the README's first test and a scenario folder, and no dependency yet.
    pub fn new() -> Self {
        let outsider = Self(tempfile::tempdir().unwrap());
        outsider.write("Cargo.toml", MANIFEST);
        outsider.write("src/lib.rs", "");
        outsider.write("tests/client.rs", &first_in_the_readme("rust"));
        outsider.write("tests/scenarios.rs", SUITE);
        outsider.write(SCENARIO_PATH, SCENARIO);
        outsider
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        cargo(self.path(), arguments)
    }

    pub fn assert_its_tests_pass(&self) {
        let output = output_of(&mut self.cargo("test"));
        for test in ["survives_throttling", "shop::reset"] {
            assert!(output.contains(&format!("test {test} ... ok")), "{output}");
        }
    }

    pub fn assert_an_rmcp_client_is_explored_over_stdio(&self) {
        let rmcp = "add rmcp@3.16 --no-default-features -F client,transport-child-process";
        for crates in [rmcp, "add anyhow tokio -F tokio/process,tokio/time"] {
            output_of(&mut self.cargo(crates));
        }
        self.write("tests/stdio.rs", include_str!("outside/stdio.rs"));
        let output = output_of(&mut self.cargo("test --test stdio"));
        assert!(output.contains("2 passed"), "{output}");
        fs::remove_file(self.path().join("tests/stdio.rs")).unwrap();
    }

    pub fn assert_a_fault_that_never_fires_fails(&self) {
        let test = first_in_the_readme("rust").replace("clock =", "schedule = 2, clock =");
        self.write("tests/client.rs", &test);
        let output = output_on_exit(&mut self.cargo("test"), 101);
        for line in [
            "[FAULT_NOT_TRIGGERED]\n  --> tests/client.rs:4",
            "rerun     cargo test --test client -- --exact survives_throttling",
        ] {
            assert!(output.contains(line), "{output}");
        }
    }

    /// `source` holds the arguments that tell `cargo install` where the crate is.
    pub fn assert_the_binary_installs_and_judges(&self, source: &[&str]) {
        output_of(self.cargo("install --features cli --debug --root .").args(source));
        self.write("scenarios/lookup.yaml", &first_in_the_readme("yaml"));
        for (tries, code, verdict) in
            [("3", 0, "RECOVERY_OBSERVED"), ("2", 1, "RECOVERY_NOT_OBSERVED")]
        {
            self.write("scenarios/client.py", &AGENT.replace("TRIES", tries));
            let mut run = Command::new(self.path().join("bin/chaos-test"));
            let output = output_on_exit(run.args(["run", "scenarios/"]).current_dir(&self.0), code);
            assert!(output.contains(verdict), "{output}");
        }
    }
}
