//! Logs one line of the client's, hands it to the executor, and writes what comes of it.

use std::future::pending;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::oneshot;

use super::calls::{Answer, OpenCall, Stage};
use super::departure::Silence;
use super::server::Input;
use super::shared::{End, Shared};
use crate::inject::{ChosenFault, Decision};
use crate::log::{
    AppliedFaultId, Arrival, AttemptEvent, AttemptId, Hint, Method, Origin, Reach, RequestFacts,
};
use crate::plan::{Fault, FaultKind, STDIO_METHOD, STDIO_PATH, StdioFault};
use crate::protocol::facts::RequestInfo;
use crate::protocol::stdio::LONGEST_LINE;
use crate::protocol::{self, mcp};
use crate::proxy::StdioServer;
use crate::proxy::backend::{NoResponse, OnSent, replay, whole};
use crate::proxy::executor::{Exchange, Forwarded, Outcome, ReplyBody, execute};
use crate::proxy::reading::RequestReading;
use crate::proxy::recorder::{AttemptGuard, NewAttempt};

const NOISE: &[u8] = b"[chaos-test] INFO a log line on stdout\n";
/// Some clients refuse a long line, even on stderr.
const FLOOD_LINE: usize = 1024;

fn as_a_request<B>(line: B) -> Request<B> {
    let head = Request::builder().method(STDIO_METHOD).uri(STDIO_PATH);
    // The header makes it MCP, whatever the line holds.
    head.header(mcp::VERSION_HEADER, "").body(line).expect("these are valid")
}

/// A line of the client's, read as a request.
pub(super) struct Line {
    bytes: Bytes,
    arrival: Arrival,
    facts: RequestFacts,
    info: RequestInfo,
}

impl Line {
    pub(super) fn read(session: &Shared, bytes: Bytes) -> Self {
        let began = session.recorder.clock.now();
        let mut reading =
            RequestReading::new(session.dependency, as_a_request(()).into_parts().0, false);
        reading.push(&bytes);
        reading.end();
        let (facts, info) = reading.facts(&session.recorder.plan);
        let arrival = Arrival { began, connected: None, peers: session.peers.count() + 1 };
        Self { bytes, arrival, facts: RequestFacts { method: Method::Stdio, ..facts }, info }
    }

    fn attempt(&self) -> NewAttempt<'_> {
        NewAttempt {
            arrival: self.arrival,
            facts: self.facts.clone(),
            json: self.info.json.as_ref(),
        }
    }

    /// Logs a request that was written while the server was going away.
    pub(super) fn lose(self, session: &Shared, by: Option<AppliedFaultId>) {
        session.recorder.lock().admit_aborted(self.attempt(), by);
    }

    /// Logs a line that was too long, in the place of this one.
    pub(super) fn refuse(self, session: &Shared) {
        let cause = format!("its line is longer than {} MiB", LONGEST_LINE >> 20);
        session.recorder.lock().admit_refused(self.attempt(), None, cause);
    }

    /// Forwards what is no request. It is logged, since a forbidden call could hide in it.
    pub(super) async fn pass_on(self, session: &Shared) {
        if let Ok(mut attempt) = session.recorder.admit_without_rules(self.attempt()) {
            attempt.report(AttemptEvent::Reached(Reach::Sent));
            attempt.finish(None);
            session.send_to_server(&self.bytes).await;
        }
    }

    /// Logs a request at once, and gives the work of answering it. None once the run is over.
    pub(super) fn admit(
        self,
        session: &Arc<Shared>,
        id: Value,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let (session, peer) = (Arc::clone(session), session.peers.join());
        let (attempt, decision) = session.recorder.admit(self.attempt()).ok()?;
        let Self { bytes, facts, info, .. } = self;
        let (attempt_id, flood) = (attempt.id, session.calls.borrow().flood);
        let own = decision.chosen.as_ref().and_then(|it| Silence::of(it, &session.recorder.plan));
        let silence = own.or(flood.map(|_| Silence::Flood));
        let is_answered_soon = facts.content.rpc_method.is_none() || facts.awaits_rpc_result();
        let (stage, has_left) = (Stage::NotSent, false);
        let call = OpenCall { attempt: attempt_id, id, is_answered_soon, silence, stage, has_left };
        session.change(|calls| calls.add(call));
        if let Some(transcript) = &session.recorder.transcript {
            transcript.copy_line(attempt_id, "request", &bytes);
        }
        Some(async move {
            let _peer = peer;
            let exchange = StdioExchange {
                session: &session,
                attempt: attempt_id,
                line: bytes,
                info,
                turn: None,
            };
            let watch = async {
                if let Some(silence) = silence {
                    silence.moved_on(&session.recorder, attempt_id).await;
                    session.change(|calls| calls.abandon(|call| call.attempt == attempt_id));
                }
                pending().await
            };
            tokio::select! {
                biased;
                _ = session.ended() => {}
                () = exchange.run(attempt, decision, flood) => {}
                () = watch => {}
            }
            session.change(|calls| calls.remove(attempt_id));
        })
    }
}

struct StdioExchange<'a> {
    session: &'a Shared,
    attempt: AttemptId,
    line: Bytes,
    info: RequestInfo,
    /// Keeps the server's next line behind this answer.
    turn: Option<oneshot::Sender<()>>,
}

impl StdioExchange<'_> {
    /// `flood` is the fault that has the server blocked, if one does.
    async fn run(
        mut self,
        mut attempt: AttemptGuard,
        decision: Decision,
        flood: Option<AppliedFaultId>,
    ) {
        if let Some(by) = flood {
            attempt.report(AttemptEvent::FaultApplied(by));
            let (hold, over) =
                (attempt.hold(by, None), self.session.until(|it| it.flood.is_none()));
            tokio::select! { biased; () = over => {} () = hold => {} }
        }
        let chosen = decision.chosen.as_ref().map(|it| (it.applied, it.fault.kind.clone()));
        match (execute(attempt, decision, &mut self).await, chosen) {
            (Outcome::Reply(reply), None) => self.write(reply.into_body()).await,
            (Outcome::Reply(reply), Some((_, FaultKind::Stdio(_)))) => {
                self.write(reply.into_body()).await
            }
            // A message that a fault has made up or rewritten may lack its line end.
            (Outcome::Reply(reply), _) => {
                let Ok(message) = reply.into_body().collect().await else { return };
                let line = [message.to_bytes().trim_ascii_end(), b"\n"].concat();
                self.write(whole(line.into())).await;
            }
            (_, Some((by, FaultKind::Stdio(StdioFault::Exit { .. })))) => {
                self.session.change(|calls| calls.remove(self.attempt));
                self.session.end(End::Crash(by));
            }
            _ => {}
        }
    }

    /// Each frame is one write, as a server's line would be.
    async fn write(&self, mut body: ReplyBody) {
        let (stdout, recorder) = (self.session.stdout.lock().await, &self.session.recorder);
        let mut line = Vec::new();
        while let Some(piece) = body.frame().await.and_then(|it| it.ok()?.into_data().ok()) {
            if piece.ends_with(b"\n") {
                recorder.lock().report(self.attempt, AttemptEvent::Delivered);
            }
            line.extend(recorder.transcript.iter().flat_map(|_| &piece));
            if stdout.write_all(&piece, &recorder.clock).await.is_err() {
                break;
            }
        }
        recorder.lock().report(self.attempt, AttemptEvent::Delivered);
        if let Some(transcript) = &recorder.transcript {
            transcript.copy_line(self.attempt, "reply", &line);
        }
    }

    async fn flood(&self, mut bytes: u64) {
        let Shared { stderr, recorder, .. } = self.session;
        // Nothing could block there, and the test's output would be buried.
        if stderr.is_our_stderr() {
            return;
        }
        let line = format!("{:.<1$}\n", "[chaos-test] WARN a chatty server ", FLOOD_LINE - 1);
        while bytes > 0 {
            let length = bytes.min(FLOOD_LINE as u64);
            let piece = &line.as_bytes()[FLOOD_LINE - length as usize..];
            if stderr.write_all(piece, &recorder.clock).await.is_err() {
                return;
            }
            bytes -= length;
            tokio::task::consume_budget().await;
        }
    }
}

impl Exchange for StdioExchange<'_> {
    fn info(&self) -> &RequestInfo {
        &self.info
    }

    async fn let_siblings_arrive(&self, attempt: &AttemptGuard) {
        let peers = &self.session.peers;
        // A sibling needs no connection of its own, so one may always be on its way.
        let unseen = peers.join();
        peers.wait_until_quiet(&attempt.recorder).await;
        drop(unseen);
        attempt.report(AttemptEvent::Peers(peers.count()));
    }

    fn keeps_order(&self) -> bool {
        true
    }

    async fn disturb(&mut self, chosen: &ChosenFault) {
        let session = self.session;
        if let FaultKind::Stdio(StdioFault::StderrFlood { bytes }) = chosen.fault.kind {
            session.change(|calls| calls.flood = Some(chosen.applied));
            self.flood(bytes).await;
            session.change(|calls| calls.flood = None);
        } else {
            session.send_to_client(NOISE).await;
        }
    }

    fn answer(&mut self, fault: &Fault, now: SystemTime) -> (Response<Bytes>, Option<Hint>) {
        (protocol::http::answer(fault, &self.info, now), None)
    }

    async fn forward(&mut self, fault: Option<&Fault>, on_sent: OnSent<'_>) -> Forwarded {
        let (waiter, answer) = oneshot::channel();
        let mut input = self.session.input.lock().await;
        self.session.change(|calls| calls.mark_sent(self.attempt, waiter));
        on_sent();
        let Shared { server, recorder, .. } = self.session;
        match (&mut *input, &**server) {
            (Some(Input::Replayed(output)), StdioServer::Replay(replay)) => {
                let request = as_a_request(self.line.clone());
                let answer = replay::answer(replay, recorder, self.attempt, &request);
                _ = output.send([answer.response.body().trim_ascii_end(), b"\n"].concat().into());
            }
            (Some(input), _) => input.send(&self.line, &recorder.clock).await,
            (None, _) => {}
        }
        drop(input);
        let Ok(Answer { line, turn }) = answer.await else {
            let cause = "the server exited".to_owned();
            return Forwarded::NoResponse(NoResponse { cause, reset: None });
        };
        if let StdioServer::Program(_, Some(capture)) = &**server {
            capture.add_line(&self.line, &line);
        }
        self.turn = fault.is_none().then_some(turn);
        let mut response = Response::new(whole(line));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Forwarded::Response(response, Origin::Upstream)
    }
}
