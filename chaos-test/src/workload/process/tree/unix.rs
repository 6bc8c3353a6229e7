//! Ends a process group with signals.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

use super::tag::Tag;
use crate::workload::process::cleanup::CleanupShell;
use crate::workload::process::wait::{EXIT_WAIT, wait_until};

/// How long a process may take over SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// A process group and, on Linux, the descendants that have left it.
pub(crate) struct ProcessTree {
    group: Pid,
    tag: Tag,
    cleanup: Option<CleanupShell>,
    ended: bool,
}

impl ProcessTree {
    pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let tag = Tag::attach(&mut command);
        let kill_group = r#"[ -n "$told" ] && kill -s KILL -- "-$told""#;
        let mut cleanup = CleanupShell::start(&format!("{kill_group}; {}", tag.kill_script()), &[]);

        let child = command.process_group(0).spawn()?;
        if let Some(shell) = &mut cleanup {
            shell.tell(child.id());
        }
        let group = Pid::from_child(&child);
        Ok((child, Self { group, tag, cleanup, ended: false }))
    }

    /// SIGTERM, then SIGKILL for what is left after the grace period.
    pub(crate) fn end(&mut self) {
        if std::mem::replace(&mut self.ended, true) {
            return;
        }
        if !self.is_gone() {
            self.signal(Signal::TERM);
            wait_until(GRACE, || self.is_gone());
        }
        // A process that forks and exits can slip past one scan of /proc, so SIGKILL is always sent.
        wait_until(EXIT_WAIT, || {
            self.signal(Signal::KILL);
            self.is_gone()
        });
        self.cleanup = None;
    }

    /// SIGKILL at once.
    pub(crate) fn kill(&mut self) {
        if !self.ended {
            self.signal(Signal::KILL);
        }
    }

    pub(crate) fn terminate(&mut self) {
        if !self.ended {
            self.signal(Signal::TERM);
        }
    }

    /// SIGINT for the group, as Ctrl-C sends it.
    pub(crate) fn interrupt(&mut self) {
        if !self.ended {
            _ = kill_process_group(self.group, Signal::INT);
        }
    }

    /// The id of an empty group can be reused by another program, which must never get our signals.
    pub(crate) fn forget_if_gone(&mut self) {
        if !self.ended && self.is_gone() {
            self.end();
        }
    }

    fn signal(&self, signal: Signal) {
        _ = kill_process_group(self.group, signal);
        for member in self.tag.members(self.group).unwrap_or_default() {
            if !member.in_group {
                _ = kill_process(member.pid, signal);
            }
        }
    }

    fn is_gone(&self) -> bool {
        match self.tag.members(self.group) {
            Some(members) => members.is_empty(),
            None => test_kill_process_group(self.group).is_err(),
        }
    }
}
