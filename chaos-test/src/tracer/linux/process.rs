//! One traced process: its copy of the clock, and its timers.

use std::io;
use std::time::Duration;

use libc::{c_long, pid_t};

use super::call::{Call, shifted_reading};
use super::memory::{Memory, TimeForm, number};
use super::signal_timers::SignalTimers;
use super::timer_files::TimerFiles;
use super::vdso::Vdso;
use crate::tracer::ShiftedTime;

pub(super) struct Process {
    pub(super) id: pid_t,
    pub(super) memory: Memory,
    pub(super) signal_timers: SignalTimers,
    pub(super) timer_files: TimerFiles,
    /// The kernel may be at work for it while all its threads sleep.
    pub(super) uses_io_uring: bool,
    vdso: Vdso,
}

impl Process {
    /// For one that has just loaded a program. It fails for a 32-bit or an unreadable one.
    pub(super) fn loaded(id: pid_t, earlier: Option<Self>, time: &ShiftedTime) -> io::Result<Self> {
        let mut process = Self::open(id)?;
        process.vdso.patch(&process.memory)?;
        process.set_skipped(time.skipped());
        if let Some(earlier) = earlier {
            process.signal_timers = earlier.signal_timers.after_exec();
            process.timer_files = earlier.timer_files;
        }
        Ok(process)
    }

    /// For one that was forked, and so has its parent's copy of the clock.
    pub(super) fn open(id: pid_t) -> io::Result<Self> {
        let (memory, vdso) = (Memory::of(id)?, Vdso::of(id)?);
        let (signal_timers, timer_files, uses_io_uring) = Default::default();
        Ok(Self { id, memory, signal_timers, timer_files, uses_io_uring, vdso })
    }

    pub(super) fn set_skipped(&self, skipped: Duration) {
        self.vdso.set_skipped(&self.memory, skipped);
    }

    /// The result of a call that is made from the instruction at `from`. None leaves it to the kernel.
    pub(super) fn answer(&mut self, call: Call, from: u64, time: &ShiftedTime) -> Option<c_long> {
        let (memory, args) = (&self.memory, call.args);
        let date = || shifted_reading(libc::CLOCK_REALTIME, time);
        match call.number {
            // The vDSO falls back on a system call with some hardware, and our code shifts the result.
            _ if self.vdso.0.contains(&from) => return None,
            libc::SYS_clock_gettime => {
                let now = shifted_reading(call.int(0), time)?;
                memory.write_times(args[1], TimeForm::Timespec, &[now]);
            }
            libc::SYS_gettimeofday => {
                memory.write_times(args[0], TimeForm::Timeval, &[date()?]);
                memory.write(args[1], &[0; 8]).ok()?;
            }
            libc::SYS_time => {
                let seconds = date()?.as_secs() as c_long;
                return memory.write(args[0], &seconds.to_le_bytes()).ok().map(|()| seconds);
            }
            libc::SYS_timerfd_settime => return self.timer_files.set(self.id, call, memory, time),
            libc::SYS_io_uring_setup => {
                const KERNEL_POLLS: u64 = 2;
                self.uses_io_uring |= number(&memory.bytes(args[1] + 8, 4)?) & KERNEL_POLLS != 0;
                return None;
            }
            // Node uses a ring only to batch calls, and waits for all that it submits.
            libc::SYS_io_uring_enter => {
                let (submitted, awaited) = (call.int(1), call.int(2));
                self.uses_io_uring |= submitted > awaited;
                return None;
            }
            _ => return self.signal_timers.answer(call, memory, time),
        }
        Some(0)
    }
}
