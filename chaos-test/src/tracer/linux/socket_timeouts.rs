//! The limits that SO_RCVTIMEO and SO_SNDTIMEO put on the calls that block on a socket.

use std::collections::HashMap;
use std::time::Duration;

use libc::pid_t;

use super::call::Call;
use super::descriptors::{Inode, READS, WRITES, inode};
use super::memory::{Memory, TimeForm};

/// By socket and option.
#[derive(Default)]
pub(super) struct SocketTimeouts(HashMap<(Inode, i32), Duration>);

impl SocketTimeouts {
    /// Learns from a `setsockopt` for a timeout.
    pub(super) fn note(&mut self, thread: pid_t, call: Call, memory: &Memory) -> Option<()> {
        let key = (inode(thread, call.int(0))?, call.int(2));
        match memory.time(call.args[3], TimeForm::Timeval)? {
            Duration::ZERO => self.0.remove(&key),
            time => self.0.insert(key, time),
        };
        Some(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The limit on this call, if it has one.
    pub(super) fn of(&self, thread: pid_t, call: &Call) -> Option<Duration> {
        let option = match call.number {
            _ if self.is_empty() => return None,
            number if READS.contains(&number) => libc::SO_RCVTIMEO,
            number if WRITES.contains(&number) => libc::SO_SNDTIMEO,
            _ => return None,
        };
        self.0.get(&(inode(thread, call.int(0))?, option)).copied()
    }
}
