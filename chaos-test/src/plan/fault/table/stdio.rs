//! The constructors of the faults of an MCP server that speaks over stdio.

use std::time::Duration;

use super::{Fault, FaultKind, StdioFault};

/// Faults for a dependency that is reached over [stdio](crate::Dependency::stdio).
impl Fault {
    /// The server's process exits with code 1, before the server has the call. Every other call
    /// that it has yet to answer is lost too. Transient. Takes [`after_call`](Self::after_call).
    pub fn stdio_exit() -> Self {
        Self::of(FaultKind::Stdio(StdioFault::Exit { after_call: false }))
    }

    /// Makes `stdio_exit` come after the server has acted on the call, and before its answer.
    pub fn after_call(self, value: bool) -> Self {
        self.with_option("after_call", value)
    }

    /// The call gets no answer. Later calls do. Transient.
    pub fn stdio_hang() -> Self {
        Self::of(FaultKind::Stdio(StdioFault::Hang))
    }

    /// Forwards, and gives the answer that late, even if the client has moved on. Degrading.
    pub fn stdio_late_reply(delay: Duration) -> Self {
        Self::of(FaultKind::Stdio(StdioFault::LateReply { delay }))
    }

    /// Writes the answer in pieces that split characters. Degrading.
    pub fn stdio_split() -> Self {
        Self::of(FaultKind::Stdio(StdioFault::Split))
    }

    /// Writes a log line to stdout before the answer. Degrading.
    pub fn stdio_noise() -> Self {
        Self::of(FaultKind::Stdio(StdioFault::Noise))
    }

    /// Writes that many bytes to stderr before the answer, which blocks if nobody reads. Degrading.
    pub fn stdio_stderr_flood(bytes: u64) -> Self {
        Self::of(FaultKind::Stdio(StdioFault::StderrFlood { bytes }))
    }
}
