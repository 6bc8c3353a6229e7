//! The ends of a link, and how each is closed.

use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;

use super::event::CloseKind;
use crate::proxy::RunClock;
use crate::tolerances::LINGER;

/// One end of a link.
pub(crate) trait Endpoint: AsyncRead + AsyncWrite + Unpin {
    /// Makes the peer see a reset when this is dropped.
    fn reset_on_drop(&mut self) {}

    /// Whether the peer turned down the last write. Nothing else tells a peer that has left from
    /// one that has only finished sending.
    fn was_refused(&mut self) -> bool {
        false
    }
}

impl Endpoint for TcpStream {
    fn reset_on_drop(&mut self) {
        // It fails only on a socket that is dead already.
        _ = self.set_zero_linger();
    }

    fn was_refused(&mut self) -> bool {
        !matches!(self.take_error(), Ok(None))
    }
}

impl Endpoint for DuplexStream {}

/// Lets the peer see that the connection is over.
pub(crate) async fn end(mut endpoint: impl Endpoint, kind: CloseKind, clock: &RunClock) {
    if kind == CloseKind::Reset {
        return endpoint.reset_on_drop();
    }
    // Input that meets a dropped socket turns the close into a reset, which loses unsent output.
    if endpoint.shutdown().await.is_ok() && endpoint.read_u8().await.is_ok() {
        let mut sink = io::sink();
        tokio::select! { _ = io::copy(&mut endpoint, &mut sink) => {} () = clock.sleep(LINGER) => {} }
    }
}
