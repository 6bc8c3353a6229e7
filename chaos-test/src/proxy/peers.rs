//! Counts callers that may be at work side by side: connections, streams or wrapped futures.

use std::sync::Arc;

use super::Recorder;
use crate::tolerances::{SIBLING_LAG, SIBLING_ROUNDS, VIRTUAL_SIBLING_ROUNDS};

#[derive(Default)]
pub(super) struct Peers(Arc<()>);

/// Counts as one until it is dropped.
pub(super) struct Peer {
    _counted: Arc<()>,
}

impl Peers {
    pub(super) fn join(&self) -> Peer {
        Peer { _counted: Arc::clone(&self.0) }
    }

    pub(super) fn count(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Waits until no new connection or request is coming in.
    pub(super) async fn wait_until_quiet(&self, recorder: &Recorder) {
        let signs = || (self.count(), recorder.read(|log| log.attempts.len()));
        // A client on the proxy's own thread has sent all that it can once the runtime has turned.
        let is_paused = recorder.clock.is_paused();
        for _ in 0..if is_paused { VIRTUAL_SIBLING_ROUNDS } else { SIBLING_ROUNDS } {
            let before = signs();
            tokio::task::yield_now().await;
            if self.count() > 1 && !is_paused {
                recorder.clock.sleep(SIBLING_LAG).await;
            }
            if signs() == before {
                break;
            }
        }
    }
}
