use std::time::Duration;

use super::{Class, Fault, FaultKind};

/// Which bytes a connection fault acts on. See [`Fault::stream`].
///
/// ```
/// use chaos_test::prelude::*;
///
/// // The connection breaks inside the request, so the dependency never sees it.
/// let cut = Fault::tcp_limit_data(3).stream(Direction::Upstream);
/// let session = Experiment::new().fault(cut).expect(Expect::gives_up()).start()?;
/// let outcome = reqwest::blocking::get(session.url());
/// session.finish(outcome).assert();
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// From the dependency to the client.
    #[default]
    Downstream,
    /// From the client to the dependency.
    Upstream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionFault {
    Latency { latency: Duration, jitter: Duration },
    Bandwidth { kilobytes_per_second: u64 },
    Slicer { average_size: u64, size_variation: u64, delay: Duration },
    SlowClose { delay: Duration },
    Timeout { timeout: Duration },
    Reset { timeout: Duration },
    LimitData { bytes: u64 },
    Down,
}

impl ConnectionFault {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Latency { .. } => "tcp_latency",
            Self::Bandwidth { .. } => "tcp_bandwidth",
            Self::Slicer { .. } => "tcp_slicer",
            Self::SlowClose { .. } => "tcp_slow_close",
            Self::Timeout { .. } => "tcp_timeout",
            Self::Reset { .. } => "tcp_reset",
            Self::LimitData { .. } => "tcp_limit_data",
            Self::Down => "tcp_down",
        }
    }

    pub(crate) fn class(self) -> Class {
        match self {
            Self::Latency { .. }
            | Self::Bandwidth { .. }
            | Self::Slicer { .. }
            | Self::SlowClose { .. } => Class::Degrading,
            Self::Timeout { .. } | Self::Reset { .. } | Self::LimitData { .. } | Self::Down => {
                Class::Transient
            }
        }
    }
}

/// Faults on a connection to a TCP or HTTP dependency. Their schedules count connections, and
/// [`stream`](Self::stream) picks their direction.
impl Fault {
    fn on_connection(fault: ConnectionFault) -> Self {
        Self::of(FaultKind::Connection { fault, direction: Direction::Downstream })
    }

    /// Makes each byte late. Degrading. Takes [`jitter`](Self::jitter).
    pub fn tcp_latency(latency: Duration) -> Self {
        Self::on_connection(ConnectionFault::Latency { latency, jitter: Duration::ZERO })
    }

    /// Limits the connection to `rate` KB/s, of 1,000 bytes each. Zero stalls it. Degrading.
    pub fn tcp_bandwidth(rate: u64) -> Self {
        Self::on_connection(ConnectionFault::Bandwidth { kilobytes_per_second: rate })
    }

    /// Sends the data in small writes. Degrading.
    ///
    /// Takes [`size_variation`](Self::size_variation) and [`delay`](Self::delay).
    pub fn tcp_slicer(average_size: u64) -> Self {
        let delay = Duration::ZERO;
        Self::on_connection(ConnectionFault::Slicer { average_size, size_variation: 0, delay })
    }

    /// Makes the close late. Degrading.
    pub fn tcp_slow_close(delay: Duration) -> Self {
        Self::on_connection(ConnectionFault::SlowClose { delay })
    }

    /// Drops the data and closes after `timeout`. Zero is a half-open black hole. Transient.
    pub fn tcp_timeout(timeout: Duration) -> Self {
        Self::on_connection(ConnectionFault::Timeout { timeout })
    }

    /// Resets the connection at its first data. Transient. Takes [`timeout`](Self::timeout).
    pub fn tcp_reset() -> Self {
        Self::on_connection(ConnectionFault::Reset { timeout: Duration::ZERO })
    }

    /// Lets exactly that many bytes through, then closes. Transient.
    pub fn tcp_limit_data(bytes: u64) -> Self {
        Self::on_connection(ConnectionFault::LimitData { bytes })
    }

    /// Drops the connection. Transient.
    ///
    /// With [`Schedule::during`](crate::Schedule::during) the port refuses connections for that
    /// time, and open ones drop.
    pub fn tcp_down() -> Self {
        Self::on_connection(ConnectionFault::Down)
    }
}

/// Faults on an HTTP/2 request.
impl Fault {
    /// Answers a gRPC call with that status, 1 to 16. `tonic::Code` converts.
    ///
    /// Transient for DEADLINE_EXCEEDED (4), RESOURCE_EXHAUSTED (8), ABORTED (10) and
    /// UNAVAILABLE (14), and permanent for the rest.
    pub fn grpc_status(code: impl Into<i32>) -> Self {
        Self::of(FaultKind::GrpcStatus { code: code.into() })
    }

    /// Resets the request's stream with REFUSED_STREAM. Transient.
    pub fn http2_refused_stream() -> Self {
        Self::of(FaultKind::Http2RefusedStream)
    }

    /// Sends GOAWAY and leaves the request unanswered. Transient.
    pub fn http2_goaway() -> Self {
        Self::of(FaultKind::Http2Goaway)
    }
}
