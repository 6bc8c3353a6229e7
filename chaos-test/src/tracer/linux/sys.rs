//! All of the tracer's unsafe code: the system calls that have no safe wrapper, and the machine code
//! that is copied into programs.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use libc::{c_long, pid_t, sock_filter, user_regs_struct};

/// Has the command stop for its spawning thread once it is loaded, with `filter` in force.
pub(super) fn trace_when_started(command: &mut Command, filter: &'static [sock_filter]) {
    let prepare = move || {
        let program =
            libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        // Without this flag some kernels turn on a costly defence against speculation.
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
        request(Request::TraceMe, 0, 0)?;
        // SAFETY: the first call touches no memory, and the second only reads `program`.
        unsafe {
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
            check(libc::syscall(libc::SYS_seccomp, mode, flags, &program)).map(drop)
        }
    };
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe { command.pre_exec(prepare) };
}

/// The requests whose `data` is a number.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Request {
    TraceMe = 0,
    Continue = 7,
    Detach = 17,
    /// Stops again as the system call returns.
    ContinueToExit = 24,
    Seize = 0x4206,
    Listen = 0x4208,
}

pub(super) fn request(request: Request, thread: pid_t, data: i32) -> io::Result<()> {
    // SAFETY: none of these requests touches this process's memory.
    unsafe { ptrace(request as c_long, thread, data as usize as *mut ()) }
}

pub(super) fn registers(thread: pid_t) -> io::Result<user_regs_struct> {
    // SAFETY: this is the type that the request writes.
    unsafe { fetch(libc::PTRACE_GETREGS as c_long, thread) }
}

pub(super) fn set_registers(thread: pid_t, mut registers: user_regs_struct) -> io::Result<()> {
    // SAFETY: this is the type that the request reads.
    unsafe { ptrace(libc::PTRACE_SETREGS as c_long, thread, &raw mut registers) }
}

/// The id of the new thread after a clone, and the former id after an exec.
pub(super) fn thread_of_event(thread: pid_t) -> io::Result<pid_t> {
    // SAFETY: the request writes one word.
    unsafe { fetch::<u64>(libc::PTRACE_GETEVENTMSG as c_long, thread).map(|id| id as pid_t) }
}

/// The code and the sender of the signal for which the thread has stopped.
pub(super) fn signal_origin(thread: pid_t) -> io::Result<(i32, pid_t)> {
    // SAFETY: the request writes a `siginfo_t`, which is as large.
    let info: [i32; 32] = unsafe { fetch(libc::PTRACE_GETSIGINFO as c_long, thread)? };
    Ok((info[2], info[4]))
}

/// `T` must be what the request writes, and all zeroes must be a valid one.
unsafe fn fetch<T>(request: c_long, thread: pid_t) -> io::Result<T> {
    // SAFETY: the caller has promised both.
    let mut value = unsafe { zeroed() };
    unsafe { ptrace(request, thread, &raw mut value) }.map(|()| value)
}

/// `data` must be valid for what the request does with it.
unsafe fn ptrace<T>(request: c_long, thread: pid_t, data: *mut T) -> io::Result<()> {
    // SAFETY: the caller has promised that.
    check(unsafe { libc::syscall(libc::SYS_ptrace, request, thread, 0usize, data) }).map(drop)
}

/// Gives the id and the status of the next one to stop or end.
pub(super) fn wait(which: pid_t, flags: i32) -> io::Result<(pid_t, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: the call only writes `status`.
        match check(unsafe { libc::waitpid(which, &mut status, flags) }.into()) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|id| (id as pid_t, status)),
        }
    }
}

/// A process or a thread that has just ended misses the signal, which is no error here.
pub(super) fn signal(process: pid_t, thread: Option<pid_t>, signal: i32) {
    // SAFETY: neither call touches memory.
    match thread {
        Some(thread) => unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) },
        None => unsafe { libc::kill(process, signal).into() },
    };
}

/// The same, as the kernel sends it for a POSIX timer.
pub(super) fn signal_timer(
    process: pid_t,
    thread: Option<pid_t>,
    signal: i32,
    id: i32,
    value: u64,
) {
    let mut info = [0; 32];
    let (low, high) = (value as i32, (value >> 32) as i32);
    info[..8].copy_from_slice(&[signal, 0, libc::SI_TIMER, 0, id, 0, low, high]);
    // SAFETY: both calls only read a `siginfo_t`, which is as large as `info`.
    match thread {
        Some(id) => unsafe {
            libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, id, signal, &info)
        },
        None => unsafe { libc::syscall(libc::SYS_rt_sigqueueinfo, process, signal, &info) },
    };
}

pub(super) fn read_clock(clock: i32) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`.
    let result = unsafe { libc::clock_gettime(clock, &mut time) };
    (result == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// One bit for each clock id that tells the time. The others count the use of a processor.
pub(super) const SHIFTED_CLOCKS: u32 = 0b1011_1111_0011;

/// Where each part of [`shifted_clock`] begins, and its length.
pub(super) mod layout {
    /// The nanoseconds to add.
    pub(crate) const SKIPPED: usize = 0;
    /// The distance from the start of this code to the kernel's `clock_gettime`.
    pub(crate) const ORIGINAL: usize = 8;
    pub(crate) const CLOCK_GETTIME: usize = 16;
    pub(crate) const GETTIMEOFDAY: usize = 128;
    pub(crate) const TIME: usize = 208;
    pub(crate) const LENGTH: usize = 256;
}

/// The vDSO's three clock functions, with the skipped time added. It is only copied, never called.
#[unsafe(naked)]
pub(super) extern "C" fn shifted_clock() {
    std::arch::naked_asm!(
        "2: .quad 0, 0",
        // clock_gettime(clock, time)
        ".org 2b + {clock_gettime}",
        "3: push rsi; push rdi; push rdi",
        "lea rax, [rip + 2b]; add rax, [rip + 2b + {original}]; call rax",
        "pop rdi; pop rdi; pop rsi",
        "test eax, eax; jnz 4f",
        "cmp edi, 31; ja 4f; mov ecx, {clocks}; bt ecx, edi; jnc 4f",
        "mov rax, [rip + 2b + {skipped}]; add rax, [rsi + 8]",
        "xor edx, edx; mov ecx, 1000000000; div rcx",
        "add [rsi], rax; mov [rsi + 8], rdx; xor eax, eax",
        "4: ret",
        // gettimeofday(time, zone)
        ".org 2b + {gettimeofday}",
        "test rsi, rsi; jz 5f; mov qword ptr [rsi], 0",
        "5: test rdi, rdi; jz 6f",
        "push rdi; mov rsi, rdi; xor edi, edi; call 3b; pop rsi",
        "mov eax, [rsi + 8]; xor edx, edx; mov ecx, 1000; div ecx; mov [rsi + 8], rax",
        "6: xor eax, eax; ret",
        // time(seconds)
        ".org 2b + {time}",
        "push rdi; sub rsp, 16; mov rsi, rsp; xor edi, edi; call 3b",
        "pop rax; pop rdi; pop rdi",
        "test rdi, rdi; jz 7f; mov [rdi], rax",
        "7: ret",
        ".org 2b + {length}",
        skipped = const layout::SKIPPED,
        original = const layout::ORIGINAL,
        clock_gettime = const layout::CLOCK_GETTIME,
        gettimeofday = const layout::GETTIMEOFDAY,
        time = const layout::TIME,
        length = const layout::LENGTH,
        clocks = const SHIFTED_CLOCKS,
    )
}
