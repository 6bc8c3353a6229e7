//! The time that programs see, and the harness's own timers and holds on it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::lock::lock;

/// Real time since the start of the run, plus all that was skipped. Clones share it.
#[derive(Clone)]
pub(crate) struct ShiftedTime(Arc<Shared>);

struct Shared {
    origin: Instant,
    skipped_nanos: AtomicU64,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    last_id: u64,
    /// By id, each with the real time at which it lapses.
    holds: HashMap<u64, Option<Instant>>,
    /// One with no time rings before a jump.
    timers: HashMap<u64, (Option<Duration>, Option<Waker>)>,
}

/// There is no jump until this is dropped.
#[must_use]
pub(crate) struct Hold(ShiftedTime, u64);

/// No jump passes it.
pub(crate) struct Timer(ShiftedTime, u64);

impl ShiftedTime {
    pub(crate) fn since(origin: Instant) -> Self {
        Self(Arc::new(Shared { origin, skipped_nanos: 0.into(), waiters: Mutex::default() }))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.0.origin.elapsed() + self.skipped()
    }

    pub(crate) fn skipped(&self) -> Duration {
        Duration::from_nanos(self.0.skipped_nanos.load(Ordering::SeqCst))
    }

    /// `limit` is in real time.
    pub(crate) fn hold(&self, limit: Option<Duration>) -> Hold {
        let (mut waiters, id) = self.new_waiter();
        waiters.holds.insert(id, limit.map(|limit| Instant::now() + limit));
        Hold(self.clone(), id)
    }

    /// With no time, it rings when the clock is about to jump.
    pub(crate) fn timer(&self, at: Option<Duration>) -> Timer {
        let (mut waiters, id) = self.new_waiter();
        waiters.timers.insert(id, (at, None));
        Timer(self.clone(), id)
    }

    pub(super) fn skip(&self, time: Duration) {
        self.0.skipped_nanos.fetch_add(time.as_nanos() as u64, Ordering::SeqCst);
    }

    pub(super) fn is_held(&self) -> bool {
        self.waiters().holds.values().any(|lapse| lapse.is_none_or(|it| it > Instant::now()))
    }

    pub(super) fn next_timer(&self) -> Option<Duration> {
        self.waiters().timers.values().filter_map(|(at, _)| *at).min()
    }

    /// Wakes and removes the timers that `is_due` picks, and says whether there were any.
    pub(super) fn ring(&self, is_due: impl Fn(Option<Duration>) -> bool) -> bool {
        let due: Vec<_> = self.waiters().timers.extract_if(|_, (at, _)| is_due(*at)).collect();
        for waker in due.iter().filter_map(|(_, (_, waker))| waker.as_ref()) {
            waker.wake_by_ref();
        }
        !due.is_empty()
    }

    fn new_waiter(&self) -> (MutexGuard<'_, Waiters>, u64) {
        let mut waiters = self.waiters();
        waiters.last_id += 1;
        let id = waiters.last_id;
        (waiters, id)
    }

    fn waiters(&self) -> MutexGuard<'_, Waiters> {
        lock(&self.0.waiters)
    }
}

impl Timer {
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        let mut waiters = self.0.waiters();
        let Some((_, known)) = waiters.timers.get_mut(&self.1) else { return Poll::Ready(()) };
        *known = Some(waker.clone());
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // Dropping a waker may drop a task and its timers, so that must come after the lock.
        let _removed = self.0.waiters().timers.remove(&self.1);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.waiters().holds.remove(&self.1);
    }
}
