//! One request's way through the proxy.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::{Request, Response, Version, request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;

use super::connection::Connection;
use super::content::{self, ReplyBody, RequestReading};
use super::headers::{readdress, strip_hop_by_hop};
use super::recorder::{Ticket, Wait};
use super::upload::Upload;
use crate::inject::{Action, Strike};
use crate::log::{Arrival, Failure, FailureKind, Hint, Origin, Reach};
use crate::plan::{Class, Fault};
use crate::protocol::facts::Asked;
use crate::protocol::http as made_up;

/// How long a request whose client has paused its upload may hold the virtual clock.
const PATIENCE_WITH_A_DUPLEX_CALL: Duration = Duration::from_secs(1);

struct Exchange {
    connection: Arc<Connection>,
    ticket: Ticket,
    asked: Asked,
}

pub(super) async fn exchange(
    connection: Arc<Connection>,
    arrival: Arrival,
    request: Request<Incoming>,
) -> Result<Response<ReplyBody>, Infallible> {
    let wire = Arc::clone(&connection.wire);
    match respond(connection, arrival, request).await {
        Some(response) => Ok(response),
        None => {
            wire.close();
            std::future::pending().await
        }
    }
}

/// None closes the connection.
async fn respond(
    connection: Arc<Connection>,
    arrival: Arrival,
    request: Request<Incoming>,
) -> Option<Response<ReplyBody>> {
    let recorder = &connection.port.recorder;
    let (head, incoming) = request.into_parts();
    recorder.note_secrets(&head.headers);
    let reading =
        RequestReading::new(connection.port.route.dependency, &head, arrival.connected.is_none());
    let mut upload = Upload::new(recorder, arrival, reading, incoming);
    let busy = recorder.busy();
    let (ticket, decision, asked) = upload.admit().await?;
    drop(busy);

    let mut exchange = Exchange { connection, ticket, asked };
    exchange.ticket.delay(&decision).await;
    match decision.strike {
        Some(strike) if matches!(strike.action, Action::LoseResponse | Action::Transform) => {
            exchange.forward_and_strike(head, upload, strike).await
        }
        Some(strike) => {
            upload.discard().await;
            exchange.strike(strike).await
        }
        None if decision.session_is_gone => {
            upload.discard().await;
            let failure = Failure::of_upstream(FailureKind::UpstreamError, None);
            Some(exchange.answer(&Fault::mcp_session_expired(), |_| Some(failure)))
        }
        None => {
            let (response, origin) = exchange.forward(head, upload).await?;
            Some(exchange.relay(response, origin))
        }
    }
}

impl Exchange {
    /// Carries out a fault that keeps the request from the upstream.
    async fn strike(
        mut self,
        Strike { touch, fault, action }: Strike,
    ) -> Option<Response<ReplyBody>> {
        self.ticket.fire(touch);
        self.ticket.blame_leaving_on(Some(touch));
        match action {
            Action::Hang => self.ticket.hold(touch, Wait::Forever).await,
            Action::Close { after } if !after.is_zero() => {
                self.ticket.hold(touch, Wait::For(after)).await
            }
            _ => {}
        }
        self.let_siblings_arrive().await;
        if action == Action::Answer {
            let fails = fault.class() != Class::Degrading;
            return Some(self.answer(&fault, |hint| fails.then(|| Failure::injected(touch, hint))));
        }
        self.ticket.end(Some(Failure::injected(touch, None)));
        if action == Action::Reset {
            self.connection.wire.reset();
        }
        None
    }

    /// Requests that were sent along with this one must be logged before its failure is, or they
    /// would look like retries of it.
    async fn let_siblings_arrive(&self) {
        let mut peers = 0;
        while std::mem::replace(&mut peers, self.connection.peers()) < peers {
            tokio::task::yield_now().await;
        }
        self.ticket.update(|attempt| attempt.arrival.peers = attempt.arrival.peers.max(peers));
    }

    fn answer(
        mut self,
        fault: &Fault,
        failure: impl FnOnce(Option<Hint>) -> Option<Failure>,
    ) -> Response<ReplyBody> {
        let now = SystemTime::now();
        let response = made_up::answer(fault, &self.asked, now);
        let hint = content::hint(response.headers(), Some(response.body()), now);
        self.ticket.respond(response.status().as_u16(), Origin::Injected, None);
        self.ticket.end(failure(hint));
        response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync())
    }

    async fn forward_and_strike(
        mut self,
        mut head: request::Parts,
        upload: Upload,
        strike: Strike,
    ) -> Option<Response<ReplyBody>> {
        content::prepare_request(&mut head, &strike.fault);
        let Some((response, origin)) = self.forward(head, upload).await else {
            self.ticket.not_applicable(strike.touch, "the upstream gave no response");
            return None;
        };
        if strike.action == Action::Transform {
            let Self { connection, ticket, asked } = self;
            return Some(content::pump(ticket, &connection.wire, &asked, strike, response, origin));
        }
        self.ticket.fire(strike.touch);
        self.ticket.blame_leaving_on(Some(strike.touch));
        content::swallow(&self.ticket, &self.asked, response).await;
        self.ticket.end(Some(Failure::injected(strike.touch, None)));
        None
    }

    /// An upstream that gives no response reaches the client as it would without the proxy: as a
    /// broken connection.
    async fn forward(
        &mut self,
        mut head: request::Parts,
        upload: Upload,
    ) -> Option<(Response<Incoming>, Origin)> {
        let port = &self.connection.port;
        let (recorder, ticket) = (&port.recorder, &self.ticket);
        let _busy = recorder.busy();
        let _holds = match upload.has_paused() {
            true => (None, recorder.clock.hold_at_most(PATIENCE_WITH_A_DUPLEX_CALL)),
            false => (Some(recorder.clock.hold()), None),
        };
        let _stopwatch = recorder
            .clock
            .is_virtual()
            .then(|| UpstreamStopwatch(Arc::clone(recorder), Instant::now()));
        readdress(&mut head, &port.route.upstream);
        let sent = || ticket.update(|attempt| attempt.reach = Reach::Sent);
        match self.connection.forwarder.send(port, Request::from_parts(head, upload), sent).await {
            Ok(mut response) => {
                let reach =
                    if response.status().as_u16() < 400 { Reach::Accepted } else { Reach::Refused };
                ticket.update(|attempt| attempt.reach = reach);
                strip_hop_by_hop(response.headers_mut());
                *response.version_mut() = Version::HTTP_11;
                let origin = port
                    .route
                    .mocked
                    .then(|| made_up::take_mock_mark(response.headers_mut()))
                    .flatten();
                let origin = origin.map_or(Origin::Upstream, |mark| match mark {
                    made_up::MockMark::DefaultAnswer => Origin::DefaultAnswer,
                    made_up::MockMark::Unmatched => Origin::Unmatched,
                });
                Some((response, origin))
            }
            Err(cause) => {
                self.ticket
                    .end(Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None)));
                None
            }
        }
    }

    fn relay(self, response: Response<Incoming>, origin: Origin) -> Response<ReplyBody> {
        content::tap(self.ticket, &self.connection.wire, &self.asked, response, origin)
    }
}

/// Notes how long an upstream took in real time, which the virtual clock hides.
struct UpstreamStopwatch(Arc<super::Recorder>, Instant);

impl Drop for UpstreamStopwatch {
    fn drop(&mut self) {
        self.0.edit(|state| {
            state.log.slowest_upstream = state.log.slowest_upstream.max(self.1.elapsed())
        });
    }
}
