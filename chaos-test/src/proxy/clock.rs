//! The run's clock. Every reading of the time and every wait of the proxy goes through it.
//!
//! Tokio jumps a paused clock whenever its runtime is idle, also while another thread's bytes are
//! on their way, and a client's timeout would then fire wrongly. It does not jump while a blocking
//! task lives, so a hold is a blocking task that waits to be dropped.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use tokio::runtime::Handle;
use tokio::time::{Instant, Sleep};

use super::lock::lock;
use crate::log::Moment;
use crate::tolerances::{DEPARTURE_CHECK, HANG_UP_LAG, VIRTUAL_HANG_UP_LAG};

/// Times count from the start of the run. Clones share the clock.
#[derive(Clone)]
pub(crate) struct RunClock(Arc<Shared>);

struct Shared {
    origin: Instant,
    ticks: AtomicU64,
    /// The paused runtime, on the virtual clock.
    paused: Option<Handle>,
    /// All holds without a limit share one blocking task.
    hold: Mutex<Weak<Sender<()>>>,
    idle_checks: IdleChecks,
}

/// What a paused runtime must look at each time that it is about to jump. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct IdleChecks(Arc<Mutex<Vec<IdleCheck>>>);

/// Returns whether it is still needed.
type IdleCheck = Box<dyn FnMut() -> bool + Send>;

impl IdleChecks {
    /// To be called whenever the runtime's thread parks.
    pub(crate) fn run(&self) {
        lock(&self.0).retain_mut(|check| check());
    }
}

/// Virtual time stands still until this is dropped. On the real clock it does nothing.
#[must_use]
#[derive(Default)]
pub(super) struct ClockGuard {
    _release: Option<Arc<Sender<()>>>,
}

/// Ends after some real time, during which virtual time stands still. Poll it no more after that.
pub(super) type RealTimer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

impl RunClock {
    pub(crate) fn real() -> Self {
        Self::new(std::time::Instant::now().into(), None, IdleChecks::default())
    }

    /// The clock of `runtime`, which must be paused.
    pub(crate) fn of_paused(runtime: &Handle, idle_checks: IdleChecks) -> Self {
        let _entered = runtime.enter();
        Self::new(Instant::now(), Some(runtime.clone()), idle_checks)
    }

    fn new(origin: Instant, paused: Option<Handle>, idle_checks: IdleChecks) -> Self {
        Self(Arc::new(Shared {
            origin,
            ticks: 1.into(),
            paused,
            hold: Mutex::default(),
            idle_checks,
        }))
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.0.paused.is_some()
    }

    /// May be asked from any thread.
    pub(crate) fn elapsed(&self) -> Duration {
        // Tokio's own reading would follow a paused runtime of the user's.
        let Some(runtime) = &self.0.paused else { return self.0.origin.into_std().elapsed() };
        let _entered = runtime.enter();
        self.0.origin.elapsed()
    }

    /// A moment later than all that were given out before.
    pub(super) fn now(&self) -> Moment {
        Moment { tick: self.0.ticks.fetch_add(1, Ordering::SeqCst), at: self.elapsed() }
    }

    /// Stays the same for as long as nothing happens.
    pub(super) fn ticks(&self) -> u64 {
        self.0.ticks.load(Ordering::SeqCst)
    }

    /// The date as a client reads it, for hints.
    pub(super) fn date(&self) -> SystemTime {
        SystemTime::now()
    }

    /// How long after its limit a client may be seen to leave, and still have kept to it.
    pub(super) fn hang_up_lag(&self) -> Duration {
        if self.is_virtual() { VIRTUAL_HANG_UP_LAG } else { HANG_UP_LAG }
    }

    pub(super) fn sleep(&self, time: Duration) -> Sleep {
        tokio::time::sleep(time)
    }

    pub(super) fn sleep_until(&self, at: Duration) -> Sleep {
        tokio::time::sleep_until(self.0.origin + at)
    }

    /// Waits for something that wakes nobody. A virtual clock does not move before it has looked.
    pub(super) async fn until<T: Send + 'static>(
        &self,
        look: impl Fn() -> Option<T> + Send + 'static,
    ) -> T {
        while !self.is_virtual() {
            self.sleep(DEPARTURE_CHECK).await;
            if let Some(found) = look() {
                return found;
            }
        }
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let check = move || !sender.is_closed() && look().map(|it| sender.try_send(it)).is_none();
        lock(&self.0.idle_checks.0).push(Box::new(check));
        receiver.recv().await.expect("the check stays until it has sent")
    }

    /// Has a virtual clock call this each time that it is about to jump.
    pub(super) fn before_each_jump(&self, work: impl Fn() + Send + 'static) {
        lock(&self.0.idle_checks.0).push(Box::new(move || {
            work();
            true
        }));
    }

    pub(super) fn hold(&self) -> ClockGuard {
        let Some(runtime) = &self.0.paused else { return ClockGuard::default() };
        let mut shared = lock(&self.0.hold);
        let release = shared.upgrade().unwrap_or_else(|| {
            let (release, released) = channel();
            runtime.spawn_blocking(move || released.recv());
            Arc::new(release)
        });
        *shared = Arc::downgrade(&release);
        ClockGuard { _release: Some(release) }
    }

    pub(crate) async fn hold_during<T>(&self, work: impl Future<Output = T>) -> T {
        let _hold = self.hold();
        work.await
    }

    /// A hold for something that may well stay silent for ever, such as an open stream.
    pub(super) fn hold_at_most(&self, real_time: Duration) -> ClockGuard {
        let Some(runtime) = &self.0.paused else { return ClockGuard::default() };
        let (release, released) = channel();
        runtime.spawn_blocking(move || released.recv_timeout(real_time));
        ClockGuard { _release: Some(Arc::new(release)) }
    }

    /// It holds the clock from now, whether or not it is polled.
    pub(super) fn real_timer(&self, real_time: Duration) -> RealTimer {
        let Some(runtime) = &self.0.paused else { return Box::pin(self.sleep(real_time)) };
        let (release, released) = channel::<()>();
        let parked = runtime.spawn_blocking(move || released.recv_timeout(real_time));
        Box::pin(async move {
            let _release = release;
            _ = parked.await;
        })
    }
}

/// A timer whose time may change at each poll. It is absent while it has none, or a paused clock
/// would jump to it.
#[derive(Default)]
pub(super) struct Alarm(Option<(Duration, Pin<Box<Sleep>>)>);

impl Alarm {
    /// Wakes the task at that time, and no longer at the one before.
    pub(super) fn set(&mut self, cx: &mut Context<'_>, clock: &RunClock, at: Option<Duration>) {
        if self.poll(cx, clock, at).is_ready() {
            cx.waker().wake_by_ref();
        }
    }

    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        clock: &RunClock,
        at: Option<Duration>,
    ) -> Poll<()> {
        if self.0.as_ref().map(|(set_for, _)| *set_for) != at {
            self.0 = at.map(|at| (at, Box::pin(clock.sleep_until(at))));
        }
        let rang = self.0.take_if(|(_, sleep)| sleep.as_mut().poll(cx).is_ready());
        rang.map_or(Poll::Pending, |_| Poll::Ready(()))
    }
}
