//! The seccomp filter that picks the few system calls for which a program is stopped.

use std::sync::LazyLock;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET};
use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_TRACE, c_long, sock_filter};

use super::sys::SHIFTED_CLOCKS;
use super::waits::{FUTEX_OPERATION, FUTEX_WAITS, Limit, TIMED_CALLS};

/// Each names an argument by its index.
enum Condition {
    NotNull(usize),
    Positive(usize),
    /// The argument is masked first.
    OneOf(usize, u32, Vec<u32>),
}

pub(super) static FILTER: LazyLock<Vec<sock_filter>> = LazyLock::new(|| {
    const X86_64: u32 = 0xc000_003e;
    let is = |index, values: &[i32]| {
        Condition::OneOf(index, u32::MAX, values.iter().map(|it| *it as u32).collect())
    };
    let mut filter = vec![load(4), jump(BPF_JEQ, X86_64, 1, 0), ALLOW, load(0)];
    let mut stop =
        |number, when: &[Condition]| filter.extend(rule(number, when, SECCOMP_RET_TRACE));

    for (number, limit, _) in TIMED_CALLS {
        let mut when = vec![match limit {
            Limit::Millis(index) => Condition::Positive(index),
            Limit::At(index, _) => Condition::NotNull(index),
        }];
        if number == libc::SYS_futex {
            when.push(Condition::OneOf(1, FUTEX_OPERATION, FUTEX_WAITS.into()));
        }
        stop(number, &when);
    }
    let clocks: Vec<_> = (0..32).filter(|id| SHIFTED_CLOCKS >> id & 1 == 1).collect();
    stop(libc::SYS_clock_gettime, &[is(0, &clocks)]);
    stop(libc::SYS_timer_create, &[is(0, &clocks)]);
    stop(libc::SYS_setitimer, &[is(0, &[libc::ITIMER_REAL])]);
    stop(libc::SYS_getitimer, &[is(0, &[libc::ITIMER_REAL])]);
    let timeouts = [libc::SO_RCVTIMEO, libc::SO_SNDTIMEO];
    stop(libc::SYS_setsockopt, &[is(1, &[libc::SOL_SOCKET]), is(2, &timeouts)]);
    stop(libc::SYS_sendto, &[Condition::NotNull(4)]);
    for number in ALWAYS_STOPPED {
        stop(number, &[]);
    }
    // A process that is not dumpable hides its waits from its tracer, so this succeeds and does nothing.
    let hides = [is(0, &[libc::PR_SET_DUMPABLE]), is(1, &[0])];
    filter.extend(rule(libc::SYS_prctl, &hides, SECCOMP_RET_ERRNO));
    filter.push(ALLOW);
    filter
});

const ALWAYS_STOPPED: [c_long; 13] = [
    libc::SYS_gettimeofday,
    libc::SYS_time,
    libc::SYS_alarm,
    libc::SYS_timer_settime,
    libc::SYS_timer_gettime,
    libc::SYS_timer_delete,
    libc::SYS_timerfd_settime,
    libc::SYS_connect,
    libc::SYS_bind,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
];

/// It expects the call's number to be loaded, and leaves it so if the call is another.
fn rule(number: c_long, conditions: &[Condition], action: u32) -> Vec<sock_filter> {
    let low_half = |index: &usize| 16 + 8 * *index as u32;
    let mut body = Vec::new();
    for condition in conditions {
        // A condition that holds jumps over the ALLOW that follows it.
        match condition {
            Condition::NotNull(index) => body.extend([
                load(low_half(index)),
                jump(BPF_JEQ, 0, 0, 3),
                load(low_half(index) + 4),
                jump(BPF_JEQ, 0, 0, 1),
            ]),
            Condition::Positive(index) => body.extend([
                load(low_half(index)),
                jump(BPF_JEQ, 0, 1, 0),
                jump(BPF_JSET, 1 << 31, 0, 1),
            ]),
            Condition::OneOf(index, mask, values) => {
                body.extend([load(low_half(index)), statement(BPF_ALU | BPF_AND, *mask)]);
                let distances = (1..=values.len() as u8).rev();
                body.extend(
                    values.iter().zip(distances).map(|(it, far)| jump(BPF_JEQ, *it, far, 0)),
                );
            }
        }
        body.push(ALLOW);
    }
    body.push(statement(BPF_RET, action));
    body.insert(0, jump(BPF_JEQ, number as u32, 0, body.len() as u8));
    body
}

const ALLOW: sock_filter = statement(BPF_RET, SECCOMP_RET_ALLOW);

/// Loads a word of `seccomp_data`.
const fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_ABS, offset)
}

const fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

const fn jump(test: u32, k: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { jt: if_true, jf: if_false, ..statement(BPF_JMP | test, k) }
}
