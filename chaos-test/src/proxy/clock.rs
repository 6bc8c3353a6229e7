//! The run's clock. Every reading of the time and every wait of the proxy goes through it.
//!
//! Tokio jumps a paused clock whenever its runtime is idle, also while another thread's bytes are
//! on their way, and a client's timeout would then fire wrongly. It does not jump while a blocking
//! task lives, so a hold is a blocking task that waits to be dropped. For traced programs the
//! proxy's runtime runs in real time, and its holds and timers are told to the tracer.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::lock::lock;
use crate::log::Moment;
use crate::tolerances::{
    DEPARTURE_CHECK, HANG_UP_LAG, TIME_TO_ANSWER_A_PROGRAM, VIRTUAL_HANG_UP_LAG,
};
use crate::tracer::{Hold, ShiftedTime, Timer};

/// Times count from the start of the run. Clones share the clock.
#[derive(Clone)]
pub(crate) struct RunClock(Arc<Shared>);

struct Shared {
    origin: Instant,
    ticks: AtomicU64,
    kind: Kind,
}

enum Kind {
    Real,
    Paused {
        runtime: Handle,
        /// All holds without a limit share one blocking task.
        hold: Mutex<Weak<Sender<()>>>,
        idle_checks: IdleChecks,
    },
    Traced(ShiftedTime),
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

/// A virtual clock does not jump until this is dropped. On the real clock it does nothing.
#[must_use]
#[derive(Default)]
pub(crate) struct ClockGuard {
    _release: Option<Arc<Sender<()>>>,
    _hold: Option<Hold>,
}

/// Ends after some real time, during which a virtual clock does not jump. Poll it no more after that.
pub(super) type RealTimer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// Ends at a time on the run's clock.
pub(super) struct Sleep {
    own: Pin<Box<tokio::time::Sleep>>,
    /// It ends the sleep sooner, if the tracer jumps.
    timer: Option<Timer>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match &self.timer {
            Some(timer) if timer.poll(cx.waker()).is_ready() => Poll::Ready(()),
            _ => self.own.as_mut().poll(cx),
        }
    }
}

impl RunClock {
    pub(crate) fn real() -> Self {
        Self::new(std::time::Instant::now().into(), Kind::Real)
    }

    /// The clock of `runtime`, which must be paused.
    pub(crate) fn of_paused(runtime: &Handle, idle_checks: IdleChecks) -> Self {
        let _entered = runtime.enter();
        let (runtime, hold) = (runtime.clone(), Mutex::default());
        Self::new(Instant::now(), Kind::Paused { runtime, hold, idle_checks })
    }

    pub(crate) fn traced() -> Self {
        let origin = std::time::Instant::now();
        Self::new(origin.into(), Kind::Traced(ShiftedTime::since(origin)))
    }

    fn new(origin: Instant, kind: Kind) -> Self {
        Self(Arc::new(Shared { origin, ticks: 1.into(), kind }))
    }

    /// Whether the workload shares the proxy's thread, and work takes no time.
    pub(crate) fn is_paused(&self) -> bool {
        matches!(self.0.kind, Kind::Paused { .. })
    }

    pub(super) fn is_virtual(&self) -> bool {
        !matches!(self.0.kind, Kind::Real)
    }

    pub(crate) fn shifted_time(&self) -> Option<&ShiftedTime> {
        if let Kind::Traced(time) = &self.0.kind { Some(time) } else { None }
    }

    /// How far traced programs are ahead of real time.
    pub(super) fn skipped(&self) -> Duration {
        self.shifted_time().map_or(Duration::ZERO, ShiftedTime::skipped)
    }

    /// May be asked from any thread.
    pub(crate) fn elapsed(&self) -> Duration {
        // Tokio's own reading would follow a paused runtime of the user's.
        let Kind::Paused { runtime, .. } = &self.0.kind else {
            return self.0.origin.into_std().elapsed() + self.skipped();
        };
        let _entered = runtime.enter();
        self.0.origin.elapsed()
    }

    /// A moment later than all that were given out before.
    pub(super) fn now(&self) -> Moment {
        Moment { tick: self.0.ticks.fetch_add(1, Ordering::SeqCst), at: self.elapsed() }
    }

    /// Stays the same for as long as nothing happens.
    pub(crate) fn ticks(&self) -> u64 {
        self.0.ticks.load(Ordering::SeqCst)
    }

    /// The date as a client reads it, for hints.
    pub(super) fn date(&self) -> SystemTime {
        SystemTime::now() + self.skipped()
    }

    /// How long after its limit a client may be seen to leave, and still have kept to it.
    pub(super) fn hang_up_lag(&self) -> Duration {
        if self.is_paused() { VIRTUAL_HANG_UP_LAG } else { HANG_UP_LAG }
    }

    /// How long a server may be silent before a virtual clock takes it to have nothing to say.
    pub(super) fn patience(&self, when_paused: Duration) -> Duration {
        if self.is_paused() { when_paused } else { TIME_TO_ANSWER_A_PROGRAM }
    }

    pub(super) fn sleep(&self, time: Duration) -> Sleep {
        let timer = self.shifted_time().map(|it| it.timer(Some(it.elapsed() + time)));
        Sleep { own: Box::pin(tokio::time::sleep(time)), timer }
    }

    pub(super) fn sleep_until(&self, at: Duration) -> Sleep {
        let own = tokio::time::sleep_until(self.0.origin + at.saturating_sub(self.skipped()));
        Sleep { own: Box::pin(own), timer: self.shifted_time().map(|it| it.timer(Some(at))) }
    }

    /// Ends when it is time to look for what wakes nobody: shortly, or before the tracer jumps.
    pub(super) fn next_look(&self) -> Sleep {
        let timer = self.shifted_time().map(|it| it.timer(None));
        Sleep { own: Box::pin(tokio::time::sleep(DEPARTURE_CHECK)), timer }
    }

    /// Waits for something that wakes nobody. A virtual clock does not move before it has looked.
    pub(super) async fn until<T: Send + 'static>(
        &self,
        look: impl Fn() -> Option<T> + Send + 'static,
    ) -> T {
        let Kind::Paused { idle_checks, .. } = &self.0.kind else {
            loop {
                self.next_look().await;
                if let Some(found) = look() {
                    return found;
                }
            }
        };
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let check = move || !sender.is_closed() && look().map(|it| sender.try_send(it)).is_none();
        lock(&idle_checks.0).push(Box::new(check));
        receiver.recv().await.expect("the check stays until it has sent")
    }

    /// Has a paused clock call this each time that it is about to jump.
    pub(super) fn before_each_jump(&self, work: impl Fn() + Send + 'static) {
        let Kind::Paused { idle_checks, .. } = &self.0.kind else { return };
        lock(&idle_checks.0).push(Box::new(move || {
            work();
            true
        }));
    }

    pub(crate) fn hold(&self) -> ClockGuard {
        let Kind::Paused { runtime, hold, .. } = &self.0.kind else {
            return self.hold_tracer(None);
        };
        let mut shared = lock(hold);
        let release = shared.upgrade().unwrap_or_else(|| {
            let (release, released) = channel();
            runtime.spawn_blocking(move || released.recv());
            Arc::new(release)
        });
        *shared = Arc::downgrade(&release);
        ClockGuard { _release: Some(release), _hold: None }
    }

    pub(crate) async fn hold_during<T>(&self, work: impl Future<Output = T>) -> T {
        let _hold = self.hold();
        work.await
    }

    /// A hold for something that may well stay silent for ever, such as an open stream.
    pub(super) fn hold_at_most(&self, real_time: Duration) -> ClockGuard {
        let Kind::Paused { runtime, .. } = &self.0.kind else {
            return self.hold_tracer(Some(real_time));
        };
        let (release, released) = channel();
        runtime.spawn_blocking(move || released.recv_timeout(real_time));
        ClockGuard { _release: Some(Arc::new(release)), _hold: None }
    }

    fn hold_tracer(&self, limit: Option<Duration>) -> ClockGuard {
        ClockGuard { _release: None, _hold: self.shifted_time().map(|it| it.hold(limit)) }
    }

    /// It holds the clock from now, whether or not it is polled.
    pub(super) fn real_timer(&self, real_time: Duration) -> RealTimer {
        let Kind::Paused { runtime, .. } = &self.0.kind else {
            return Box::pin(self.sleep_held(real_time));
        };
        let (release, released) = channel::<()>();
        let parked = runtime.spawn_blocking(move || released.recv_timeout(real_time));
        Box::pin(async move {
            let _release = release;
            _ = parked.await;
        })
    }

    fn sleep_held(&self, time: Duration) -> impl Future<Output = ()> + use<> {
        let (hold, sleep) = (self.hold_tracer(Some(time)), self.sleep(time));
        async move {
            sleep.await;
            drop(hold);
        }
    }
}

/// A timer whose time may change at each poll. It is absent while it has none, or a paused clock
/// would jump to it.
#[derive(Default)]
pub(super) struct Alarm(Option<(Duration, Sleep)>);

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
            self.0 = at.map(|at| (at, clock.sleep_until(at)));
        }
        let rang = self.0.take_if(|(_, sleep)| Pin::new(sleep).poll(cx).is_ready());
        rang.map_or(Poll::Pending, |_| Poll::Ready(()))
    }
}
