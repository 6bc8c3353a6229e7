//! Finds bridges that are starting or exiting, in Linux's list of this process's children.
//!
//! Nothing wakes the runtime in that time, so a virtual clock would jump past it. A child that any
//! thread has forked is waited for too, until it runs its program: it holds a copy of every pipe,
//! and so keeps a close from being seen.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use memchr::memmem;

use crate::tolerances::TIME_FOR_A_BRIDGE;

const OWN_LIST: &str = "/proc/thread-self/children";
const BETWEEN_LOOKS: Duration = Duration::from_micros(100);

static OWN_COMMAND_LINE: LazyLock<Vec<u8>> = LazyLock::new(|| command_line("self"));

pub(super) fn require_a_list() -> io::Result<()> {
    let problem =
        format!("stdio on the virtual clock needs Linux's {OWN_LIST}; use the real clock");
    fs::read(OWN_LIST).map(drop).map_err(|_| io::Error::other(problem))
}

/// Those of one dependency, which have its folder in their command lines.
#[derive(Clone)]
pub(super) struct Bridges(Vec<u8>);

impl Bridges {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self(folder.as_os_str().as_bytes().to_owned())
    }

    /// Blocks until each has been seen asleep or dead.
    pub(super) fn wait_until_idle(&self) {
        let (started, mut busy) = (Instant::now(), children("self"));
        loop {
            busy.retain(|pid| self.is_busy(pid));
            if busy.is_empty() || started.elapsed() > TIME_FOR_A_BRIDGE {
                break;
            }
            thread::sleep(BETWEEN_LOOKS);
        }
        // A child shows as dead just before its parent is told. This read waits for the kernel's
        // lock, which covers both.
        _ = fs::read(OWN_LIST);
    }

    fn is_busy(&self, pid: &str) -> bool {
        // It is empty while a program is being loaded or torn down.
        let line = command_line(pid);
        let is_ours = memmem::find(&line, &self.0).is_some();
        if !(is_ours || line.is_empty() || line == *OWN_COMMAND_LINE) {
            return false;
        }
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        // The state follows the name, which is in brackets and may hold anything.
        let state = memchr::memrchr(b')', &stat).and_then(|end| stat.get(end + 2));
        matches!(state, Some(b'R' | b'D'))
            || is_ours && children(pid).iter().any(|child| self.is_busy(child))
    }
}

fn command_line(pid: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

fn children(pid: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().map(str::to_owned).collect()
}
