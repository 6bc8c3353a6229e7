//! Timers that end in a signal: `alarm`, `setitimer` and POSIX timers.
//!
//! The kernel could not be told of a jump, so it never hears that one is set. The tracer answers
//! these calls itself, and sends the signals.

use std::collections::HashMap;
use std::time::Duration;

use libc::{c_long, pid_t};

use super::call::{Call, shifted_reading};
use super::memory::{Memory, TimeForm, number};
use super::sys;
use crate::tracer::ShiftedTime;

/// Those of one process.
#[derive(Default)]
pub(super) struct SignalTimers {
    alarm: Countdown,
    posix: HashMap<i32, PosixTimer>,
}

#[derive(Clone, Copy, Default)]
struct Countdown {
    /// In the run's time.
    next: Option<Duration>,
    interval: Duration,
}

struct PosixTimer {
    countdown: Countdown,
    clock: i32,
    signal: Option<i32>,
    thread: Option<pid_t>,
    value: u64,
}

impl SignalTimers {
    /// An alarm outlives an exec, and a POSIX timer does not.
    pub(super) fn after_exec(self) -> Self {
        Self { alarm: self.alarm, ..Self::default() }
    }

    /// To be called once `timer_create` has succeeded.
    pub(super) fn created(&mut self, call: Call, memory: &Memory) -> Option<()> {
        let id = number(&memory.bytes(call.args[2], 4)?) as i32;
        let (countdown, clock) = (Countdown::default(), call.int(0));
        let (signal, value) = (Some(libc::SIGALRM), id as u64);
        let mut timer = PosixTimer { countdown, clock, signal, thread: None, value };
        if call.args[1] != 0 {
            let event = memory.bytes(call.args[1], 20)?;
            let [signal, kind, thread] = [8, 12, 16].map(|at| number(&event[at..at + 4]) as i32);
            timer.value = number(&event[..8]);
            timer.signal = (kind != libc::SIGEV_NONE).then_some(signal);
            timer.thread = (kind == libc::SIGEV_THREAD_ID).then_some(thread);
        }
        self.posix.insert(id, timer);
        Some(())
    }

    /// The call's result. None leaves the call to the kernel.
    pub(super) fn answer(
        &mut self,
        call: Call,
        memory: &Memory,
        time: &ShiftedTime,
    ) -> Option<c_long> {
        use TimeForm::{Timespec, Timeval};
        let (args, now) = (call.args, time.elapsed());
        let setting = |at: u64, form| Some([memory.time(at, form)?, memory.time(at + 16, form)?]);
        match call.number {
            libc::SYS_alarm => {
                let length = Duration::from_secs((args[0] as u32).into());
                let [_, left] = self.alarm.replace([Duration::ZERO, length], now);
                // The kernel rounds, but never says that a pending alarm has no time left.
                let seconds = (left + Duration::from_millis(500)).as_secs();
                return Some(seconds.max((!left.is_zero()).into()) as c_long);
            }
            libc::SYS_setitimer => {
                let new =
                    if args[1] == 0 { Default::default() } else { setting(args[1], Timeval)? };
                memory.write_times(args[2], Timeval, &self.alarm.replace(new, now));
            }
            libc::SYS_getitimer => memory.write_times(args[1], Timeval, &self.alarm.setting(now)),
            libc::SYS_timer_settime => {
                let timer = self.posix.get_mut(&call.int(0))?;
                let [interval, mut first] = setting(args[2], Timespec)?;
                if call.int(1) & libc::TIMER_ABSTIME != 0 && !first.is_zero() {
                    first = time_until(first, shifted_reading(timer.clock, time)?);
                }
                let old = timer.countdown.replace([interval, first], time.elapsed());
                memory.write_times(args[3], Timespec, &old);
            }
            libc::SYS_timer_gettime => {
                let timer = self.posix.get(&call.int(0))?;
                memory.write_times(args[1], Timespec, &timer.countdown.setting(now));
            }
            libc::SYS_timer_delete => return self.posix.remove(&call.int(0)).and(None),
            _ => return None,
        }
        Some(0)
    }

    pub(super) fn next(&self) -> Option<Duration> {
        self.posix.values().map(|it| it.countdown.next).chain([self.alarm.next]).flatten().min()
    }

    /// Signals for those that are due, and says whether there were any.
    pub(super) fn ring(&mut self, process: pid_t, now: Duration) -> bool {
        let is_any_due = self.next().is_some_and(|next| next <= now);
        if self.alarm.expires(now) {
            sys::signal(process, None, libc::SIGALRM);
        }
        for (id, timer) in &mut self.posix {
            if let (true, Some(signal)) = (timer.countdown.expires(now), timer.signal) {
                sys::signal_timer(process, timer.thread, signal, *id, timer.value);
            }
        }
        is_any_due
    }
}

/// Never zero, which would switch a timer off.
pub(super) fn time_until(end: Duration, now: Duration) -> Duration {
    end.saturating_sub(now).max(Duration::from_micros(1))
}

impl Countdown {
    /// The interval and the time left, as system calls have them.
    fn setting(&self, now: Duration) -> [Duration; 2] {
        [self.interval, self.next.map_or(Duration::ZERO, |next| time_until(next, now))]
    }

    /// Gives the setting that it had.
    fn replace(&mut self, [interval, first]: [Duration; 2], now: Duration) -> [Duration; 2] {
        let next = (!first.is_zero()).then_some(now + first);
        std::mem::replace(self, Self { next, interval }).setting(now)
    }

    fn expires(&mut self, now: Duration) -> bool {
        let Some(due) = self.next.take_if(|next| *next <= now) else { return false };
        if let Some(late) = (now - due).as_nanos().checked_rem(self.interval.as_nanos()) {
            self.next = Some(now - Duration::from_nanos(late as u64) + self.interval);
        }
        true
    }
}
