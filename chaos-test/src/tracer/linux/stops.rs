//! What the tracer does each time that a thread stops for it.

use std::io;

use libc::{SIGSTOP, SIGTRAP, c_long, pid_t};

use super::call::Call;
use super::peers::ADDRESS_CALLS;
use super::sys::{self, Request};
use super::tracees::Tracees;
use super::waits::Wait;

const EVENT_STOP: i32 = 128;
/// What a stop at a call's return has in place of a signal.
const CALL_RETURNS: i32 = SIGTRAP | 0x80;
/// The kernel's own results for a call that a signal has interrupted.
const RESTART_CODES: [c_long; 4] = [-512, -513, RESTART_UNLESS_HANDLED, -516];
const RESTART_UNLESS_HANDLED: c_long = -514;
const INTERRUPTED: c_long = -(libc::EINTR as c_long);

/// Takes over a child that has stopped after its exec, and lets it run.
///
/// Only a seized process can be stopped and continued by signals as usual, and a child cannot ask to
/// be seized. So it is let go while stopped, and seized then.
pub(super) fn attach(child: pid_t) -> io::Result<()> {
    const OPTIONS: i32 = libc::PTRACE_O_EXITKILL
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_TRACEVFORK;
    sys::wait(child, 0)?;
    sys::request(Request::Detach, child, SIGSTOP)?;
    sys::wait(child, libc::WUNTRACED)?;
    sys::request(Request::Seize, child, OPTIONS)?;
    // It stays stopped until its tracer lets it go on.
    sys::signal(child, None, libc::SIGCONT);
    Ok(())
}

/// Gives the request that lets the thread go on, and the signal to pass to it. An error means that
/// the thread has been killed meanwhile.
pub(super) fn handle(all: &mut Tracees, id: pid_t, status: i32) -> io::Result<(Request, i32)> {
    all.add(id);
    match (status >> 16, libc::WSTOPSIG(status)) {
        (libc::PTRACE_EVENT_SECCOMP, _) => return Ok((enter_call(all, id)?, 0)),
        (libc::PTRACE_EVENT_EXEC, _) => all.loaded(id),
        (EVENT_STOP, SIGTRAP) => {}
        (EVENT_STOP, _) => return Ok((Request::Listen, 0)),
        (0, CALL_RETURNS) => timer_created(all, id)?,
        (0, signal) => return Ok((Request::Continue, take_signal(all, id, signal)?)),
        _ => all.add(sys::thread_of_event(id)?),
    }
    Ok((Request::Continue, 0))
}

fn enter_call(all: &mut Tracees, id: pid_t) -> io::Result<Request> {
    let mut registers = sys::registers(id)?;
    let call = Call::in_registers(&registers);
    let Some(thread) = all.threads.get_mut(&id) else { return Ok(Request::Continue) };
    let Some(process) = all.processes.get_mut(&thread.process) else {
        return Ok(Request::Continue);
    };
    let is_restarted = std::mem::take(&mut thread.restarts_its_wait);
    thread.wait = match thread.wait.filter(|wait| is_restarted && wait.call == call) {
        Some(wait) => Some(wait.restarted()),
        None => Wait::begin(call, &process.memory, &all.time),
    };
    match call.number {
        libc::SYS_timer_create => return Ok(Request::ContinueToExit),
        libc::SYS_setsockopt => _ = all.socket_timeouts.note(id, call, &process.memory),
        number if ADDRESS_CALLS.contains(&number) => {
            all.peers.note_address(id, call, &process.memory);
        }
        _ => {
            if let Some(result) = process.answer(call, registers.rip, &all.time) {
                // With this number the kernel skips the call.
                (registers.orig_rax, registers.rax) = (u64::MAX, result as u64);
                sys::set_registers(id, registers)?;
            }
        }
    }
    Ok(Request::Continue)
}

fn timer_created(all: &mut Tracees, id: pid_t) -> io::Result<()> {
    let registers = sys::registers(id)?;
    let process = all.threads.get(&id).and_then(|thread| all.processes.get_mut(&thread.process));
    if let Some(process) = process.filter(|_| registers.rax == 0) {
        process.signal_timers.created(Call::in_registers(&registers), &process.memory);
    }
    Ok(())
}

/// Gives the signal to deliver, which is none if the clock has sent it to end a wait.
fn take_signal(all: &mut Tracees, id: pid_t, signal: i32) -> io::Result<i32> {
    // In a PID namespace of the program's own, a sender outside it has no id.
    let is_ours = signal == SIGSTOP
        && matches!(sys::signal_origin(id)?, (libc::SI_TKILL, sender)
            if [0, std::process::id() as pid_t].contains(&sender));
    let mut registers = sys::registers(id)?;
    let (call, mut result) = (Call::in_registers(&registers), registers.rax as c_long);
    let was_interrupted =
        call.number >= 0 && (result == INTERRUPTED || RESTART_CODES.contains(&result));
    if let Some(thread) = all.threads.get_mut(&id).filter(|_| was_interrupted) {
        if let Some(process) = all.processes.get(&thread.process)
            && let Some(wait) = thread.wait.filter(|wait| call.continues(&wait.call))
        {
            let now = all.time.elapsed();
            if is_ours && wait.deadline <= now {
                (result, thread.wait) = (wait.time_out(id, &process.memory), None);
            } else {
                wait.correct_time_left(&process.memory, now);
            }
        }
        // Without a tracer, a signal that is ignored would not have interrupted the call.
        if result == INTERRUPTED {
            result = RESTART_UNLESS_HANDLED;
            thread.restarts_its_wait = true;
        }
        thread.restarts_its_wait &= !thread.handles(signal);
        registers.rax = result as u64;
        sys::set_registers(id, registers)?;
    }
    Ok(if is_ours { 0 } else { signal })
}
