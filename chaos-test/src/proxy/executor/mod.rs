//! Carries out what was decided for one request: waits, then a fault or the back end's answer.
//!
//! It reports each step to the log before the client can see it, and knows neither the client's
//! transport nor who answers.

mod faults;
mod held;
mod relay;
mod reply_reader;

use std::time::SystemTime;

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;

use super::backend::{BackendBody, NoResponse, OnSent, whole};
use super::recorder::AttemptGuard;
use crate::inject::{ChosenFault, Decision};
use crate::log::{AppliedFaultId, AttemptEvent, Failure, Hint, Origin, Reach};
use crate::plan::{Fault, FaultKind, RetryHint, WebSocketClose};
use crate::protocol::facts::RequestInfo;
use crate::protocol::grpc;
use crate::protocol::http::retry_hint;
use crate::protocol::observer::body_hint;

/// An error breaks the reply off, after all that came before it has been sent.
pub(super) type ReplyBody = UnsyncBoxBody<Bytes, std::io::Error>;

/// One admitted request, as its front end hands it over.
pub(super) trait Exchange {
    fn info(&self) -> &RequestInfo;

    /// Requests that were sent along with this one must be logged before its failure is, or they
    /// would look like retries of it.
    async fn let_siblings_arrive(&self, attempt: &AttemptGuard);

    /// Whether the back end must get requests in the order in which they were sent.
    fn keeps_order(&self) -> bool {
        false
    }

    /// Reads on in a request that is kept waiting, or a hang-up would go unseen behind its rest.
    async fn take_in(&mut self) -> Result<(), BrokeOff> {
        Ok(())
    }

    /// Whether the request's body goes on past that many bytes.
    fn is_longer_than(&self, _bytes: u64) -> bool {
        false
    }

    /// The previous reply on the request's route, or why there is none.
    fn previous_reply(&self) -> Result<Response<Bytes>, &'static str> {
        Err("the route has had no reply yet")
    }

    /// Takes in the rest of a request that is not forwarded.
    async fn discard(&mut self) -> Result<(), BrokeOff> {
        Ok(())
    }

    /// Writes what the fault puts before the response.
    async fn disturb(&mut self, _chosen: &ChosenFault) {}

    /// The response of a fault that answers in the back end's place, and the wait that it asks for.
    fn answer(&mut self, fault: &Fault, now: SystemTime) -> (Response<Bytes>, Option<Hint>);

    /// Passes the request to its back end. `fault` is the one that will act on the response.
    async fn forward(&mut self, fault: Option<&Fault>, on_sent: OnSent<'_>) -> Forwarded;
}

/// The client has left in the middle of its request.
pub(super) struct BrokeOff;

pub(super) enum Forwarded {
    Response(Response<BackendBody>, Origin),
    NoResponse(NoResponse),
    /// A wrapped future has given its result, which its front end keeps.
    Returned {
        is_ok: bool,
    },
}

/// What the front end must give its client.
pub(super) enum Outcome {
    Reply(Response<ReplyBody>),
    /// The attempt stays open for as long as the connection does, or until that fault closes it.
    Upgrade(Response<BackendBody>, AttemptGuard, Option<(AppliedFaultId, WebSocketClose)>),
    /// The result that the front end has kept.
    Returned,
    Abort(Abort),
}

pub(super) enum Abort {
    /// Break this request off, and spare the others on its connection if the transport can.
    Request,
    /// The same, with word that the request was not acted on.
    Refuse,
    /// The same, with the code that the upstream reset its stream with.
    Reset(u32),
    /// End the connection. The other requests on it fail by the fault that is named.
    Connection(HangUp, Option<AppliedFaultId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HangUp {
    Close,
    Reset,
    GoAway,
}

/// The rarer steps are boxed, or every request's future would be large enough for its moves to show
/// in a profile.
pub(super) async fn execute(
    mut attempt: AttemptGuard,
    decision: Decision,
    exchange: &mut impl Exchange,
) -> Outcome {
    if !(decision.pauses.is_empty() && decision.delayed_by.is_empty()) {
        tokio::select! {
            biased;
            () = Box::pin(delay(&mut attempt, &decision)) => {}
            Err(BrokeOff) = Box::pin(exchange.take_in()) => return Outcome::Abort(Abort::Request),
        }
    }
    match decision.chosen {
        Some(chosen) => Box::pin(faults::inject(attempt, chosen, exchange)).await,
        None if decision.session_is_gone => {
            _ = Box::pin(exchange.discard()).await;
            let gone = Fault::mcp_session_expired();
            answer(attempt, exchange, &gone, |_| Some(Failure::upstream_error(None)))
        }
        None => match forward(&mut attempt, exchange, None).await {
            Ok((response, origin)) => pass_on(attempt, exchange.info(), response, origin, None),
            Err(outcome) => outcome,
        },
    }
}

/// Carries out the waits that come before any answer.
async fn delay(attempt: &mut AttemptGuard, decision: &Decision) {
    let recorder = &attempt.recorder;
    for &(earlier, pause) in &decision.pauses {
        // The cascade's stage before this one is why the request waits.
        if let Some(stage) =
            recorder.read(|log| log.attempt(earlier).applied_faults.last().copied())
        {
            attempt.claim(stage);
        }
        recorder.clock.sleep_until(recorder.end_of(earlier).await.at + pause).await;
    }
    for latency in &decision.delayed_by {
        attempt.fire(*latency);
    }
    if let Some(last) = decision.delayed_by.last() {
        attempt.hold(*last, Some(decision.delay)).await;
    }
}

fn answer(
    mut attempt: AttemptGuard,
    exchange: &mut impl Exchange,
    fault: &Fault,
    failure: impl FnOnce(Option<Hint>) -> Option<Failure>,
) -> Outcome {
    let (response, hint) = exchange.answer(fault, attempt.recorder.clock.date());
    let hint = hint.filter(|_| asks_for_a_wait(fault));
    let status = response.status().as_u16();
    attempt.report(AttemptEvent::Head { status, origin: Origin::Injected, body_fault: None });
    if let Some(code) = grpc::status(response.headers()) {
        attempt.report(AttemptEvent::GrpcStatus(code));
    }
    attempt.finish(failure(hint));
    Outcome::Reply(response.map(whole))
}

/// A client may well ignore a hint that HTTP does not allow, so it is held to none.
fn asks_for_a_wait(fault: &Fault) -> bool {
    !matches!(fault.kind, FaultKind::RateLimit { hint, .. } if !hint.is_binding())
}

/// Gives the back end's response, or else the outcome of an attempt that is over without one.
async fn forward(
    attempt: &mut AttemptGuard,
    exchange: &mut impl Exchange,
    fault: Option<&Fault>,
) -> Result<(Response<BackendBody>, Origin), Outcome> {
    let reached = |reach| attempt.report(AttemptEvent::Reached(reach));
    let answered = |is_ok| reached(if is_ok { Reach::Accepted } else { Reach::Refused });
    match exchange.forward(fault, &|| reached(Reach::Sent)).await {
        Forwarded::Response(response, origin) => {
            answered(took_effect(&response));
            Ok((response, origin))
        }
        Forwarded::Returned { is_ok } => {
            answered(is_ok);
            attempt.finish((!is_ok).then(|| Failure::upstream_error(None)));
            Err(Outcome::Returned)
        }
        // The client sees what it would without the proxy, since a 502 would pass for an answer.
        Forwarded::NoResponse(NoResponse { cause, reset }) => {
            attempt.finish(Some(Failure::upstream_broke(cause)));
            Err(Outcome::Abort(reset.map_or(Abort::Connection(HangUp::Close, None), Abort::Reset)))
        }
    }
}

/// A 302 or 303 may lead to the result of what was done. Any other redirect asks for it again.
fn took_effect<B>(response: &Response<B>) -> bool {
    match response.status().as_u16() {
        301 | 307 | 308 => !response.headers().contains_key(LOCATION),
        status => status < 400,
    }
}

fn pass_on(
    attempt: AttemptGuard,
    info: &RequestInfo,
    response: Response<BackendBody>,
    origin: Origin,
    chosen: Option<&ChosenFault>,
) -> Outcome {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Outcome::Reply(relay::start(attempt, info, response, origin, chosen));
    }
    let close = chosen.and_then(|chosen| match chosen.fault.kind {
        FaultKind::WebSocketClose(close) => Some((chosen.applied, close)),
        _ => {
            let cause = "an upgraded connection has no body; use websocket_close or a tcp_* fault";
            attempt.not_applicable(chosen.applied, cause);
            None
        }
    });
    attempt.report(AttemptEvent::Head {
        status: response.status().as_u16(),
        origin,
        body_fault: None,
    });
    Outcome::Upgrade(response, attempt, close)
}

/// How long an error tells the client to wait.
pub(super) fn hint(headers: &HeaderMap, body: Option<&Bytes>, now: SystemTime) -> Option<Hint> {
    let in_headers = retry_hint(headers, now)
        .map(|(wait, form)| Hint { wait, as_date: form == RetryHint::Date });
    in_headers.or_else(|| grpc::pushback(headers).or_else(|| body_hint(body?)).map(Hint::exact))
}
