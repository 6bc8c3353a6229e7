//! The tracer on x86-64 Linux.
//!
//! Each program is followed with ptrace by the thread that started it, and stops only for the calls
//! that `filter` picks, where `stops` notes its deadlines. One more thread runs `jumps`, which reads
//! `/proc` to see who is asleep. Both work on `tracees`, under one lock.

mod call;
mod descriptors;
mod filter;
mod jumps;
mod memory;
mod peers;
mod process;
mod signal_timers;
mod socket_timeouts;
mod stops;
mod sys;
mod thread;
mod timer_files;
mod tracees;
mod vdso;
mod waits;

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use libc::pid_t;

use super::{Hold, ShiftedTime, TracedRun};
use crate::lock::lock;
use crate::network::Network;
use crate::tolerances::LONGEST_TRACER_PAUSE;
use jumps::Jumps;
use peers::Peers;
use thread::Thread;
use tracees::Tracees;

/// The first pause after a jump, in which a program that merely ticks falls asleep again.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);

/// Why programs cannot be traced here. It is found out once.
pub(crate) fn obstacle() -> Option<&'static str> {
    static FOUND: LazyLock<Option<String>> = LazyLock::new(|| {
        let cause = try_tracing().err()?;
        Some(format!(
            "tracing a program is refused here ({cause}), as it is under a debugger or in some sandboxes"
        ))
    });
    FOUND.as_deref()
}

fn try_tracing() -> io::Result<()> {
    fs::read(format!("/proc/{0}/task/{0}/syscall", std::process::id()))?;
    vdso::patched_image()?;
    // The child gets as far as looking for this program only if it could be traced.
    let mut command = Command::new("/proc/self/no-such-program");
    sys::trace_when_started(&mut command, &filter::FILTER);
    match command.status() {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(()),
    }
}

/// Follows the programs of one run. Clones share it.
#[derive(Clone)]
pub(crate) struct Tracer {
    time: ShiftedTime,
    tracees: Arc<Mutex<Tracees>>,
    jumping: Arc<Mutex<Option<JumpingThread>>>,
}

/// It ends when the sender is dropped.
type JumpingThread = (Sender<()>, JoinHandle<()>);

impl Tracer {
    /// `expects_callers` says that a real server may call a program back.
    pub(crate) fn start(
        time: ShiftedTime,
        network: Network,
        expects_callers: bool,
        run: impl TracedRun,
    ) -> io::Result<Self> {
        let tracees =
            Arc::new(Mutex::new(Tracees::new(time.clone(), Peers::new(network, expects_callers))));
        let (shared, (running, stopped)) = (Arc::clone(&tracees), mpsc::channel());
        let keep_time = move || {
            let (mut jumps, mut pause) = (Jumps::new(run), SHORTEST_PAUSE);
            loop {
                let mut all = lock(&shared);
                pause = match jumps.advance(&mut all) {
                    true => SHORTEST_PAUSE,
                    false => (pause * 3 / 2).min(LONGEST_TRACER_PAUSE),
                };
                let (now, timers) =
                    (all.time.elapsed(), all.deadlines().chain(all.time.next_timer()));
                let wait = timers.filter_map(|at| at.checked_sub(now)).fold(pause, Duration::min);
                drop(all);
                if stopped.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        };
        let thread =
            std::thread::Builder::new().name("chaos-test clock".into()).spawn(keep_time)?;
        Ok(Self { time, tracees, jumping: Arc::new(Mutex::new(Some((running, thread)))) })
    }

    /// To be called once its programs have ended.
    pub(crate) fn stop(&self) {
        if let Some((running, thread)) = lock(&self.jumping).take() {
            drop(running);
            _ = thread.join();
        }
    }

    /// Names the loopback ports, and the folders with Unix sockets, that belong to the run.
    pub(crate) fn expect_connections(&self, ports: &[u16], folders: &[PathBuf]) {
        lock(&self.tracees).peers.add_own(ports, folders);
    }

    /// Meanwhile, the clock jumps only while this thread sleeps: in epoll, if it `is_an_event_loop`.
    pub(crate) fn watch_during<T>(&self, is_an_event_loop: bool, work: impl FnOnce() -> T) -> T {
        let id = rustix::thread::gettid().as_raw_pid();
        let _unwatched = match Thread::open(id) {
            Ok((thread, _)) => {
                lock(&self.tracees).watched.push((thread, is_an_event_loop));
                None
            }
            Err(_) => Some(self.time.hold(None)),
        };
        let result = work();
        lock(&self.tracees).watched.retain(|(thread, _)| thread.id != id);
        result
    }

    /// The thread that spawns the command must then call [`Self::follow`].
    pub(crate) fn prepare(&self, command: &mut Command) -> Hold {
        sys::trace_when_started(command, &filter::FILTER);
        self.time.hold(None)
    }

    /// Returns once the child and all its descendants have ended. `on_exit` is told of the child's
    /// own end. It must not wait, and there is no jump until it drops its hold.
    pub(crate) fn follow(
        &self,
        mut child: Child,
        starting: Hold,
        on_exit: impl FnOnce(io::Result<ExitStatus>, Hold),
    ) {
        let root = child.id() as pid_t;
        if stops::attach(root).is_err() {
            return on_exit(child.kill().and_then(|()| child.wait()), starting);
        }
        lock(&self.tracees).started(root);
        drop(starting);

        let mut on_exit = Some(on_exit);
        // These flags leave out other threads' children, and this one's that are not traced.
        while let Ok((id, status)) = sys::wait(-1, libc::__WNOTHREAD | libc::__WCLONE) {
            if libc::WIFSTOPPED(status) {
                let next = stops::handle(&mut lock(&self.tracees), id, status);
                _ = next.and_then(|(request, signal)| sys::request(request, id, signal));
                continue;
            }
            if let Some(on_exit) = on_exit.take_if(|_| id == root) {
                on_exit(Ok(ExitStatus::from_raw(status)), self.time.hold(None));
            }
            lock(&self.tracees).remove(id);
        }
    }
}
