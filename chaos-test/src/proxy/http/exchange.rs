//! Hands one request to the executor, and gives hyper what comes of it.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONNECTION, RANGE};
use http::{HeaderMap, HeaderValue, Request, Response, Version, request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use percent_encoding::percent_decode_str;

use super::capture;
use super::connection::Connection;
use super::links::Links;
use super::mentions;
use super::reply::{Reply, RequestGuard};
use super::tunnel::Tunnel;
use super::upload::{Admitted, Upload};
use crate::lock::lock;
use crate::log::{Arrival, AttemptEvent, AttemptId, ByteRange, Hint, RequestFacts, Token};
use crate::plan::{Dialect, Fault, FaultKind, Intercepted};
use crate::protocol::facts::RequestInfo;
use crate::protocol::grpc;
use crate::proxy::backend::{BackendBody, OnSent, RawTarget, client_host};
use crate::proxy::executor::{self, Abort, BrokeOff, Exchange, Forwarded, HangUp, Outcome};
use crate::proxy::reading::RequestReading;
use crate::proxy::recorder::AttemptGuard;
use crate::proxy::{Recorder, Route};
use crate::tolerances::TIME_TO_ANSWER_AN_OPEN_UPLOAD;

struct HttpExchange<'a> {
    connection: &'a Connection,
    route: &'a Route,
    attempt: AttemptId,
    info: RequestInfo,
    /// Until it is forwarded or discarded. Boxed, since it is moved many times on its way.
    request: Option<Box<Request<Upload>>>,
    /// An upload that was answered before its end.
    unfinished: Option<Box<Upload>>,
    /// Its route, if a fault may want its reply again.
    keep_reply_as: Option<Token>,
}

/// The request is logged even if the future is never polled, as when its client leaves at once.
pub(super) fn answer(
    connection: Arc<Connection>,
    route: Arc<Route>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Reply>, h2::Error>> {
    let (mut head, incoming) = request.into_parts();
    let recorder = &connection.context.recorder;
    let (http2, upgrade) = (head.version == Version::HTTP_2, head.extensions.remove::<OnUpgrade>());
    if let Some(line) = connection.take_line().filter(|line| line.is_escaped) {
        head.extensions.insert(RawTarget::without_origin(line.target));
    }
    let (guard, began) = RequestGuard::new(&connection.state, &route.peers, http2);
    let arrival = Arrival { began, connected: connection.first_use(), peers: route.peers.count() };
    note_secrets(recorder, &route, &head);
    let busy = recorder.busy();
    let copy = recorder.transcript.as_ref().map(|transcript| transcript.begin_request(&head));
    let reading = RequestReading::new(route.dependency, head, arrival.connected.is_none());
    let mut upload = Upload::new(recorder, &connection.state, arrival, reading, incoming, copy);
    async move {
        let admitted = upload.admit(&guard).await;
        drop(busy);
        let id = admitted.as_ref().map(|admitted| admitted.attempt.id);
        let mut unfinished = None;
        let outcome = match admitted {
            // A connection fault has kept it from the upstream, and decides how it ends.
            Some(Admitted { attempt: _attempt, info, .. }) if guard.is_lost() => {
                _ = upload.discard(&info).await;
                std::future::pending().await
            }
            Some(Admitted { head, attempt, decision, info }) => {
                let request = Some(Box::new(Request::from_parts(head, upload)));
                // A reply on the side, such as a title, must not take the place of an agent's turn.
                let offers_tools =
                    || info.json.as_ref().is_some_and(|it| it.get("tools").is_some());
                let keep_reply_as =
                    decision.keep_reply_as.map(|it| Token::of((it, offers_tools())));
                let mut exchange = HttpExchange {
                    connection: &connection,
                    route: &route,
                    attempt: attempt.id,
                    info,
                    request,
                    unfinished: None,
                    keep_reply_as,
                };
                let outcome = executor::execute(attempt, decision, &mut exchange).await;
                unfinished = exchange.unfinished;
                outcome
            }
            None => Outcome::Abort(Abort::Request),
        };
        let (how, by) = match outcome {
            Outcome::Reply(mut response) => {
                if let Some(upload) = unfinished {
                    if !http2 {
                        response
                            .headers_mut()
                            .insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    response = response.map(|body| upload.drain_after(body));
                }
                let transcript = connection.context.recorder.transcript.as_ref().zip(id);
                let copy = transcript.map(|(transcript, id)| transcript.begin_reply(id, &response));
                return Ok(guard.follow(response, copy));
            }
            Outcome::Upgrade(mut head, attempt, close) => {
                guard.replied(head.status(), head.body());
                let server = hyper::upgrade::on(&mut head);
                let tunnel =
                    upgrade.map(|client| Tunnel { client, server, attempt, close, _guard: guard });
                *lock(&connection.tunnel) = tunnel;
                return Ok(head.map(|_| Reply::default()));
            }
            Outcome::Abort(Abort::Connection(how, by)) => (how, by),
            // On HTTP/1 the connection is the stream.
            _ if !http2 => (HangUp::Close, None),
            Outcome::Abort(Abort::Refuse) => return Err(h2::Reason::REFUSED_STREAM.into()),
            Outcome::Abort(Abort::Reset(code)) => return Err(h2::Reason::from(code).into()),
            Outcome::Abort(Abort::Request) | Outcome::Returned => {
                return Err(h2::Reason::INTERNAL_ERROR.into());
            }
        };
        drop(guard);
        connection.state.lock().hang_up(how, by);
        std::future::pending().await
    }
}

/// The workload may repeat any of these in its own words.
fn note_secrets(recorder: &Recorder, route: &Route, head: &request::Parts) {
    let note = |secret: &str| recorder.lock().note_secret(secret);
    RequestFacts::secrets(&head.headers, head.uri.query()).for_each(note);
    if let Some(upstream) = route.address().filter(|it| !it.base_path.is_empty()) {
        note(&upstream.base_path);
    }
    let (sent, redact) = (head.uri.path(), &recorder.plan.redact);
    let decoded = percent_decode_str(sent).decode_utf8_lossy();
    for path in [sent].into_iter().chain((decoded != sent).then_some(&*decoded)) {
        redact.spans(path).into_iter().for_each(|span| note(&path[span]));
    }
}

impl HttpExchange<'_> {
    /// Keeps the client from leaving the proxy by a link, or else notes that it may.
    fn keep_inside(
        &self,
        mut response: Response<BackendBody>,
        host: Option<HeaderValue>,
    ) -> Response<BackendBody> {
        let context = &self.connection.context;
        let entrances = context.entrances.all();
        if entrances.is_empty() {
            return response;
        }
        let client_host = host.as_ref().and_then(|host| host.to_str().ok()).unwrap_or_default();
        let links = Links { entrances: &entrances, dependency: self.route.dependency, client_host };
        for dependency in links.rewrite(response.headers_mut()) {
            context.recorder.lock().note_bypass(dependency);
        }
        mentions::watch(response, &context.recorder, entrances)
    }
}

impl Exchange for HttpExchange<'_> {
    fn info(&self) -> &RequestInfo {
        &self.info
    }

    async fn let_siblings_arrive(&self, attempt: &AttemptGuard) {
        self.route.peers.wait_until_quiet(&attempt.recorder).await;
        attempt.report(AttemptEvent::Peers(self.route.peers.count()));
    }

    async fn take_in(&mut self) -> Result<(), BrokeOff> {
        let Some(request) = &mut self.request else { return Ok(()) };
        request.body_mut().gather_rest().await.or(Err(BrokeOff))
    }

    async fn discard(&mut self) -> Result<(), BrokeOff> {
        let Some(upload) = self.request.take().map(|it| it.into_body()) else { return Ok(()) };
        if upload.is_answered_early() {
            self.unfinished = Some(Box::new(upload));
            return Ok(());
        }
        upload.discard(&self.info).await.or(Err(BrokeOff))
    }

    fn is_longer_than(&self, bytes: u64) -> bool {
        self.request.as_ref().is_some_and(|request| request.body().goes_past(bytes))
    }

    fn previous_reply(&self) -> Result<Response<Bytes>, &'static str> {
        self.route.previous.get(self.keep_reply_as.unwrap_or_default())
    }

    fn answer(&mut self, fault: &Fault, now: SystemTime) -> (Response<Bytes>, Option<Hint>) {
        let response = crate::protocol::http::answer(fault, &self.info, now);
        let hint = match self.info.dialect {
            // A gRPC client reads no other.
            Dialect::Grpc => grpc::pushback(response.headers()).map(Hint::exact),
            _ => executor::hint(response.headers(), Some(response.body()), now),
        };
        (response, hint)
    }

    async fn forward(&mut self, fault: Option<&Fault>, on_sent: OnSent<'_>) -> Forwarded {
        let Connection { context, pool, .. } = self.connection;
        let (recorder, clock) = (&context.recorder, &context.recorder.clock);
        let mut request = self.request.take().expect("a request is forwarded once");
        if let Some(fault) = fault {
            adapt(request.headers_mut(), fault);
        }
        let _busy = recorder.busy();
        let _hold = match request.body().is_duplex() {
            true => clock.hold_at_most(clock.patience(TIME_TO_ANSWER_AN_OPEN_UPLOAD)),
            false => clock.hold(),
        };
        let _stopwatch = clock.is_paused().then(|| UpstreamStopwatch(recorder, Instant::now()));
        let host = client_host(&request);
        // Its client follows every link through the forward proxy.
        let is_intercepted = request.extensions().get::<Intercepted>().is_some();
        let mut request = Box::new(request.map(BodyExt::boxed_unsync));
        let copy = self.route.capture.as_ref().map(|it| capture::request(it, &mut request));
        match self.route.send(recorder, pool, self.attempt, request, on_sent).await {
            Ok((mut response, origin)) => {
                if !is_intercepted {
                    response = self.keep_inside(response, host);
                }
                if let Some(copy) = copy {
                    response = capture::response(copy, response);
                }
                if let Some(route) = self.keep_reply_as {
                    response = self.route.previous.keep(route, response);
                }
                Forwarded::Response(response, origin)
            }
            Err(cause) => Forwarded::NoResponse(cause),
        }
    }
}

/// Asks the upstream for the reply that the fault needs.
fn adapt(headers: &mut HeaderMap, fault: &Fault) {
    match fault.kind {
        FaultKind::Stream(_) | FaultKind::Edit(_) | FaultKind::OversizedBody { .. } => {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        FaultKind::WrongRange { overlap } => {
            let standard = headers.remove(RANGE);
            let asked = headers
                .remove(ByteRange::AZURE_HEADER)
                .or(standard)
                .and_then(|range| ByteRange::parse(range.as_bytes()));
            if let Some((ByteRange { first, last }, overlap)) = asked.zip(overlap) {
                let last = if last == u64::MAX { String::new() } else { last.to_string() };
                let range = format!("bytes={}-{last}", first.saturating_sub(overlap));
                headers.insert(RANGE, range.parse().expect("a range is a header value"));
            }
        }
        _ => {}
    }
}

/// Notes how long an upstream took in real time, which the virtual clock hides.
struct UpstreamStopwatch<'a>(&'a Recorder, Instant);

impl Drop for UpstreamStopwatch<'_> {
    fn drop(&mut self) {
        self.0.lock().note_upstream_time(self.1.elapsed());
    }
}
