use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use chaos_test::Exploration;
use chaos_test::prelude::*;
use chaos_test_e2e::Policy;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_exploration_fixture");

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.join(name), text).unwrap();
    }

    /// The folder of the one run that was given `--output-dir out`.
    pub fn only_run(&self) -> PathBuf {
        std::fs::read_dir(self.join("out")).unwrap().next().unwrap().unwrap().path()
    }

    /// A `Suite` of the scenarios in `folder`, with the planted agent as its workload.
    pub fn suite(&self, folder: &str) -> Command {
        let mut command = self.command("suite");
        command.env("FIXTURE_FOLDER", self.join(folder));
        command
    }

    pub fn cli(&self, arguments: &str) -> Command {
        let mut command = self.command("cli");
        command.args(arguments.split(' '));
        command
    }

    fn command(&self, role: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.env("FIXTURE_ROLE", role).current_dir(&self.0);
        command
    }
}

/// The exit status, and both streams.
pub fn printed(command: &mut Command) -> (i32, String) {
    words_of(command.env("RUST_BACKTRACE", "0").output().unwrap())
}

pub fn words_of(Output { status, stdout, stderr }: Output) -> (i32, String) {
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

pub fn only<const N: usize>(faults: [Fault; N]) -> Explore {
    Explore::standard().faults(faults)
}

/// Gets each path in turn, and gives up at the first that it cannot have.
pub async fn get_each(chaos: Chaos, policy: Policy, paths: &[&str]) -> anyhow::Result<()> {
    let client = reqwest::Client::new();
    for path in paths {
        policy.get(&client, &(chaos.url() + path)).await?;
    }
    Ok(())
}

#[track_caller]
pub fn found(report: &Report) -> &Exploration {
    report.exploration().expect("it explored")
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in\n{text}");
}
