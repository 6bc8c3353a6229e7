use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const LOOKUP: &str = "workload: lookup\n";

/// A package with a folder of scenarios.
pub struct Project(TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("")).unwrap();
        for (name, text) in files {
            let path = project.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("my scenarios").join(name)
    }

    /// The test binary, as Cargo starts it.
    pub fn suite(&self, arguments: &str) -> Command {
        let mut command = self.command_line(arguments);
        command.env("SUITE_FOLDER", "my scenarios").env("CARGO_MANIFEST_DIR", self.0.path());
        command.env("CARGO_PKG_NAME", "shop");
        command
    }

    pub fn command_line(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scenario_suite"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("TMPDIR", self.0.path());
        command.env_remove("RUST_TEST_NOCAPTURE").env_remove("CHAOS_TEST_SEED");
        command
    }

    pub fn test(&self, arguments: &str) -> Run {
        Run::of(&mut self.suite(arguments))
    }
}

pub struct Run {
    pub status: Option<i32>,
    /// Stdout, then stderr.
    pub text: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self { status: status.code(), text: String::from_utf8([stdout, stderr].concat()).unwrap() }
    }

    #[track_caller]
    pub fn counts(self, passed: usize, failed: usize) -> Self {
        assert_eq!(self.status, Some(if failed == 0 { 0 } else { 101 }), "{}", self.text);
        self.shows(&format!(". {passed} passed; {failed} failed;"))
    }

    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        assert!(self.text.contains(words), "{words:?} is not in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn hides(self, words: &str) -> Self {
        assert!(!self.text.contains(words), "{words:?} is in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn listed(&self) -> Vec<&str> {
        assert_eq!(self.status, Some(0), "{}", self.text);
        self.text.lines().map(|line| line.strip_suffix(": test").expect(line)).collect()
    }
}
