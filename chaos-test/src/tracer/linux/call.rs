//! A system call of a traced thread.

use std::fs;
use std::time::Duration;

use libc::{c_long, pid_t, user_regs_struct};

use super::sys::{self, SHIFTED_CLOCKS};
use crate::tracer::ShiftedTime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Call {
    pub(super) number: c_long,
    pub(super) args: [u64; 6],
}

impl Call {
    pub(super) fn in_registers(it: &user_regs_struct) -> Self {
        Self { number: it.orig_rax as c_long, args: [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9] }
    }

    /// From a thread's `syscall` file in `/proc`. None unless the thread is blocked in a call.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let mut call = Self { number: words.next()?.parse().ok()?, args: [0; 6] };
        for argument in &mut call.args {
            *argument = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
        }
        Some(call)
    }

    /// Whether this is that call, or the kernel carrying on with it after a signal.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        self.args == earlier.args
            && [earlier.number, libc::SYS_restart_syscall].contains(&self.number)
    }

    /// An argument of C's type `int`.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    /// How many bits of each set a `select` uses. A program may name far more than its sets hold,
    /// since the kernel stops at the size of the thread's table of descriptors.
    pub(super) fn set_size(&self, thread: pid_t) -> usize {
        let named = self.int(0).try_into().unwrap_or(0);
        if named <= libc::FD_SETSIZE {
            return named;
        }
        let status = fs::read(format!("/proc/{thread}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let table = status.lines().find_map(|line| line.strip_prefix("FDSize:\t")?.parse().ok());
        named.min(table.unwrap_or(libc::FD_SETSIZE))
    }
}

/// What a program reads on that clock. None if the clock does not tell the time.
pub(super) fn shifted_reading(clock: i32, time: &ShiftedTime) -> Option<Duration> {
    let is_shifted = SHIFTED_CLOCKS.checked_shr(clock as u32)? & 1 == 1;
    Some(sys::read_clock(clock).filter(|_| is_shifted)? + time.skipped())
}
