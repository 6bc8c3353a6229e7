//! The run's clock, and what keeps a virtual one from jumping while real work is under way.
//!
//! Tokio jumps a paused clock whenever its runtime is idle, also while another thread's bytes are
//! on their way, and a client's timeout would then fire wrongly. It does not jump while a blocking
//! task lives, so a hold is a blocking task that waits to be dropped.

use std::pin::Pin;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

pub(crate) enum RunClock {
    /// Not tokio's `Instant`, which would follow a paused runtime of the user's own.
    Real {
        origin: std::time::Instant,
    },
    Virtual {
        origin: tokio::time::Instant,
        runtime: Handle,
        shared_hold: Mutex<Weak<Sender<()>>>,
    },
}

/// Virtual time stands still until this is dropped. On the real clock it does nothing.
#[must_use]
pub(crate) struct Hold(
    #[expect(dead_code, reason = "dropping it ends the hold")] Option<Arc<Sender<()>>>,
);

/// Ends after some real time, during which virtual time stands still.
#[must_use]
pub(crate) struct RealTimer(Timer);

enum Timer {
    Real(Pin<Box<tokio::time::Sleep>>),
    Virtual { parked: JoinHandle<()>, _release: Sender<()> },
    Over,
}

impl RunClock {
    pub(crate) fn real() -> Self {
        Self::Real { origin: std::time::Instant::now() }
    }

    /// The clock of `runtime`, which must be paused.
    pub(crate) fn of_paused(runtime: &Handle) -> Self {
        let _entered = runtime.enter();
        Self::Virtual {
            origin: tokio::time::Instant::now(),
            runtime: runtime.clone(),
            shared_hold: Mutex::default(),
        }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        matches!(self, Self::Virtual { .. })
    }

    /// May be asked from any thread.
    pub(crate) fn elapsed(&self) -> Duration {
        match self {
            Self::Real { origin } => origin.elapsed(),
            Self::Virtual { origin, runtime, .. } => {
                let _entered = runtime.enter();
                origin.elapsed()
            }
        }
    }

    pub(crate) fn hold(&self) -> Hold {
        let Self::Virtual { runtime, shared_hold, .. } = self else { return Hold(None) };
        let mut shared = shared_hold.lock().unwrap_or_else(PoisonError::into_inner);
        Hold(Some(shared.upgrade().unwrap_or_else(|| {
            let (release, released) = channel();
            runtime.spawn_blocking(move || released.recv());
            let release = Arc::new(release);
            *shared = Arc::downgrade(&release);
            release
        })))
    }

    /// It holds the clock from now, whether or not it is polled.
    pub(crate) fn real_timer(&self, duration: Duration) -> RealTimer {
        RealTimer(match self {
            Self::Real { .. } => Timer::Real(Box::pin(tokio::time::sleep(duration))),
            Self::Virtual { runtime, .. } => {
                let (release, released) = channel();
                let parked = runtime.spawn_blocking(move || _ = released.recv_timeout(duration));
                Timer::Virtual { parked, _release: release }
            }
        })
    }

    /// A hold for something that may well stay silent for ever, such as an open stream.
    pub(crate) fn hold_at_most(&self, duration: Duration) -> Option<RealTimer> {
        self.is_virtual().then(|| self.real_timer(duration))
    }
}

impl Future for RealTimer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        match &mut self.0 {
            Timer::Real(sleep) => std::task::ready!(sleep.as_mut().poll(context)),
            Timer::Virtual { parked, .. } => _ = std::task::ready!(Pin::new(parked).poll(context)),
            Timer::Over => {}
        }
        self.0 = Timer::Over;
        Poll::Ready(())
    }
}
