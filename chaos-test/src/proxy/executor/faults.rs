//! Carries out each action that a request's fault can come down to.

use std::time::Duration;

use http::{Response, StatusCode};

use super::held::HeldBody;
use super::reply_reader::ReplyReader;
use super::{Abort, BrokeOff, Exchange, HangUp, Outcome, answer, forward, pass_on};
use crate::inject::{Action, ChosenFault};
use crate::log::{Failure, Origin};
use crate::plan::{Dialect, Fault, FaultKind, WorkloadFault};
use crate::protocol::grpc;
use crate::protocol::replay::replay;
use crate::proxy::backend::{BackendBody, whole};
use crate::proxy::recorder::AttemptGuard;

pub(super) async fn inject(
    mut attempt: AttemptGuard,
    chosen: ChosenFault,
    exchange: &mut impl Exchange,
) -> Outcome {
    let by = chosen.applied;
    if let Some(cause) = obstacle(&attempt, &chosen, exchange) {
        return skip(attempt, &chosen, cause, exchange).await;
    }
    let abort = match chosen.action {
        Action::Replay => return give_again(attempt, chosen, exchange).await,
        Action::LoseResponse
        | Action::HoldResponse { .. }
        | Action::Transform
        | Action::Disturb
        | Action::ChangeRange { .. }
        | Action::CloseWebSocket(_)
        | Action::StopWorkload(WorkloadFault::Killed) => {
            return after_forwarding(attempt, chosen, exchange).await;
        }
        Action::Answer => None,
        Action::Reset => Some(Abort::Connection(HangUp::Reset, Some(by))),
        Action::GoAway => Some(Abort::Connection(HangUp::GoAway, Some(by))),
        Action::Close { after: Duration::ZERO } => Some(Abort::Connection(HangUp::Close, Some(by))),
        Action::Close { .. } | Action::Hang | Action::StopWorkload(_) => Some(Abort::Request),
        Action::RefuseStream => Some(Abort::Refuse),
    };
    let discarded = exchange.discard().await;
    attempt.fire(by);
    let hold = match chosen.action {
        Action::Hang => Some(attempt.hold(by, None)),
        Action::StopWorkload(fault) => {
            let hold = attempt.hold(by, None);
            attempt.stop_workload(fault);
            Some(hold)
        }
        Action::Close { after } if !after.is_zero() => Some(attempt.hold(by, Some(after))),
        _ => None,
    };
    match (hold, discarded) {
        (Some(_), Err(BrokeOff)) => return Outcome::Abort(Abort::Request),
        (Some(hold), Ok(())) => hold.await,
        (None, _) => attempt.claim(by),
    }
    exchange.let_siblings_arrive(&attempt).await;
    let Some(abort) = abort else {
        let fails = attempt.recorder.plan.expect.takes_for_a_failure(&chosen.fault);
        return answer(attempt, exchange, &chosen.fault, |hint| {
            fails.then(|| Failure::injected(by, hint))
        });
    };
    attempt.finish(Some(Failure::injected(by, None)));
    Outcome::Abort(abort)
}

/// Why the fault cannot act, where the request's facts alone do not tell.
fn obstacle(
    attempt: &AttemptGuard,
    chosen: &ChosenFault,
    exchange: &impl Exchange,
) -> Option<&'static str> {
    match (chosen.action, chosen.fault.upload_limit()) {
        (Action::StopWorkload(fault), _) => attempt.recorder.workload.obstacle(fault),
        (_, Some(bytes)) if !exchange.is_longer_than(bytes) => {
            Some("the request's body is no longer than `after_upload`")
        }
        _ => None,
    }
}

/// Forwards the request as if it had no fault.
async fn skip(
    mut attempt: AttemptGuard,
    chosen: &ChosenFault,
    cause: &str,
    exchange: &mut impl Exchange,
) -> Outcome {
    attempt.not_applicable(chosen.applied, cause);
    match forward(&mut attempt, exchange, None).await {
        Ok((response, origin)) => pass_on(attempt, exchange.info(), response, origin, None),
        Err(outcome) => outcome,
    }
}

async fn give_again(
    attempt: AttemptGuard,
    chosen: ChosenFault,
    exchange: &mut impl Exchange,
) -> Outcome {
    let is_a_loop = chosen.fault.kind != FaultKind::StaleResponse;
    // The previous reply is then that of another conversation.
    if is_a_loop
        && attempt.recorder.read(|log| log.attempt(attempt.id).request.brings_no_tool_result())
    {
        return after_forwarding(attempt, chosen, exchange).await;
    }
    let again = |earlier| replay(&chosen.fault, exchange.info(), earlier, attempt.id.number());
    match exchange.previous_reply().and_then(again) {
        Ok(response) => {
            _ = exchange.discard().await;
            attempt.fire(chosen.applied);
            pass_on(attempt, exchange.info(), response.map(whole), Origin::Injected, None)
        }
        Err(cause) if !is_a_loop => skip(attempt, &chosen, cause, exchange).await,
        // A tool loop then starts with this request's own reply.
        Err(_) => after_forwarding(attempt, chosen, exchange).await,
    }
}

async fn after_forwarding(
    mut attempt: AttemptGuard,
    chosen: ChosenFault,
    exchange: &mut impl Exchange,
) -> Outcome {
    let by = chosen.applied;
    if !exchange.keeps_order() {
        exchange.let_siblings_arrive(&attempt).await;
    }
    let forwarded = forward(&mut attempt, exchange, Some(&chosen.fault)).await;
    if exchange.keeps_order() {
        exchange.let_siblings_arrive(&attempt).await;
    }
    let (response, origin) = match forwarded {
        Ok(forwarded) => forwarded,
        Err(outcome) => {
            attempt.not_applicable(by, "the upstream gave no response");
            return outcome;
        }
    };
    let wanted = match chosen.action {
        Action::LoseResponse | Action::StopWorkload(_) => {
            return lose(attempt, &chosen, response, exchange).await;
        }
        Action::HoldResponse { delay } => {
            attempt.fire(by);
            let response = HeldBody::hold(&mut attempt, by, delay, exchange.info(), response).await;
            return pass_on(attempt, exchange.info(), response, origin, None);
        }
        Action::Disturb => {
            attempt.fire(by);
            let hold = attempt.hold(by, None);
            tokio::select! { biased; () = exchange.disturb(&chosen) => {} () = hold => {} }
            return pass_on(attempt, exchange.info(), response, origin, None);
        }
        Action::ChangeRange { overlap: None } => StatusCode::OK,
        Action::ChangeRange { .. } => StatusCode::PARTIAL_CONTENT,
        Action::CloseWebSocket(_) if response.status() != StatusCode::SWITCHING_PROTOCOLS => {
            StatusCode::SWITCHING_PROTOCOLS
        }
        _ => return pass_on(attempt, exchange.info(), response, origin, Some(&chosen)),
    };
    let [wanted, status] = [wanted, response.status()].map(|status| status.as_u16());
    match status == wanted {
        true => attempt.fire(by),
        false => {
            attempt.not_applicable(by, format!("the upstream answered {status}, not {wanted}"))
        }
    }
    pass_on(attempt, exchange.info(), response, origin, None)
}

/// Lets the upstream finish a response that the client never gets.
async fn lose(
    mut attempt: AttemptGuard,
    chosen: &ChosenFault,
    response: Response<BackendBody>,
    exchange: &mut impl Exchange,
) -> Outcome {
    let by = chosen.applied;
    attempt.fire(by);
    attempt.claim(by);
    let reader = ReplyReader::new(exchange.info(), &response, &attempt);
    reader.read_all(response.into_body(), &attempt).await;
    if let Action::StopWorkload(fault) = chosen.action {
        attempt.stop_workload(fault);
        // A close could reach the workload before its end, and have it retry.
        return std::future::pending().await;
    }
    // A reset stream would read as INTERNAL, which no client owes a retry. A gateway says this.
    if exchange.info().dialect == Dialect::Grpc {
        let lost = Fault::grpc_status(grpc::UNAVAILABLE);
        return answer(attempt, exchange, &lost, |_| Some(Failure::injected(by, None)));
    }
    attempt.finish(Some(Failure::injected(by, None)));
    Outcome::Abort(Abort::Request)
}
