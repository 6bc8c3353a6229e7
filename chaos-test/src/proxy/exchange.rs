//! One request's way through the proxy.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::{Request, Response, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;

use super::connection::Connection;
use super::content::{self, ReplyBody, RequestReading};
use super::headers::{rebase, strip_all_but_an_upgrade, strip_hop_by_hop};
use super::lock;
use super::recorder::{Ticket, Wait};
use super::socket::{HangUp, Pass, Reply};
use super::tunnel::Tunnel;
use super::upload::{Admitted, Upload};
use super::upstream::NoResponse;
use crate::inject::{Action, Decision, Strike};
use crate::log::{AppliedFaultId, Arrival, Failure, FailureKind, Hint, Origin, Reach};
use crate::plan::{Class, Fault};
use crate::protocol::facts::RequestInfo;
use crate::protocol::grpc;
use crate::protocol::http as made_up;

/// How long a request whose client has paused its upload may hold the virtual clock.
const PATIENCE_WITH_A_DUPLEX_CALL: Duration = Duration::from_secs(1);

struct Exchange {
    connection: Arc<Connection>,
    ticket: Ticket,
    asked: RequestInfo,
}

/// What the client gets.
enum Outcome {
    Reply(Response<ReplyBody>),
    Upgrade {
        head: Response<Incoming>,
        client: OnUpgrade,
        ticket: Ticket,
    },
    /// On HTTP/1, where the connection is the stream, a close.
    ResetStream(h2::Reason),
    /// With the fault, if any, that other requests on the connection fail by.
    HangUp(HangUp, Option<AppliedFaultId>),
}

const BREAK_OFF: Outcome = Outcome::ResetStream(h2::Reason::INTERNAL_ERROR);

/// The request is logged even if the future is never polled, as when its client leaves at once.
pub(super) fn exchange(
    connection: Arc<Connection>,
    pass: Pass,
    arrival: Arrival,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Reply>, h2::Error>> {
    let (recorder, dependency) = (&connection.port.recorder, connection.port.route.dependency);
    let (head, incoming) = request.into_parts();
    recorder.note_secrets(&head.headers, head.uri.query());
    let (busy, http2) = (recorder.busy(), head.version == Version::HTTP_2);
    let reading = Box::new(RequestReading::new(dependency, head, arrival.connected.is_none()));
    let mut upload = Upload::new(recorder, &connection.wire, arrival, reading, incoming);
    async move {
        let admitted = upload.admit(&pass).await;
        drop(busy);
        let outcome = match admitted {
            Some(Admitted { ticket: _ticket, asked, .. }) if pass.is_lost() => {
                upload.discard(&asked).await;
                std::future::pending().await
            }
            Some(Admitted { head, ticket, decision, asked }) => {
                let exchange = Exchange { connection: Arc::clone(&connection), ticket, asked };
                exchange.respond(Box::new(Request::from_parts(head, upload)), decision).await
            }
            None => BREAK_OFF,
        };
        match outcome {
            Outcome::Reply(response) => return Ok(pass.escort(response, http2)),
            Outcome::Upgrade { mut head, client, ticket } => {
                pass.replied(head.status(), head.body(), http2);
                let server = hyper::upgrade::on(&mut head);
                *lock(&connection.tunnel) = Some(Tunnel { client, server, ticket, pass });
                return Ok(head.map(|_| Reply::none()));
            }
            Outcome::ResetStream(reason) if http2 => return Err(reason.into()),
            Outcome::ResetStream(_) => connection.wire.hang_up(HangUp::Close, None),
            Outcome::HangUp(how, by) => {
                drop(pass);
                connection.wire.hang_up(how, by);
            }
        }
        std::future::pending().await
    }
}

impl Exchange {
    /// The request and the rarer steps are boxed, or every request's future would be large enough
    /// for its moves to show in a profile.
    async fn respond(mut self, mut request: Box<Request<Upload>>, decision: Decision) -> Outcome {
        self.ticket.delay(&decision).await;
        match decision.strike {
            Some(strike) if matches!(strike.action, Action::LoseResponse | Action::Transform) => {
                Box::pin(self.forward_and_strike(request, strike)).await
            }
            Some(strike) => {
                request.into_body().discard(&self.asked).await;
                Box::pin(self.strike(strike)).await
            }
            None if decision.session_is_gone => {
                request.into_body().discard(&self.asked).await;
                let failure = Failure::of_upstream(FailureKind::UpstreamError, None);
                self.answer(&Fault::mcp_session_expired(), |_| Some(failure))
            }
            None => {
                let upgrade = request.extensions_mut().remove();
                match self.forward(request).await {
                    Ok((response, origin)) => self.relay(response, origin, upgrade),
                    Err(outcome) => outcome,
                }
            }
        }
    }

    /// Carries out a fault that keeps the request from the upstream.
    async fn strike(mut self, Strike { applied, fault, action }: Strike) -> Outcome {
        self.ticket.fire(applied);
        self.ticket.blame_leaving_on(Some(applied));
        match action {
            Action::Hang => self.ticket.hold(applied, Wait::Forever).await,
            Action::Close { after } if !after.is_zero() => {
                self.ticket.hold(applied, Wait::For(after)).await
            }
            _ => {}
        }
        self.let_siblings_arrive().await;
        if action == Action::Answer {
            let fails = fault.class() != Class::Degrading;
            return self.answer(&fault, |hint| fails.then(|| Failure::injected(applied, hint)));
        }
        self.ticket.end(Some(Failure::injected(applied, None)));
        match action {
            Action::Reset => Outcome::HangUp(HangUp::Reset, Some(applied)),
            Action::GoAway => Outcome::HangUp(HangUp::GoAway, Some(applied)),
            Action::Close { after: Duration::ZERO } => {
                Outcome::HangUp(HangUp::Close, Some(applied))
            }
            Action::RefuseStream => Outcome::ResetStream(h2::Reason::REFUSED_STREAM),
            _ => BREAK_OFF,
        }
    }

    async fn let_siblings_arrive(&self) {
        let port = &self.connection.port;
        port.recorder.let_siblings_arrive(|| port.peers()).await;
        self.ticket
            .update(|attempt| attempt.arrival.peers = attempt.arrival.peers.max(port.peers()));
    }

    fn answer(
        mut self,
        fault: &Fault,
        failure: impl FnOnce(Option<Hint>) -> Option<Failure>,
    ) -> Outcome {
        let now = SystemTime::now();
        let response = made_up::answer(fault, &self.asked, now);
        let hint = content::hint(response.headers(), Some(response.body()), now);
        self.ticket.respond(response.status().as_u16(), Origin::Injected, None);
        if let Some(code) = grpc::status(response.headers()) {
            self.ticket.update(|attempt| attempt.grpc_status = Some(code));
        }
        self.ticket.end(failure(hint));
        Outcome::Reply(
            response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync()),
        )
    }

    async fn forward_and_strike(
        mut self,
        mut request: Box<Request<Upload>>,
        strike: Strike,
    ) -> Outcome {
        self.let_siblings_arrive().await;
        content::prepare_request(request.headers_mut(), &strike.fault);
        let upgrade = request.extensions_mut().remove();
        let (response, origin) = match self.forward(request).await {
            Ok(forwarded) => forwarded,
            Err(outcome) => {
                self.ticket.not_applicable(strike.applied, "the upstream gave no response");
                return outcome;
            }
        };
        if strike.action == Action::Transform
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
        {
            self.ticket.not_applicable(
                strike.applied,
                "an upgraded connection has no body; use a tcp_* fault",
            );
            return self.relay(response, origin, upgrade);
        }
        if strike.action == Action::Transform {
            let Self { connection, ticket, asked } = self;
            return Outcome::Reply(content::pump(
                ticket,
                &connection.wire,
                &asked,
                strike,
                response,
                origin,
            ));
        }
        self.ticket.fire(strike.applied);
        self.ticket.blame_leaving_on(Some(strike.applied));
        content::swallow(&self.ticket, &self.asked, response).await;
        self.ticket.end(Some(Failure::injected(strike.applied, None)));
        BREAK_OFF
    }

    /// An upstream that gives no response reaches the client as it would without the proxy: as a
    /// broken connection.
    async fn forward(
        &mut self,
        mut request: Box<Request<Upload>>,
    ) -> Result<(Response<Incoming>, Origin), Outcome> {
        let port = &self.connection.port;
        let (recorder, ticket) = (&port.recorder, &self.ticket);
        let _busy = recorder.busy();
        let _holds = match request.body().is_duplex() {
            true => (None, recorder.clock.hold_at_most(PATIENCE_WITH_A_DUPLEX_CALL)),
            false => (Some(recorder.clock.hold()), None),
        };
        let _stopwatch = recorder
            .clock
            .is_virtual()
            .then(|| UpstreamStopwatch(Arc::clone(recorder), Instant::now()));
        strip_all_but_an_upgrade(request.headers_mut());
        rebase(&mut request, &port.route.upstream);
        let sent = || ticket.update(|attempt| attempt.reach = Reach::Sent);
        match self.connection.forwarder.send(port, request, sent).await {
            Ok(mut response) => {
                let reach =
                    if response.status().as_u16() < 400 { Reach::Accepted } else { Reach::Refused };
                ticket.update(|attempt| attempt.reach = reach);
                match response.status() {
                    StatusCode::SWITCHING_PROTOCOLS => {
                        strip_all_but_an_upgrade(response.headers_mut())
                    }
                    _ => strip_hop_by_hop(response.headers_mut()),
                }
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
                Ok((response, origin))
            }
            Err(NoResponse { cause, reset }) => {
                self.ticket
                    .end(Some(Failure::of_upstream(FailureKind::UpstreamBroke(cause), None)));
                Err(reset.map_or(Outcome::HangUp(HangUp::Close, None), Outcome::ResetStream))
            }
        }
    }

    fn relay(
        self,
        response: Response<Incoming>,
        origin: Origin,
        upgrade: Option<OnUpgrade>,
    ) -> Outcome {
        let Self { connection, ticket, asked } = self;
        match upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            Some(client) => {
                ticket.respond(response.status().as_u16(), origin, None);
                Outcome::Upgrade { head: response, client, ticket }
            }
            None => {
                Outcome::Reply(content::tap(ticket, &connection.wire, &asked, response, origin))
            }
        }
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
