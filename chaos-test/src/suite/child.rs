//! Runs one test in a child process of the test binary. That captures what a Rust workload
//! prints, and ends one that hangs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::capture::Capture;
use crate::plan::{Brief, millis};

/// An argument, unlike a variable, does not reach the programs that the child starts.
const CHILD_FLAG: &str = "--chaos-test-child";
const PASSED: &str = "passed\n";
const FAILED: &str = "failed\n";

/// A pass with its caveat, if it has one, or the failure message.
pub(super) type Answer = Result<Option<String>, String>;

/// What a child is to run.
pub(super) struct Order {
    pub(super) folder: PathBuf,
    pub(super) test: String,
    /// The verdict goes here, since a workload can print anything and exit with any status.
    answer: PathBuf,
}

impl Order {
    /// `None` in the process that the user started.
    pub(super) fn from_arguments(arguments: &[OsString]) -> Option<Self> {
        let [.., flag, folder, test, answer] = arguments else { return None };
        let test = test.to_string_lossy().into_owned();
        (flag == CHILD_FLAG).then(|| Self { folder: folder.into(), test, answer: answer.into() })
    }

    /// Never returns: exiting is what ends the threads of a hung workload.
    pub(super) fn carry_out(&self, test: impl FnOnce() -> Answer) -> ! {
        #[cfg(target_os = "linux")]
        let _ =
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
        let answer = match test() {
            Ok(caveat) => format!("{PASSED}{}", caveat.unwrap_or_default()),
            Err(message) => format!("{FAILED}{message}"),
        };
        let file = File::options().write(true).open(&self.answer);
        let written = file.and_then(|mut file| file.write_all(answer.as_bytes()));
        process::exit(i32::from(written.is_err()))
    }
}

pub(super) struct Launch<'a> {
    pub(super) folder: &'a Path,
    pub(super) test: &'a str,
    pub(super) capture: bool,
    /// When to kill a child that its own watchdog did not end.
    pub(super) patience: Option<Duration>,
}

pub(super) struct Finished {
    pub(super) result: Answer,
    pub(super) output: String,
}

impl Launch<'_> {
    pub(super) fn run(&self) -> Finished {
        self.try_run().unwrap_or_else(|cause| Finished {
            result: Err(format!("error: cannot run the test in a process of its own: {cause}")),
            output: String::new(),
        })
    }

    fn try_run(&self) -> io::Result<Finished> {
        let answer = AnswerFile::create()?;
        let mut command = Command::new(std::env::current_exe()?);
        // The binary's own arguments come first, in case its `main` reads them.
        command.args(std::env::args_os().skip(1));
        command.arg(CHILD_FLAG).arg(self.folder).arg(self.test).arg(&answer.0).stdin(Stdio::null());
        let capture = self.capture.then(|| Capture::of(&mut command)).transpose()?;
        let mut child = command.spawn()?;
        // It holds the pipe's writing end.
        drop(command);
        let status = wait(&mut child, self.patience)?;
        let answer = fs::read_to_string(&answer.0)?;
        let result = match (answer.strip_prefix(FAILED), status) {
            (Some(message), _) => Err(message.to_owned()),
            (None, Some(status)) if status.success() && answer.starts_with(PASSED) => {
                Ok(Some(answer[PASSED.len()..].to_owned()).filter(|caveat| !caveat.is_empty()))
            }
            (None, Some(status)) => Err(format!(
                "FAILED {}: the test's process ended with no verdict ({status})\n  \
                 help  a workload must return, and not exit or abort its process",
                self.test
            )),
            (None, None) => Err(format!(
                "FAILED {}: the test's process hung, and was killed after {}",
                self.test,
                Brief(self.patience.unwrap_or_default())
            )),
        };
        Ok(Finished { result, output: capture.map(Capture::finish).unwrap_or_default() })
    }
}

/// `None` if it had to be killed.
fn wait(child: &mut process::Child, patience: Option<Duration>) -> io::Result<Option<ExitStatus>> {
    let Some(patience) = patience else { return child.wait().map(Some) };
    let started = Instant::now();
    while started.elapsed() < patience {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep((started.elapsed() / 20).clamp(millis(1), millis(50)));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

struct AnswerFile(PathBuf);

impl AnswerFile {
    fn create() -> io::Result<Self> {
        let name = format!("chaos-test-{:016x}", RandomState::new().hash_one(process::id()));
        let path = std::path::absolute(std::env::temp_dir().join(name))?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(&path).map(|_| Self(path))
    }
}

impl Drop for AnswerFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::plan::secs;

    #[test]
    fn only_a_child_that_outlasts_the_patience_is_killed() {
        let sleep = |seconds| Command::new("sleep").arg(seconds).spawn().unwrap();
        assert!(wait(&mut sleep("0"), Some(secs(600))).unwrap().unwrap().success());
        let mut hung = sleep("600");
        assert_eq!(wait(&mut hung, Some(millis(10))).unwrap(), None);
        assert!(hung.try_wait().unwrap().is_some());
    }
}
