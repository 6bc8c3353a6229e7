//! Shifts the clock of a program without ever stopping it to read the time.
//!
//! Programs read the clock through the vDSO, a small library that the kernel maps into each. Before
//! a program's first instruction, its copy gets our code in the unused bytes at its end, and its
//! table of symbols is pointed there. A jump then only writes one number into that code.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use libc::pid_t;

use super::memory::{Memory, number};
use super::sys::{self, layout};

/// Every 64-bit process gets the same vDSO, so the harness's own is the pattern for all.
static PATCHED: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
    let own = std::process::id() as pid_t;
    let (memory, place) = (Memory::of(own).ok()?, Vdso::of(own).ok()?.0);
    let image = memory.bytes(place.start, (place.end - place.start) as usize)?;
    patched(image, &memory.bytes(sys::shifted_clock as *const () as u64, layout::LENGTH)?)
});

pub(super) fn patched_image() -> io::Result<&'static [u8]> {
    PATCHED.as_deref().ok_or_else(|| io::Error::other("the kernel's vDSO cannot be changed"))
}

/// Its addresses in one process.
#[derive(Clone)]
pub(super) struct Vdso(pub(super) Range<u64>);

impl Vdso {
    pub(super) fn of(process: pid_t) -> io::Result<Self> {
        let maps = fs::read(format!("/proc/{process}/maps"))?;
        let maps = String::from_utf8_lossy(&maps);
        let place = maps.lines().rfind(|line| line.ends_with(" [vdso]")).and_then(|line| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        });
        place.map(Self).ok_or_else(|| io::Error::other("it has no vDSO"))
    }

    pub(super) fn patch(&self, memory: &Memory) -> io::Result<()> {
        const ELF_HEADER: usize = 64;
        let image = patched_image()?;
        match memory.bytes(self.0.start, ELF_HEADER) {
            Some(header) if image.starts_with(&header) => memory.write(self.0.start, image),
            _ => Err(io::Error::other("its vDSO is not the 64-bit one")),
        }
    }

    pub(super) fn set_skipped(&self, memory: &Memory, skipped: Duration) {
        let address = self.0.end - (layout::LENGTH - layout::SKIPPED) as u64;
        // It fails only for a process that is ending.
        _ = memory.write(address, &(skipped.as_nanos() as u64).to_le_bytes());
    }
}

/// The numbers are those of ELF's 64-bit structures. A vDSO is linked at address zero.
fn patched(mut image: Vec<u8>, code: &[u8]) -> Option<Vec<u8>> {
    const PT_LOAD: usize = 1;
    const SHT_DYNSYM: usize = 11;
    let original = image.clone();
    let field = |at: usize, size: usize| Some(number(original.get(at..at + size)?) as usize);
    let (length, start) = (image.len(), image.len() - code.len());
    image[start..].copy_from_slice(code);
    let mut set = |at: usize, value: usize| image[at..at + 8].copy_from_slice(&value.to_le_bytes());

    let (segments, sections) = (field(32, 8)?, field(40, 8)?);
    let mut segments = (0..field(56, 2)?).map(|index| segments + index * 56);
    let loaded = segments.find(|at| field(*at, 4) == Some(PT_LOAD))?;
    if field(loaded + 16, 8)? != 0 || field(loaded + 40, 8)? > start {
        return None;
    }
    // Some programs refuse a symbol that lies outside the segment.
    set(loaded + 32, length);
    set(loaded + 40, length);

    let section = |index: usize| sections + index * 64;
    let symbols =
        (0..field(60, 2)?).map(section).find(|at| field(at + 4, 4) == Some(SHT_DYNSYM))?;
    let names = field(section(field(symbols + 40, 4)?) + 24, 8)?;
    let (first, size) = (field(symbols + 24, 8)?, field(symbols + 32, 8)?);
    let mut kernels_own = None;
    for symbol in (first..first + size).step_by(24) {
        let name = original.get(names + field(symbol, 4)?..)?.split(|byte| *byte == 0).next()?;
        let ours = match name.strip_prefix(b"__vdso_").unwrap_or(name) {
            b"clock_gettime" => {
                kernels_own = field(symbol + 8, 8);
                layout::CLOCK_GETTIME
            }
            b"gettimeofday" => layout::GETTIMEOFDAY,
            b"time" => layout::TIME,
            _ => continue,
        };
        set(symbol + 8, start + ours);
    }
    set(start + layout::ORIGINAL, kernels_own?.wrapping_sub(start));
    Some(image)
}
