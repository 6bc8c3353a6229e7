//! An upgraded connection, such as a WebSocket. Its handshake stays one open attempt.

use std::sync::Arc;

use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;

use super::gauge::Expectancy;
use super::link::{self, Ending, Endpoint, Link, Side};
use super::recorder::Ticket;
use super::socket::{HangUp, Pass, Wire};

pub(super) struct Tunnel {
    pub(super) client: OnUpgrade,
    pub(super) server: OnUpgrade,
    pub(super) ticket: Ticket,
    pub(super) pass: Pass,
}

impl Endpoint for TokioIo<Upgraded> {}

impl Tunnel {
    /// Connection faults act on the client's socket, so the link here has none.
    pub(super) async fn carry(self, wire: &Wire) {
        let Self { client, server, mut ticket, pass: _pass } = self;
        let Ok((client, server)) = tokio::try_join!(client, server) else { return };
        let (recorder, mut expectancy) = (Arc::clone(ticket.recorder()), Expectancy::default());
        expectancy.briefly(&recorder.clock);
        let mut link = Link::new(TokioIo::new(client), TokioIo::new(server), link::controls().1);
        let note =
            |event| expectancy.note(event, &recorder.clock, || wire.withholds_requests(None));
        let ending = link.run(note).await;
        ticket.end(None);
        if ending == Ending::Broken(Side::Server) {
            wire.hang_up(HangUp::Reset, None);
        }
    }
}
