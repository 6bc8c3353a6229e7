//! Works through a list on several threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// Calls `work` with each index below `count`, on up to `jobs` threads, of which the caller's is
/// one. After an error no further index is started.
pub(crate) fn for_each_index<E: Send>(
    count: usize,
    jobs: u64,
    work: impl Fn(usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let next = AtomicUsize::new(0);
    let worker = || {
        while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|i| *i < count) {
            if let Err(error) = work(index) {
                next.store(count, Ordering::Relaxed);
                return Err(error);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..jobs.min(count as u64)).filter_map(spawn).collect();
        others.into_iter().fold(worker(), |result, other| {
            result.and(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    })
}
