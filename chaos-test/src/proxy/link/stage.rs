//! What one fault does to the bytes at the head of a lane. Times are on the run's clock.

use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::event::{Attachment, CloseKind, LinkEvent};
use crate::plan::ConnectionFault;

/// A limited bandwidth is spent in writes that are worth this much time.
const BANDWIDTH_STEP: Duration = Duration::from_millis(5);
/// How much lost time a limited bandwidth makes up for, so that a late timer does not lower it.
const BANDWIDTH_CATCH_UP: Duration = Duration::from_millis(100);
/// Timers tick in milliseconds, so shorter pauses between slices hold on average.
const SLICER_CATCH_UP: Duration = Duration::from_millis(2);

impl ConnectionFault {
    pub(crate) fn drops_data(self) -> bool {
        matches!(self, Self::Timeout { .. } | Self::Reset { .. })
    }
}

pub(super) enum Allowance {
    Bytes(usize),
    NotBefore(Duration),
    Nothing,
}

pub(super) struct Stage {
    pub(super) id: usize,
    fault: ConnectionFault,
    attachment: Attachment,
    random: ChaCha8Rng,
    /// When the fault got its present settings.
    since: Duration,
    fired_at: Option<Duration>,
    /// The connection must end now.
    spent: bool,
    passed: u64,
    /// When the bytes that have passed are paid for.
    free_at: Duration,
    /// The latency of the chunk at the head.
    drawn_delay: Option<Duration>,
    left_in_slice: u64,
}

impl Stage {
    pub(super) fn new(attachment: Attachment, now: Duration) -> Self {
        Self {
            id: attachment.id,
            fault: attachment.fault,
            attachment,
            random: ChaCha8Rng::seed_from_u64(attachment.seed),
            since: now,
            fired_at: None,
            spent: false,
            passed: 0,
            free_at: now,
            drawn_delay: None,
            left_in_slice: 0,
        }
    }

    pub(super) fn alter(&mut self, fault: ConnectionFault, now: Duration) {
        if fault != self.fault {
            (self.fault, self.since, self.free_at) = (fault, now, now);
            (self.drawn_delay, self.left_in_slice) = (None, 0);
        }
    }

    /// Returns whether the stage must stay, to end the connection.
    pub(super) fn detach(&mut self) -> bool {
        self.spent |= match self.fault {
            ConnectionFault::Timeout { .. } | ConnectionFault::Down => true,
            ConnectionFault::Reset { .. } => self.fired_at.is_some(),
            _ => false,
        };
        self.spent
    }

    pub(super) fn fire(&mut self, now: Duration, observe: &mut dyn FnMut(LinkEvent)) {
        if self.fired_at.is_none() {
            self.fired_at = Some(now);
            observe(LinkEvent::Fired(Attachment { fault: self.fault, ..self.attachment }));
        }
    }

    /// When and how it ends the connection, if that is known.
    pub(super) fn cut(&self) -> Option<(Duration, CloseKind)> {
        match self.fault {
            ConnectionFault::Reset { .. } if self.spent => Some((self.since, CloseKind::Reset)),
            ConnectionFault::Reset { timeout } => {
                Some((self.fired_at? + timeout, CloseKind::Reset))
            }
            ConnectionFault::Down => Some((self.since, CloseKind::Close)),
            _ if self.spent => Some((self.since, CloseKind::Close)),
            ConnectionFault::Timeout { timeout } if !timeout.is_zero() => {
                Some((self.since + timeout, CloseKind::Close))
            }
            _ => None,
        }
    }

    pub(super) fn drops_data(&self) -> bool {
        self.fault.drops_data()
    }

    pub(super) fn drops_the_close(&self) -> bool {
        match self.fault {
            ConnectionFault::Timeout { .. } => true,
            ConnectionFault::Reset { .. } => self.fired_at.is_some(),
            _ => false,
        }
    }

    pub(super) fn is_latency(&self) -> bool {
        matches!(self.fault, ConnectionFault::Latency { .. })
    }

    pub(super) fn paces(&self) -> bool {
        matches!(self.fault, ConnectionFault::Bandwidth { .. } | ConnectionFault::Slicer { .. })
    }

    /// How late the chunk at the head is.
    pub(super) fn delay(&mut self) -> Duration {
        let ConnectionFault::Latency { latency, jitter } = self.fault else {
            return Duration::ZERO;
        };
        *self.drawn_delay.get_or_insert_with(|| {
            let micros = |duration: Duration| duration.as_micros() as u64;
            Duration::from_micros(around(&mut self.random, micros(latency), micros(jitter)))
        })
    }

    pub(super) fn next_chunk(&mut self) {
        self.drawn_delay = None;
    }

    pub(super) fn close_delay(&self) -> Option<Duration> {
        match self.fault {
            ConnectionFault::SlowClose { delay } => Some(delay),
            _ => None,
        }
    }

    /// How many of `waiting` bytes may go now. No credit is earned before `busy_since`.
    pub(super) fn allow(
        &mut self,
        waiting: usize,
        busy_since: Duration,
        now: Duration,
    ) -> Allowance {
        let at_most = |bytes: u64| Allowance::Bytes(bytes.min(waiting as u64) as usize);
        let mut forget_before = |catch_up| {
            self.free_at = self.free_at.max(busy_since).max(now.saturating_sub(catch_up));
            self.free_at
        };
        match self.fault {
            ConnectionFault::Bandwidth { kilobytes_per_second: 0 } => Allowance::Nothing,
            ConnectionFault::Bandwidth { kilobytes_per_second: rate } => {
                let start = forget_before(BANDWIDTH_CATCH_UP);
                let step = bytes_in(BANDWIDTH_STEP, rate).min(waiting as u64);
                match start + time_for(step, rate) {
                    due if due > now => Allowance::NotBefore(due),
                    _ => at_most(bytes_in(now - start, rate)),
                }
            }
            ConnectionFault::Slicer { average_size, size_variation, .. } => {
                let due = forget_before(SLICER_CATCH_UP);
                if due > now {
                    return Allowance::NotBefore(due);
                }
                if self.left_in_slice == 0 {
                    self.left_in_slice = around(&mut self.random, average_size, size_variation);
                }
                at_most(self.left_in_slice)
            }
            ConnectionFault::LimitData { bytes } if self.passed >= bytes => {
                self.spent = true;
                Allowance::NotBefore(now)
            }
            ConnectionFault::LimitData { bytes } => at_most(bytes - self.passed),
            _ => Allowance::Bytes(waiting),
        }
    }

    pub(super) fn sent(&mut self, count: u64) {
        self.passed += count;
        match self.fault {
            ConnectionFault::Bandwidth { kilobytes_per_second: rate } => {
                self.free_at += time_for(count, rate);
            }
            ConnectionFault::Slicer { delay, .. } => {
                self.left_in_slice -= count;
                if self.left_in_slice == 0 {
                    self.free_at += delay;
                }
            }
            ConnectionFault::LimitData { bytes } => self.spent |= self.passed >= bytes,
            _ => {}
        }
    }
}

/// A uniform draw from `middle ± spread`, raised to zero.
fn around(random: &mut ChaCha8Rng, middle: u64, spread: u64) -> u64 {
    let (middle, spread) = (u128::from(middle), u128::from(spread));
    let offset = u128::from(random.next_u64()) % (2 * spread + 1);
    u64::try_from((middle + offset).saturating_sub(spread)).unwrap_or(u64::MAX)
}

fn bytes_in(time: Duration, kilobytes_per_second: u64) -> u64 {
    let bytes = time.as_nanos() * u128::from(kilobytes_per_second) / 1_000_000;
    u64::try_from(bytes).unwrap_or(u64::MAX)
}

fn time_for(bytes: u64, kilobytes_per_second: u64) -> Duration {
    Duration::from_nanos((bytes * 1_000_000).div_ceil(kilobytes_per_second))
}
