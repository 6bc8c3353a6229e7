//! An upgraded connection, such as a WebSocket. Its handshake stays one open attempt.

use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;

use super::reply::RequestGuard;
use super::state::SharedState;
use super::websocket::ServerSide;
use crate::log::AppliedFaultId;
use crate::plan::WebSocketClose;
use crate::proxy::clock_hold::ClockHold;
use crate::proxy::executor::HangUp;
use crate::proxy::link::{self, Endpoint, Link, LinkEnd, Side};
use crate::proxy::recorder::AttemptGuard;

pub(super) struct Tunnel {
    pub(super) client: OnUpgrade,
    pub(super) server: OnUpgrade,
    pub(super) attempt: AttemptGuard,
    pub(super) close: Option<(AppliedFaultId, WebSocketClose)>,
    pub(super) _guard: RequestGuard,
}

impl Endpoint for TokioIo<Upgraded> {}

impl Tunnel {
    /// Connection faults act on the client's stream, so the link here has none.
    pub(super) async fn relay(mut self, state: &SharedState) {
        let Ok((client, server)) = tokio::try_join!(self.client, self.server) else { return };
        let clock = self.attempt.recorder.clock.clone();
        let mut hold = ClockHold::new(&clock);
        let server = ServerSide::new(TokioIo::new(server), &mut self.attempt, self.close);
        let mut link = Link::new(TokioIo::new(client), server, link::controls().1, clock);
        let end =
            link.run(|event| hold.note(event, || state.lock().withholds_requests(None))).await;
        drop(link);
        self.attempt.finish(None);
        if end == LinkEnd::Broken(Side::Server) {
            state.lock().hang_up(HangUp::Reset, None);
        }
    }
}
