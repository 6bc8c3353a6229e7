//! Timers that are read as files (`timerfd`). The tracer borrows one, and sets it anew at each jump.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::time::Duration;
use std::{fs, io};

use libc::{c_long, pid_t};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use rustix::time::{Itimerspec, TimerfdTimerFlags, Timespec, timerfd_gettime, timerfd_settime};

use super::call::{Call, shifted_reading};
use super::memory::{Memory, TimeForm};
use super::signal_timers::time_until;
use crate::tracer::ShiftedTime;

/// The descriptors through which one process has set a timer. Some may be closed by now.
#[derive(Clone, Default)]
pub(super) struct TimerFiles(BTreeSet<i32>);

/// One that is set. It must not be kept, or it would outlive the program's `close`.
pub(super) struct RunningTimer {
    file: OwnedFd,
    interval: Duration,
    /// In the run's time.
    pub(super) deadline: Duration,
}

impl TimerFiles {
    /// The result of `timerfd_settime`. None leaves the call to the kernel, which is right unless
    /// it names a point in shifted time.
    pub(super) fn set(
        &mut self,
        process: pid_t,
        call: Call,
        memory: &Memory,
        time: &ShiftedTime,
    ) -> Option<c_long> {
        self.0.insert(call.int(0));
        if call.int(1) & libc::TFD_TIMER_ABSTIME == 0 || time.skipped().is_zero() {
            return None;
        }
        let interval = memory.time(call.args[2], TimeForm::Timespec)?;
        let end = memory.time(call.args[2] + 16, TimeForm::Timespec).filter(|it| !it.is_zero())?;
        let facts = fs::read_to_string(format!("/proc/{process}/fdinfo/{}", call.int(0))).ok()?;
        let clock =
            facts.lines().find_map(|it| it.strip_prefix("clockid:"))?.trim().parse().ok()?;
        let left = time_until(end, shifted_reading(clock, time)?);
        let old = arm(&borrow(process, call.int(0)).ok()?, interval, left)?;
        memory.write_times(call.args[3], TimeForm::Timespec, &old);
        Some(0)
    }

    /// It fails where borrowing is refused, as in a container without CAP_SYS_PTRACE.
    pub(super) fn running(
        &self,
        process: pid_t,
        time: &ShiftedTime,
    ) -> io::Result<Vec<RunningTimer>> {
        let mut running = Vec::new();
        for descriptor in &self.0 {
            let file = match borrow(process, *descriptor) {
                Err(Errno::BADF) => continue,
                borrowed => borrowed?,
            };
            let [interval, left] = timerfd_gettime(&file).map(durations).unwrap_or_default();
            // Setting it would lose an expiry that the program has yet to read.
            let unread =
                poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&Timespec::default()))?;
            if !left.is_zero() && unread == 0 {
                running.push(RunningTimer { file, interval, deadline: time.elapsed() + left });
            }
        }
        Ok(running)
    }
}

impl RunningTimer {
    pub(super) fn catch_up(&self, now: Duration) {
        arm(&self.file, self.interval, time_until(self.deadline, now));
    }
}

fn borrow(process: pid_t, descriptor: i32) -> Result<OwnedFd, Errno> {
    let process = pidfd_open(Pid::from_raw(process).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
}

/// Gives the setting that it had.
fn arm(file: &OwnedFd, interval: Duration, left: Duration) -> Option<[Duration; 2]> {
    let new =
        Itimerspec { it_interval: interval.try_into().ok()?, it_value: left.try_into().ok()? };
    timerfd_settime(file, TimerfdTimerFlags::empty(), &new).ok().map(durations)
}

fn durations(setting: Itimerspec) -> [Duration; 2] {
    [setting.it_interval, setting.it_value].map(|it| it.try_into().unwrap_or_default())
}
