//! What the benchmarks measure with.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The most that ten times the work may take, and still count as linear.
pub const LINEAR: f64 = 13.0;

/// Keeps count of the targets that a benchmark misses.
#[derive(Default)]
pub struct Targets {
    missed: bool,
}

impl Targets {
    /// Prints one result.
    pub fn report(&mut self, met: bool, figures: impl std::fmt::Display) {
        println!("{:6}  {figures}", if met { "ok" } else { "MISSED" });
        self.missed |= !met;
    }

    pub fn exit_code(self) -> ExitCode {
        if self.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

/// The median figure of each contender. They take turns, so that a change in the machine's load
/// falls on all alike.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut() -> f64; N],
) -> [f64; N] {
    let mut figures = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (contender, figures) in contenders.iter_mut().zip(&mut figures) {
            figures.push(contender());
        }
    }
    figures.map(|mut figures| {
        figures.sort_by(f64::total_cmp);
        figures[rounds / 2]
    })
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    drop(work());
    started.elapsed().as_secs_f64()
}

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    seconds(work) * 1000.0
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

/// Runs `work` beside that many busy threads.
pub fn under_load<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn own_status() -> String {
    std::fs::read_to_string("/proc/self/status").expect("this needs Linux")
}

fn number_in(status: &str, field: &str) -> f64 {
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("it is listed");
    line.trim().trim_end_matches("kB").trim().parse().expect("it is a number")
}

pub fn peak_memory_mib() -> f64 {
    peak_memory_mib_in(&own_status())
}

/// `status` is the text of a process's `/proc/<pid>/status`.
pub fn peak_memory_mib_in(status: &str) -> f64 {
    number_in(status, "VmHWM:") / 1024.0
}

/// Runs `work`, and reports whether it left a thread or a descriptor behind.
pub fn without_leaks<T>(targets: &mut Targets, work: impl FnOnce() -> T) -> T {
    // The first runtime opens tokio's signal sockets, which last as long as the process.
    drop(tokio::runtime::Builder::new_current_thread().enable_all().build());
    let before = handles_when_quiet();
    let result = work();
    let after = handles_when_quiet();
    targets.report(
        after.0 <= before.0 && after.1 <= before.1,
        format!("threads and descriptors: {before:?} before, {after:?} after"),
    );
    result
}

/// A run's last threads end a moment after it.
fn handles_when_quiet() -> (usize, usize) {
    std::thread::sleep(Duration::from_secs(1));
    handles()
}

/// The process's threads and open descriptors.
fn handles() -> (usize, usize) {
    let descriptors = std::fs::read_dir("/proc/self/fd").expect("this needs Linux").count();
    (number_in(&own_status(), "Threads:") as usize, descriptors)
}
