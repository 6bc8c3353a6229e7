//! File descriptors. A connection takes up to four in this process, and a soft limit is often 1,024.

use std::io;

use socket2::{Domain, Socket, Type};

use super::Recorder;
use crate::plan::Reason;

/// What a run asks for. Programs inherit the limit, and some close each possible descriptor in turn.
pub(crate) const FOR_A_RUN: u64 = 65_536;

/// Raises the soft limit towards `wanted`, as far as the system allows.
#[cfg(unix)]
pub(crate) fn raise_limit(wanted: u64) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS refuses more than this, whatever its hard limit says.
    const OPEN_MAX: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    for limit in [wanted, OPEN_MAX].map(|limit| limit.min(maximum.unwrap_or(u64::MAX))) {
        if current.is_none_or(|current| current >= limit)
            || setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok()
        {
            return;
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn raise_limit(_: u64) {}

/// Ends the run if opening a connection failed for want of a descriptor, or has left too few.
///
/// A mock server or a Rust workload may be the next to need one, and its failure would pass for the
/// client's.
pub(super) fn check<T>(recorder: &Recorder, opened: &io::Result<T>) {
    let spare = || {
        let first = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        Ok([first.try_clone()?, first.try_clone()?])
    };
    if opened.as_ref().is_err_and(ran_out) || spare().is_err_and(|error| ran_out(&error)) {
        let message = "the harness ran out of file descriptors; raise the limit with `ulimit -n`, \
                       or open fewer connections at once";
        recorder.lock().fail(Reason::ProxyStartFailed, message.to_owned());
    }
}

fn ran_out(error: &io::Error) -> bool {
    // ENFILE and EMFILE, or WSAEMFILE.
    let codes: &[i32] = if cfg!(windows) { &[10024] } else { &[23, 24] };
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}
