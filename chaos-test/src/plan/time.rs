//! The two clocks, and how durations are written and shown.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::typed::choices;

/// Which clock the workload and the faults wait on.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new().clock(Clock::Virtual).run(async |_: Chaos| {
///     tokio::time::sleep(secs(3600)).await; // Over at once.
/// })?;
/// report.assert();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Clock {
    /// Waits take as long as they say.
    #[default]
    Real,
    /// Time jumps ahead whenever everything is waiting for a timer.
    ///
    /// A function must be `async`, stay on one thread, take its time from `tokio::time`, and send
    /// all its traffic through the proxy. A command or a [`Service`](crate::Service) may be in any
    /// language, and needs x86-64 Linux. A function that drives a service stays in real time.
    Virtual,
}

choices!(Clock { Real: "real", Virtual: "virtual" });

/// How a run's time is kept, which depends on its clock and on what it tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    Real,
    /// Tokio's clock is paused. Work takes no time, so every gap is exact.
    Paused,
    /// Programs are traced, and their waits skipped. Work takes real time, so gaps are as noisy as ever.
    Traced,
}

/// That many seconds.
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// That many milliseconds.
pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub(crate) fn whole_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// Shows a duration to the millisecond: `250ms`, `1.5s`, `90s`, `1h`.
pub(crate) struct Brief(pub(crate) Duration);

impl fmt::Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = whole_millis(self.0);
        f.pad(&match ms {
            0..1000 => format!("{ms}ms"),
            _ if ms.is_multiple_of(3_600_000) => format!("{}h", ms / 3_600_000),
            _ if ms.is_multiple_of(1000) => format!("{}s", ms / 1000),
            _ => format!("{}.{}s", ms / 1000, format!("{:03}", ms % 1000).trim_end_matches('0')),
        })
    }
}
