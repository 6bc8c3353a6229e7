//! Finds a program's descendants on Linux, wherever they have gone. Elsewhere it finds nothing.
//!
//! A descendant can leave the process group, lose its parent and clear its environment; MCP clients
//! start their servers in much that way. It still inherits its resource limits. So each tree gets
//! its own huge random value for the limit on file locks, which the kernel no longer enforces, and
//! shows it in `/proc/<pid>/limits`.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirEntryExt;
use std::process::Command;

use rustix::process::Pid;

use crate::workload::process::status::group_if_running;

const LIMIT_NAME: &str = "Max file locks";

pub(super) struct Tag {
    value: u64,
    /// What ran before the program did. Leaving these out keeps a scan cheap on a busy machine.
    preexisting: HashSet<ProcEntry>,
}

/// An entry of `/proc`. A reused id has a new inode.
#[derive(PartialEq, Eq, Hash)]
struct ProcEntry {
    pid: i32,
    inode: u64,
}

pub(super) struct Member {
    pub(super) pid: Pid,
    pub(super) in_group: bool,
}

impl Tag {
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn attach(command: &mut Command) -> Self {
        let value = RandomState::new().hash_one(std::process::id()) >> 2 | 1 << 62;
        #[cfg(target_os = "linux")]
        set_limit(command, value);
        Self { value, preexisting: proc_entries().into_iter().flatten().collect() }
    }

    /// The tree's running processes, or `None` if `/proc` cannot tell.
    pub(super) fn members(&self, group: Pid) -> Option<Vec<Member>> {
        let started_since = proc_entries()?.filter(|entry| !self.preexisting.contains(entry));
        let members = started_since.filter_map(|ProcEntry { pid, .. }| {
            let in_group = group_if_running(pid)? == group.as_raw_pid();
            let pid = Pid::from_raw(pid).filter(|_| in_group || self.is_carried_by(pid))?;
            Some(Member { pid, in_group })
        });
        Some(members.collect())
    }

    fn is_carried_by(&self, pid: i32) -> bool {
        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap_or_default();
        let row = limits.lines().find_map(|line| line.strip_prefix(LIMIT_NAME));
        row.and_then(|row| row.split_whitespace().next()?.parse().ok()) == Some(self.value)
    }

    /// Shell commands that kill every tagged process, and then any that were forked meanwhile.
    pub(super) fn kill_script(&self) -> String {
        let value = self.value;
        format!(
            "cd /proc && for _ in 1 2 3; do \
             for found in $(grep -ls '^{LIMIT_NAME}  *{value} ' [0-9]*/limits); do \
             kill -s KILL \"${{found%/limits}}\"; done; done"
        )
    }
}

/// Also has the program killed when the spawning thread ends, which needs no shell.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn set_limit(command: &mut Command, value: u64) {
    use rustix::process::{self, Resource, Rlimit, Signal};

    let limit = Rlimit { current: Some(value), ..process::getrlimit(Resource::Locks) };
    let prepare = move || {
        // Under a hard limit there is no tag, and the process group must do.
        _ = process::setrlimit(Resource::Locks, limit);
        _ = process::set_parent_process_death_signal(Some(Signal::KILL));
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes two system calls. It takes no lock and does
    // not allocate.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, prepare) };
}

fn proc_entries() -> Option<impl Iterator<Item = ProcEntry>> {
    // The `/proc` of another PID namespace would give ids that mean something else here.
    let own = fs::read_link("/proc/self").ok()?;
    if !cfg!(target_os = "linux") || own.to_str()?.parse() != Ok(std::process::id()) {
        return None;
    }
    Some(fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| {
        Some(ProcEntry { pid: entry.file_name().to_str()?.parse().ok()?, inode: entry.ino() })
    }))
}
