//! What Linux's `/proc` tells about a process.

use std::fs;

/// Whether the kernel has begun to end the process, or is done. Only Linux tells.
pub(super) fn is_exiting(pid: u32) -> bool {
    const PF_EXITING: u64 = 4;
    let Some(fields) = stat_fields(pid.cast_signed()) else {
        return fs::exists("/proc/self/stat").unwrap_or(false);
    };
    let flags = fields.get(6).and_then(|flags| flags.parse::<u64>().ok());
    flags.is_some_and(|flags| flags & PF_EXITING != 0)
}

/// `None` for a zombie too: in a container there may be nothing to reap it.
#[cfg(unix)]
pub(super) fn group_if_running(pid: i32) -> Option<i32> {
    let fields = stat_fields(pid)?;
    let (state, group, threads) = (&**fields.first()?, fields.get(2)?, &**fields.get(17)?);
    let dead = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
    group.parse().ok().filter(|_| !dead)
}

/// Those that follow the program's name, which is in parentheses and may hold any bytes.
fn stat_fields(pid: i32) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}

/// Why a program that we start would not get SIGINT.
pub(crate) fn obstacle_to_interrupts() -> Option<&'static str> {
    const SIGINT: u64 = 1 << 1;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()) {
        _ if cfg!(windows) => Some("Windows has no SIGINT to send"),
        Some(mask) if mask & SIGINT != 0 => Some(
            "the test was started with SIGINT ignored, as by a script's `&`, and commands inherit that",
        ),
        _ => None,
    }
}
