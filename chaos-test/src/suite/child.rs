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

use crate::plan::{Brief, millis, secs};
use crate::workload::process::{OutputReader, Sink};

/// An argument, unlike a variable, does not reach the programs that the child starts.
const CHILD_FLAG: &str = "--chaos-test-child";
/// How much of the end of a test's output is shown.
const SHOWN_OUTPUT: usize = 256 * 1024;
/// How long a program that the workload left behind may hold the output open.
const DRAIN_TIMEOUT: Duration = secs(2);

/// A pass with its caveat, if it has one, or the failure message.
pub(super) type TestResult = Result<Option<String>, String>;

/// What a child is to run.
pub(super) struct ChildTask {
    pub(super) folder: PathBuf,
    pub(super) test: String,
    /// The result goes here as JSON, since a workload can print anything and exit with any status.
    result_file: PathBuf,
}

impl ChildTask {
    /// `None` in the process that the user started.
    pub(super) fn from_arguments(arguments: &[OsString]) -> Option<Self> {
        let [.., flag, folder, test, file] = arguments else { return None };
        let test = test.to_string_lossy().into_owned();
        (flag == CHILD_FLAG).then(|| Self { folder: folder.into(), test, result_file: file.into() })
    }

    /// Never returns: exiting is what ends the threads of a hung workload.
    pub(super) fn run_and_exit(&self, test: impl FnOnce() -> TestResult) -> ! {
        #[cfg(target_os = "linux")]
        let _ =
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
        let json = serde_json::to_vec(&test()).expect("a result is plain data");
        let file = File::options().write(true).open(&self.result_file);
        let written = file.and_then(|mut file| file.write_all(&json));
        process::exit(i32::from(written.is_err()))
    }
}

/// Returns the result and, with `capture`, what the child printed. `time_limit` is for a child that
/// its own watchdog did not end.
pub(super) fn run(
    folder: &Path,
    test: &str,
    capture: bool,
    time_limit: Option<Duration>,
) -> io::Result<(TestResult, String)> {
    let result_file = ResultFile::create()?;
    let mut command = Command::new(std::env::current_exe()?);
    // The binary's own arguments come first, in case its `main` reads them.
    command.args(std::env::args_os().skip(1));
    command.arg(CHILD_FLAG).arg(folder).arg(test).arg(&result_file.0).stdin(Stdio::null());
    let mut output = None;
    if capture {
        // One pipe keeps stdout and stderr in the order written.
        let (reader, pipe) = OutputReader::start(Sink::default())?;
        command.stdout(pipe.try_clone()?).stderr(pipe);
        output = Some(reader);
    }
    let mut child = command.spawn()?;
    // The command holds the pipe's writing end, which would keep the output from ever ending.
    drop(command);
    let status = wait(&mut child, time_limit)?;
    let written = serde_json::from_slice::<TestResult>(&fs::read(&result_file.0)?);
    let result = match (written, status) {
        (Ok(Err(message)), _) => Err(message),
        (Ok(passed), Some(status)) if status.success() => passed,
        (_, Some(status)) => Err(format!(
            "FAILED {test}: the test's process ended with no verdict ({status})\n  \
             help  a workload must return, and not exit or abort its process"
        )),
        (_, None) => Err(format!(
            "FAILED {test}: the test's process hung, and was killed after {}",
            Brief(time_limit.unwrap_or_default())
        )),
    };
    Ok((result, output.map(tail).unwrap_or_default()))
}

fn tail(output: OutputReader) -> String {
    let captured = output.finish(Instant::now() + DRAIN_TIMEOUT);
    let bytes = captured.bytes();
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(SHOWN_OUTPUT)..]);
    match captured.length.saturating_sub(SHOWN_OUTPUT) {
        0 => text.into_owned(),
        dropped => format!("[the first {dropped} bytes are left out]\n{text}"),
    }
}

/// `None` if it had to be killed.
fn wait(
    child: &mut process::Child,
    time_limit: Option<Duration>,
) -> io::Result<Option<ExitStatus>> {
    let Some(time_limit) = time_limit else { return child.wait().map(Some) };
    let started = Instant::now();
    while started.elapsed() < time_limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep((started.elapsed() / 20).clamp(millis(1), millis(50)));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

struct ResultFile(PathBuf);

impl ResultFile {
    fn create() -> io::Result<Self> {
        let name = format!("chaos-test-{:016x}", RandomState::new().hash_one(process::id()));
        let path = std::path::absolute(std::env::temp_dir().join(name))?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(&path).map(|_| Self(path))
    }
}

impl Drop for ResultFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_child_that_outlasts_the_limit_is_killed() {
        let sleep = |seconds| Command::new("sleep").arg(seconds).spawn().unwrap();
        assert!(wait(&mut sleep("0"), Some(secs(600))).unwrap().unwrap().success());
        let mut hung = sleep("600");
        assert_eq!(wait(&mut hung, Some(millis(10))).unwrap(), None);
        assert!(hung.try_wait().unwrap().is_some());
    }
}
