use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

#[cfg(target_os = "linux")]
use super::tag::Tag;
use crate::workload::process::{GRACE, LAST_WAIT, wait_until};

/// A process group and, on Linux, the descendants that have left it.
pub(in crate::workload::process) struct Family {
    group: Pid,
    #[cfg(target_os = "linux")]
    tag: Tag,
    sentinel: Option<Sentinel>,
    ended: bool,
}

impl Family {
    pub(in crate::workload::process) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        #[cfg(target_os = "linux")]
        let tag = Tag::put_on(&mut command);
        #[cfg(target_os = "linux")]
        let mut sentinel = Sentinel::start(&tag.sweep_script());
        #[cfg(not(target_os = "linux"))]
        let mut sentinel = Sentinel::start("");

        let child = command.process_group(0).spawn()?;
        if let Some(sentinel) = &mut sentinel {
            sentinel.guard(child.id());
        }
        let family = Self {
            group: Pid::from_child(&child),
            #[cfg(target_os = "linux")]
            tag,
            sentinel,
            ended: false,
        };
        Ok((child, family))
    }

    /// SIGTERM, then SIGKILL for what is left after the grace period.
    pub(in crate::workload::process) fn end(&mut self) {
        if std::mem::replace(&mut self.ended, true) {
            return;
        }
        if !self.is_gone() {
            self.signal(Signal::TERM);
            wait_until(GRACE, || self.is_gone());
        }
        // A process that forks and exits can slip past one look, so there is always a second.
        wait_until(LAST_WAIT, || {
            self.signal(Signal::KILL);
            self.is_gone()
        });
        self.sentinel = None;
    }

    /// The id of an empty group can be given to a stranger, who must never get our signals.
    pub(in crate::workload::process) fn forget_if_gone(&mut self) {
        if !self.ended && self.is_gone() {
            self.end();
        }
    }

    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.group, signal);
        #[cfg(target_os = "linux")]
        for member in self.tag.members(self.group).unwrap_or_default() {
            if !member.in_group {
                let _ = rustix::process::kill_process(member.pid, signal);
            }
        }
    }

    fn is_gone(&self) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(members) = self.tag.members(self.group) {
            return members.is_empty();
        }
        test_kill_process_group(self.group).is_err()
    }
}

/// A shell that kills the family if the harness is killed outright. It waits on a pipe that only
/// the harness holds, which the kernel closes however the harness ends.
struct Sentinel(Child);

impl Sentinel {
    /// `None` on a system with no shell.
    fn start(last_step: &str) -> Option<Self> {
        let script = format!(
            "trap '' HUP INT TERM; read group && read _; \
             [ -n \"$group\" ] && kill -s KILL -- \"-$group\"; {last_step}"
        );
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "chaos-test-sentinel"]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok().map(Self)
    }

    fn guard(&mut self, group: u32) {
        if let Some(pipe) = &mut self.0.stdin {
            let _ = pipe.write_all(format!("{group}\n").as_bytes());
        }
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
