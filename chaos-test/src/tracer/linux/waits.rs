//! The system calls that wait for a limited time.
//!
//! The kernel gets each as the program made it, so it can only end one late, never early. When that
//! would happen, the tracer interrupts the call and gives it the result of a timeout.

use std::time::Duration;

use libc::{EAGAIN, ETIMEDOUT, c_long, pid_t};

use super::call::{Call, shifted_reading};
use super::memory::{Memory, TimeForm};
use crate::tracer::ShiftedTime;

/// Which argument holds the limit, and in which form.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Millis(usize),
    At(usize, TimeForm),
}

const fn timespec(index: usize) -> Limit {
    Limit::At(index, TimeForm::Timespec)
}

const SYS_EPOLL_PWAIT2: c_long = 441;
const SYS_FUTEX_WAITV: c_long = 449;
pub(super) const EPOLL_CALLS: [c_long; 3] =
    [libc::SYS_epoll_wait, libc::SYS_epoll_pwait, SYS_EPOLL_PWAIT2];

/// Each with the error that it gives when its time is up.
pub(super) const TIMED_CALLS: [(c_long, Limit, i32); 15] = [
    (libc::SYS_futex, timespec(3), ETIMEDOUT),
    (libc::SYS_epoll_wait, Limit::Millis(3), 0),
    (libc::SYS_epoll_pwait, Limit::Millis(3), 0),
    (SYS_EPOLL_PWAIT2, timespec(3), 0),
    (libc::SYS_poll, Limit::Millis(2), 0),
    (libc::SYS_ppoll, timespec(2), 0),
    (libc::SYS_select, Limit::At(4, TimeForm::Timeval), 0),
    (libc::SYS_pselect6, timespec(4), 0),
    (libc::SYS_nanosleep, timespec(0), 0),
    (libc::SYS_clock_nanosleep, timespec(2), 0),
    (libc::SYS_rt_sigtimedwait, timespec(2), EAGAIN),
    (libc::SYS_semtimedop, timespec(3), EAGAIN),
    (libc::SYS_mq_timedsend, timespec(4), ETIMEDOUT),
    (libc::SYS_mq_timedreceive, timespec(4), ETIMEDOUT),
    (SYS_FUTEX_WAITV, timespec(3), ETIMEDOUT),
];

/// The bits of a futex operation that are no flags, and the operations that wait.
pub(super) const FUTEX_OPERATION: u32 = 0x7f;
pub(super) const FUTEX_WAITS: [u32; 5] = [0, 6, 9, 11, 13];

#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) call: Call,
    /// In the run's time.
    pub(super) deadline: Duration,
    /// The kernel ends it on time for as long as just this much has been skipped.
    pub(super) on_time_at: Option<Duration>,
    error: i32,
}

impl Wait {
    /// For a call that is about to be made. None if it has no limit that follows the clock.
    pub(super) fn begin(call: Call, memory: &Memory, time: &ShiftedTime) -> Option<Self> {
        let (_, limit, error) = *TIMED_CALLS.iter().find(|(number, ..)| *number == call.number)?;
        let limit = match limit {
            Limit::Millis(index) => Duration::from_millis(call.int(index).try_into().ok()?),
            Limit::At(index, form) => memory.time(call.args[index], form)?,
        };
        let (clock, is_absolute) = clock_of(&call);
        let now = shifted_reading(clock, time)?;
        let length = if is_absolute { limit.saturating_sub(now) } else { limit };
        let on_time_at = Some(if is_absolute { Duration::ZERO } else { time.skipped() });
        Some(Self { call, deadline: time.elapsed() + length, on_time_at, error })
    }

    /// For a call that is found blocked on a socket with a timeout of its own.
    pub(super) fn on_a_socket(call: Call, deadline: Duration) -> Self {
        let error = if call.number == libc::SYS_connect { libc::EINPROGRESS } else { EAGAIN };
        Self { call, deadline, on_time_at: None, error }
    }

    /// The kernel has begun it anew, with its whole limit.
    pub(super) fn restarted(self) -> Self {
        Self { on_time_at: Some(Duration::MAX), ..self }
    }

    /// Leaves in memory what a timeout would, and gives its result.
    pub(super) fn time_out(&self, thread: pid_t, memory: &Memory) -> c_long {
        if matches!(self.call.number, libc::SYS_select | libc::SYS_pselect6) {
            let empty = vec![0; self.call.set_size(thread).div_ceil(64) * 8];
            for set in &self.call.args[1..4] {
                _ = memory.write(*set, &empty);
            }
        }
        self.correct_time_left(memory, self.deadline);
        -c_long::from(self.error)
    }

    /// The kernel tells an interrupted call how much real time was left, which ignores the jumps.
    pub(super) fn correct_time_left(&self, memory: &Memory, now: Duration) {
        let (index, form) = match self.call.number {
            libc::SYS_select => (4, TimeForm::Timeval),
            libc::SYS_pselect6 => (4, TimeForm::Timespec),
            libc::SYS_ppoll => (2, TimeForm::Timespec),
            libc::SYS_nanosleep => (1, TimeForm::Timespec),
            libc::SYS_clock_nanosleep if !clock_of(&self.call).1 => (3, TimeForm::Timespec),
            _ => return,
        };
        memory.write_times(self.call.args[index], form, &[self.deadline.saturating_sub(now)]);
    }
}

/// The clock that its limit is on, and whether that is a point in time or a length.
fn clock_of(call: &Call) -> (i32, bool) {
    use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME};
    match call.number {
        libc::SYS_clock_nanosleep => (call.int(0), call.int(1) & libc::TIMER_ABSTIME != 0),
        libc::SYS_mq_timedsend | libc::SYS_mq_timedreceive => (CLOCK_REALTIME, true),
        SYS_FUTEX_WAITV => (call.int(4), true),
        libc::SYS_futex => match call.int(1) & FUTEX_OPERATION as i32 {
            libc::FUTEX_WAIT => (CLOCK_MONOTONIC, false),
            libc::FUTEX_LOCK_PI => (CLOCK_REALTIME, true),
            _ if call.int(1) & libc::FUTEX_CLOCK_REALTIME != 0 => (CLOCK_REALTIME, true),
            _ => (CLOCK_MONOTONIC, true),
        },
        _ => (CLOCK_MONOTONIC, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As after `select(getdtablesize(), ..)`.
    #[test]
    fn a_select_that_names_too_many_descriptors_clears_only_what_the_kernel_would() {
        let (own, mut set) = (std::process::id() as pid_t, vec![0xff_u8; 1 << 20]);
        let (address, last) = (set.as_mut_ptr().expose_provenance() as u64, set.len() as u64 - 1);
        let call = Call { number: libc::SYS_select, args: [8 << 20, address, 0, 0, 0, 0] };
        let wait = Wait { call, deadline: Duration::ZERO, on_time_at: None, error: 0 };
        let memory = Memory::of(own).unwrap();
        assert_eq!(wait.time_out(own, &memory), 0);
        assert_eq!(memory.bytes(address, 1), Some(vec![0]));
        assert_eq!(memory.bytes(address + last, 1), Some(vec![0xff]));
    }
}
