//! A traced thread's file descriptors, and which of them a call waits for.

use std::fs;
use std::os::unix::fs::MetadataExt;

use libc::{c_long, pid_t};

use super::call::Call;
use super::memory::{Memory, number};
use super::waits::EPOLL_CALLS;

/// The calls that block on the descriptor in their first argument.
pub(super) const READS: [c_long; 7] = [
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
];
pub(super) const WRITES: [c_long; 6] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendfile,
    libc::SYS_connect,
];

/// Stands for a socket or a pipe, whichever descriptors lead to it.
pub(super) type Inode = u64;

/// The descriptors that a thread which is blocked in this call waits for.
pub(super) fn awaited(thread: pid_t, call: &Call, memory: &Memory) -> Option<Vec<i32>> {
    Some(match call.number {
        libc::SYS_poll | libc::SYS_ppoll => {
            let entries = memory.bytes(call.args[0], call.int(1) as usize * 8)?;
            entries.chunks(8).map(|entry| number(&entry[..4]) as i32).collect()
        }
        libc::SYS_select | libc::SYS_pselect6 => {
            let size = call.set_size(thread);
            let sets: Vec<_> =
                call.args[1..4].iter().flat_map(|it| memory.bytes(*it, size.div_ceil(8))).collect();
            let is_set =
                |it: &i32| sets.iter().any(|set| set[*it as usize / 8] >> (it % 8) & 1 == 1);
            (0..size as i32).filter(is_set).collect()
        }
        number if EPOLL_CALLS.contains(&number) => {
            let facts =
                fs::read_to_string(format!("/proc/{thread}/fdinfo/{}", call.int(0))).ok()?;
            let targets = facts.lines().filter_map(|line| line.strip_prefix("tfd:"));
            targets.filter_map(|it| it.split_whitespace().next()?.parse().ok()).collect()
        }
        number if READS.contains(&number) || WRITES.contains(&number) => vec![call.int(0)],
        _ => return None,
    })
}

pub(super) fn inode(thread: pid_t, descriptor: i32) -> Option<Inode> {
    Some(fs::metadata(format!("/proc/{thread}/fd/{descriptor}")).ok()?.ino())
}
