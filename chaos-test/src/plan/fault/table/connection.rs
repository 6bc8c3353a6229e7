//! The constructors and options of the faults on a connection, or on an HTTP/2 stream.

use std::time::Duration;

use super::{ConnectionFault, Direction, Fault, FaultKind, WebSocketClose};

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

    /// Leaves a connect unanswered, so that it never completes. Transient.
    ///
    /// It applies only on Linux. Connects that are made in the same moment hang together.
    pub fn tcp_connect_hang() -> Self {
        Self::of(FaultKind::ConnectHang)
    }

    /// Varies the writes of `tcp_slicer` by up to this many bytes either way.
    pub fn size_variation(self, bytes: u64) -> Self {
        self.with_option("size_variation", bytes)
    }

    /// Sets the pause between the writes of `tcp_slicer`, or how long `http_held_response` holds.
    pub fn delay(self, value: Duration) -> Self {
        self.with_option("delay", value)
    }

    /// Has `tcp_reset` wait this long after the first data.
    pub fn timeout(self, value: Duration) -> Self {
        self.with_option("timeout", value)
    }

    /// Picks the direction of a `tcp_*` fault: downstream by default.
    pub fn stream(self, value: Direction) -> Self {
        self.with_option_of("the tcp_* faults", "stream", value)
    }
}

/// Faults on a WebSocket. Their schedules count handshakes.
impl Fault {
    /// Forwards the handshake, then sends a close frame with that code. Transient.
    ///
    /// 1006 drops the connection with no frame. Takes [`after_messages`](Self::after_messages).
    pub fn websocket_close(code: u16) -> Self {
        Self::of(FaultKind::WebSocketClose(WebSocketClose { code, after_messages: 0 }))
    }

    /// Has `websocket_close` let that many of the server's messages through first.
    pub fn after_messages(self, count: u64) -> Self {
        self.with_option("after_messages", count)
    }
}

/// Faults on an HTTP/2 request.
impl Fault {
    /// Answers a gRPC call with that status, 1 to 16. `tonic::Code` converts.
    ///
    /// Transient for DEADLINE_EXCEEDED (4), RESOURCE_EXHAUSTED (8), ABORTED (10) and
    /// UNAVAILABLE (14), and permanent for the rest.
    pub fn grpc_status(code: impl Into<i32>) -> Self {
        Self::of(FaultKind::GrpcStatus { code: code.into(), retry_after: None })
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
