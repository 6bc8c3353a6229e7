//! All the threads and processes of a run's programs, as the clock needs to know them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use libc::{c_long, pid_t};

use super::call::Call;
use super::descriptors::{Inode, READS, WRITES, inode};
use super::memory::Memory;
use super::peers::Peers;
use super::process::Process;
use super::socket_timeouts::SocketTimeouts;
use super::sys;
use super::thread::{State, Thread};
use super::timer_files::RunningTimer;
use super::waits::{EPOLL_CALLS, TIMED_CALLS, Wait};
use crate::tracer::ShiftedTime;

/// The calls that wait for a child or a signal.
const OTHER_WAITS: [c_long; 4] =
    [libc::SYS_wait4, libc::SYS_waitid, libc::SYS_pause, libc::SYS_rt_sigsuspend];

pub(super) struct Tracees {
    pub(super) time: ShiftedTime,
    pub(super) threads: BTreeMap<pid_t, Thread>,
    /// It lacks those that cannot be followed.
    pub(super) processes: HashMap<pid_t, Process>,
    pub(super) peers: Peers,
    pub(super) socket_timeouts: SocketTimeouts,
    /// The pipes that the harness reads.
    outputs: HashSet<Inode>,
    /// The harness's threads that must be asleep too, each with whether that has to be in epoll.
    pub(super) watched: Vec<(Thread, bool)>,
    /// Why there can be no more jumps, once a thread is out of sight.
    lost: Option<String>,
}

/// Changes whenever a thread runs: one number for the programs, and one for the harness.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Activity {
    pub(super) programs: (usize, u64),
    harness: u64,
}

impl Tracees {
    pub(super) fn new(time: ShiftedTime, peers: Peers) -> Self {
        let (threads, processes, socket_timeouts, outputs, watched, lost) = Default::default();
        Self { time, threads, processes, peers, socket_timeouts, outputs, watched, lost }
    }

    /// For a program that the harness has just started.
    pub(super) fn started(&mut self, id: pid_t) {
        self.outputs.extend([1, 2].into_iter().filter_map(|it| inode(id, it)));
        self.loaded(id);
    }

    /// A new thread is heard of both from its parent and from itself, in either order.
    pub(super) fn add(&mut self, id: pid_t) {
        if !self.threads.contains_key(&id)
            && self.add_thread(id).is_some_and(|thread| thread.process == id)
            && let Ok(process) = Process::open(id)
        {
            process.set_skipped(self.time.skipped());
            self.processes.insert(id, process);
        }
    }

    fn add_thread(&mut self, id: pid_t) -> Option<&Thread> {
        match Thread::open(id) {
            Ok((thread, true)) => return Some(self.threads.entry(id).or_insert(thread)),
            // It has ended already.
            Ok(_) => {}
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => {}
            Err(cause) => self.lost = Some(format!("a thread could not be followed: {cause}")),
        }
        None
    }

    /// An exec ends every other thread of the process, and gives this one the process's id.
    pub(super) fn loaded(&mut self, id: pid_t) {
        let earlier = self.processes.remove(&id);
        self.threads.retain(|_, thread| thread.process != id);
        self.add_thread(id);
        // A program that cannot be followed runs on, and prevents jumps.
        self.processes.extend(Process::loaded(id, earlier, &self.time).map(|it| (id, it)));
    }

    pub(super) fn remove(&mut self, id: pid_t) {
        self.threads.remove(&id);
        self.processes.remove(&id);
    }

    /// None unless every thread is asleep.
    pub(super) fn activity(&mut self) -> Option<Activity> {
        let (mut programs, mut harness, mut is_busy) = (0, 0, false);
        for thread in self.threads.values_mut() {
            match look(thread, &self.socket_timeouts, &self.time) {
                Some(switches) => programs += switches,
                // A wait on a socket's own timeout counts from when it is first seen.
                None if !self.socket_timeouts.is_empty() => is_busy = true,
                None => return None,
            }
        }
        for (thread, needs_epoll) in &mut self.watched {
            if matches!(thread.look(), State::Busy) {
                return None;
            }
            let sleep = thread.sleep?;
            is_busy |= *needs_epoll && !EPOLL_CALLS.contains(&sleep.call?.number);
            harness += sleep.switches;
        }
        let programs = (self.threads.len(), programs);
        (!is_busy && !self.threads.is_empty()).then_some(Activity { programs, harness })
    }

    /// Whether no thread has run since `earlier` was read.
    pub(super) fn has_slept_since(&mut self, earlier: Activity) -> bool {
        let watched = self.watched.iter().map(|(thread, _)| thread);
        let are_blocked = self.threads.values().chain(watched).all(Thread::is_blocked);
        are_blocked && self.activity() == Some(earlier)
    }

    /// For programs that are asleep: why they only seem idle, or else their timers that are files.
    pub(super) fn idle_timers(&self) -> Result<Vec<RunningTimer>, String> {
        if let Some(cause) = &self.lost {
            return Err(cause.clone());
        }
        for thread in self.threads.values() {
            let process = self.processes.get(&thread.process);
            let process = process.ok_or("a program is 32-bit, or its memory is out of reach")?;
            if let Some(call) = thread.sleep.and_then(|sleep| sleep.call)
                && let Some(work) = self.real_work(thread.id, &call, &process.memory)
            {
                return Err(work);
            }
        }
        let mut timers = Vec::new();
        for process in self.processes.values() {
            if process.uses_io_uring {
                return Err("a program uses io_uring".to_owned());
            }
            let running = process.timer_files.running(process.id, &self.time);
            timers.extend(running.map_err(|it| format!("a timerfd could not be reached: {it}"))?);
        }
        Ok(timers)
    }

    /// What a thread that is blocked in this call waits for, if that takes real time.
    fn real_work(&self, thread: pid_t, call: &Call, memory: &Memory) -> Option<String> {
        let timed = TIMED_CALLS.map(|(number, ..)| number);
        if ![&READS[..], &WRITES, &OTHER_WAITS, &timed].iter().any(|it| it.contains(&call.number)) {
            return Some(format!("a thread was waiting in system call {}", call.number));
        }
        if WRITES.contains(&call.number) && self.outputs.contains(&inode(thread, call.int(0))?) {
            return Some("a thread was waiting to write its output".to_owned());
        }
        let peer = self.peers.awaited_outsider(thread, call, memory)?;
        Some(format!("a thread was waiting for {peer}, which is no dependency of the test"))
    }

    /// Those of waits and of timers that signal. One of a thread that is running may be stale.
    pub(super) fn deadlines(&self) -> impl Iterator<Item = Duration> {
        let waits = self.threads.values().filter_map(|thread| Some(thread.wait?.deadline));
        waits.chain(self.processes.values().filter_map(|it| it.signal_timers.next()))
    }

    /// Ends what is due and the kernel would end late. Says whether there was any.
    pub(super) fn wake_due(&mut self, now: Duration) -> bool {
        let skipped = Some(self.time.skipped());
        let is_overdue = |it: Wait| it.deadline <= now && it.on_time_at != skipped;
        let mut has_woken = false;
        for thread in self.threads.values_mut().filter(|it| it.wait.is_some_and(is_overdue)) {
            let is_asleep = look(thread, &self.socket_timeouts, &self.time).is_some();
            if is_asleep && thread.wait.is_some_and(is_overdue) {
                // No thread can block this signal. It stops for its tracer, which drops the signal.
                sys::signal(thread.process, Some(thread.id), libc::SIGSTOP);
                has_woken = true;
            }
        }
        for process in self.processes.values_mut() {
            has_woken |= process.signal_timers.ring(process.id, now);
        }
        has_woken
    }

    pub(super) fn jump(&mut self, by: Duration, timers: &[RunningTimer]) {
        self.time.skip(by);
        for process in self.processes.values() {
            process.set_skipped(self.time.skipped());
        }
        for timer in timers {
            timer.catch_up(self.time.elapsed());
        }
    }
}

/// Its count of switches, if it is asleep. A wait on a socket's own timeout is noted here, since no
/// such call stops for the tracer.
fn look(thread: &mut Thread, timeouts: &SocketTimeouts, time: &ShiftedTime) -> Option<u64> {
    match thread.look() {
        State::Busy => return None,
        State::StillAsleep => {}
        State::FellAsleep => {
            if let Some(call) = thread.sleep?.call {
                let timeout = timeouts.of(thread.id, &call);
                thread.wait.take_if(|wait| wait.on_time_at.is_none());
                let on_a_socket = timeout.map(|it| Wait::on_a_socket(call, time.elapsed() + it));
                thread.wait = thread.wait.or(on_a_socket);
            }
        }
    }
    Some(thread.sleep?.switches)
}
