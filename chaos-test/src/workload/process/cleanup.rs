//! Cleans up after a harness that is killed outright.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A shell that waits for the end of a pipe, which comes however the harness ends, and then runs a
/// script. Dropping it calls that off.
pub(super) struct CleanupShell(Child);

impl CleanupShell {
    /// The script gets `arguments` from `$1` on. `None` on a system with no shell.
    pub(super) fn start(script: &str, arguments: &[&OsStr]) -> Option<Self> {
        let script = format!("trap '' HUP INT TERM; read told && read _; {script}");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "chaos-test-sentinel"]).args(arguments).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok().map(Self)
    }

    /// Gives the script `$told`, which was not known when the shell had to be started.
    pub(super) fn tell(&mut self, number: u32) {
        if let Some(pipe) = &mut self.0.stdin {
            _ = pipe.write_all(format!("{number}\n").as_bytes());
        }
    }
}

impl Drop for CleanupShell {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
