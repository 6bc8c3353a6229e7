//! Reads and writes a traced process's memory, which need not be stopped for it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use libc::pid_t;

/// Later than any run ends, and small enough to add to.
const NEVER: Duration = Duration::from_secs(1 << 40);

pub(super) struct Memory(File);

/// How a structure holds the part of a second that follows its seconds.
#[derive(Clone, Copy)]
pub(super) enum TimeForm {
    Timespec = 1,
    Timeval = 1000,
}

impl Memory {
    pub(super) fn of(process: pid_t) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("/proc/{process}/mem")).map(Self)
    }

    pub(super) fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    /// None if the kernel would refuse it.
    pub(super) fn time(&self, address: u64, form: TimeForm) -> Option<Duration> {
        let bytes = self.bytes(address, 16)?;
        let (seconds, nanos) = (number(&bytes[..8]), number(&bytes[8..]).checked_mul(form as u64)?);
        let is_valid = seconds.cast_signed() >= 0 && nanos < 1_000_000_000;
        is_valid.then(|| Duration::new(seconds, nanos as u32).min(NEVER))
    }

    /// A null address is an answer that the program did not ask for.
    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        if address == 0 { Ok(()) } else { self.0.write_all_at(bytes, address) }
    }

    pub(super) fn write_times(&self, address: u64, form: TimeForm, times: &[Duration]) {
        let words = |it: &Duration| [it.as_secs(), u64::from(it.subsec_nanos()) / form as u64];
        let bytes: Vec<_> = times.iter().flat_map(words).flat_map(u64::to_le_bytes).collect();
        _ = self.write(address, &bytes);
    }
}

/// Of up to eight bytes.
pub(super) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, byte| high << 8 | u64::from(*byte))
}
