//! Passes a back end's body to the client, through a fault if there is one, and logs its end.
//!
//! If the client leaves, a relay with a fault goes on in a task of its own. Whether the fault fired
//! thus depends on the content, never on whether the client was still reading.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;

use super::reply_reader::ReplyReader;
use super::{ReplyBody, hint};
use crate::inject::ChosenFault;
use crate::log::{AppliedFaultId, AttemptEvent, Failure, Layer, Origin, Reach};
use crate::plan::{Class, Dialect, should_retry};
use crate::protocol::facts::RequestInfo;
use crate::protocol::grpc;
use crate::protocol::http::whole_length;
use crate::protocol::sse::KEEP_ALIVE;
use crate::protocol::transform::{BodyEnd, ResponseHead, Step, Transformer};
use crate::proxy::backend::BackendBody;
use crate::proxy::clock::ClockGuard;
use crate::proxy::clock::Sleep;
use crate::proxy::recorder::{AttemptGuard, Busy};
use crate::proxy::tasks::spawn;

/// Steps run until this many frames wait, so that what follows a frame is logged before it is sent.
const FRAMES_AHEAD: usize = 2;

struct Relay {
    source: BackendBody,
    attempt: AttemptGuard,
    reader: ReplyReader,
    fault: Option<Box<BodyFault>>,
    flow: Flow,
    ready: VecDeque<Frame<Bytes>>,
    trailers: Option<HeaderMap>,
    is_grpc: bool,
    upstream_silent: bool,
    clock_hold: Option<ClockGuard>,
}

struct BodyFault {
    id: AppliedFaultId,
    transformer: Transformer,
    /// Its reply is well formed, and a check takes it for a failure all the same.
    is_of_no_use: bool,
    /// Teardown waits to learn whether it fires.
    undecided: Option<Busy>,
}

enum Flow {
    Running,
    Waiting(Pin<Box<dyn Future<Output = ()> + Send>>),
    /// For ever, with or without keep-alives at that interval.
    Hanging {
        drip: Option<(Duration, Sleep)>,
        _timing: oneshot::Sender<()>,
    },
    Broken,
    Over,
}

pub(super) fn start(
    attempt: AttemptGuard,
    info: &RequestInfo,
    mut response: Response<BackendBody>,
    origin: Origin,
    chosen: Option<&ChosenFault>,
) -> Response<ReplyBody> {
    let fault = chosen.and_then(|chosen| BodyFault::new(chosen, info, &mut response, &attempt));
    let (status, body_fault) = (response.status().as_u16(), fault.as_ref().map(|fault| fault.id));
    attempt.report(AttemptEvent::Head { status, origin, body_fault });
    if let Some(length) = whole_length(response.headers()) {
        attempt.report(AttemptEvent::WholeLength(length));
    }
    let mut reader = ReplyReader::new(info, &response, &attempt);
    reader.may_refuse &= fault.is_none();
    let (head, source) = response.into_parts();
    let mut relay = Relay {
        source,
        attempt,
        reader,
        fault,
        flow: Flow::Running,
        ready: VecDeque::new(),
        trailers: None,
        is_grpc: info.dialect == Dialect::Grpc,
        upstream_silent: false,
        clock_hold: None,
    };
    // What the head alone tells is logged now, since no byte of the body may ever come.
    relay.reader.read(Some(&Bytes::new()), &relay.attempt);
    let has_grpc_status = relay.is_grpc && grpc::status(&head.headers).is_some();
    match body_fault {
        None if status >= 400 => relay.fail(&head.headers),
        None if has_grpc_status || relay.source.is_end_stream() => {
            relay.finish(Some(&head.headers))
        }
        _ => {}
    }
    Response::from_parts(head, RelayedBody(Some(relay)).boxed_unsync())
}

impl BodyFault {
    /// None if the head alone shows that the fault cannot apply.
    fn new(
        chosen: &ChosenFault,
        info: &RequestInfo,
        response: &mut Response<BackendBody>,
        attempt: &AttemptGuard,
    ) -> Option<Box<Self>> {
        let reply = ResponseHead {
            dialect: info.dialect_for(&chosen.fault),
            rpc_id: &info.rpc_request()["id"],
            status: response.status(),
            headers: response.headers(),
            length: response.body().size_hint().exact(),
        };
        if let Some(length) = reply.length {
            attempt.report(AttemptEvent::BodyLength(length));
        }
        let (id, transformer) = (chosen.applied, Transformer::new(&chosen.fault, reply));
        let transformer = transformer.map_err(|cause| attempt.not_applicable(id, cause)).ok()?;
        transformer.remove_stale_headers(response.headers_mut());
        let is_of_no_use = chosen.fault.class() == Class::Degrading
            && attempt.recorder.plan.expect.takes_for_a_failure(&chosen.fault);
        Some(Box::new(Self {
            id,
            transformer,
            is_of_no_use,
            undecided: Some(attempt.recorder.busy()),
        }))
    }
}

impl Relay {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.ready.len() < FRAMES_AHEAD && self.advance(cx).is_ready() {}
        match (self.ready.pop_front(), &self.flow) {
            (Some(frame), _) => Poll::Ready(Some(Ok(frame))),
            (None, Flow::Broken) => Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into()))),
            (None, Flow::Over) => Poll::Ready(None),
            (None, _) => Poll::Pending,
        }
    }

    /// Takes one step, if one can be taken now.
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.flow {
            Flow::Running => {
                match self.fault.as_mut().and_then(|fault| fault.transformer.next_step()) {
                    Some(step) => self.take(step),
                    None => ready!(self.read_source(cx)),
                }
            }
            Flow::Waiting(_) | Flow::Hanging { .. } if self.attempt.client_left => {
                self.flow = Flow::Over
            }
            Flow::Waiting(wait) => {
                ready!(wait.as_mut().poll(cx));
                self.flow = Flow::Running;
            }
            Flow::Hanging { drip: Some((interval, sleep)), .. } => {
                ready!(Pin::new(&mut *sleep).poll(cx));
                *sleep = self.attempt.recorder.clock.sleep(*interval);
                self.ready.push_back(Frame::data(Bytes::from_static(KEEP_ALIVE)));
            }
            Flow::Hanging { drip: None, .. } | Flow::Broken | Flow::Over => return Poll::Pending,
        }
        Poll::Ready(())
    }

    fn read_source(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let frame = if self.source.is_end_stream() {
            None
        } else if self.attempt.client_left && !self.is_undecided() {
            self.flow = Flow::Over;
            return Poll::Ready(());
        } else if self.ready.is_empty() {
            ready!(self.poll_source(cx))
        } else {
            // The upstream must not count as awaited while it is the client that is behind.
            return Poll::Pending;
        };
        match (frame.map(|frame| frame.map(Frame::into_data)), &mut self.fault) {
            (Some(Ok(Ok(data))), Some(fault)) => fault.transformer.feed(data),
            (Some(Ok(Ok(data))), None) => self.take(Step::Send(data)),
            (Some(Ok(Err(trailers))), _) => self.trailers = trailers.into_trailers().ok(),
            (None, Some(fault)) => fault.transformer.end(),
            (None, None) => self.stop(BodyEnd::Finished),
            (Some(Err(cause)), _) => {
                self.take(Step::NotApplicable("the upstream broke off first".to_owned()));
                self.attempt.finish(Some(Failure::upstream_broke(cause)));
                self.flow = Flow::Broken;
            }
        }
        Poll::Ready(())
    }

    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        if self.trailers.is_some() {
            return Poll::Ready(None);
        }
        let frame = Pin::new(&mut self.source).poll_frame(cx);
        let hold = self.clock_hold.take();
        if frame.is_pending() {
            self.clock_hold = hold.or_else(|| self.reader.hold_while_owed(&self.attempt));
        }
        let silent = frame.is_pending() && self.size_hint().exact().is_some();
        if std::mem::replace(&mut self.upstream_silent, silent) != silent {
            self.attempt.report(AttemptEvent::UpstreamSilent(silent));
        }
        frame
    }

    fn take(&mut self, step: Step) {
        let attempt = &mut self.attempt;
        match (step, self.fault.as_deref_mut()) {
            (Step::Send(bytes), fault) => {
                // While it is being sent something, the client is free to leave.
                if fault.is_some_and(|fault| fault.undecided.is_none()) {
                    attempt.report(AttemptEvent::Released(Layer::Request));
                }
                self.reader.read(Some(&bytes), attempt);
                self.ready.push_back(Frame::data(bytes));
            }
            (Step::Damaged(loss), _) => attempt.report(AttemptEvent::EventDamaged(loss)),
            (Step::Stop(ending), _) => self.stop(ending),
            (Step::Pause(time), _) => {
                self.flow = Flow::Waiting(Box::pin(attempt.recorder.clock.sleep(time)))
            }
            (Step::Wait(time), Some(fault)) => {
                self.flow = Flow::Waiting(Box::pin(attempt.hold(fault.id, Some(time))))
            }
            (step @ (Step::Fired | Step::Failed), Some(fault)) => {
                attempt.fire(fault.id);
                if step == Step::Failed || fault.is_of_no_use {
                    attempt.finish(Some(Failure::injected(fault.id, None)));
                }
                fault.undecided = None;
            }
            (Step::NotApplicable(cause), Some(fault)) => {
                if let Some(_busy) = fault.undecided.take() {
                    attempt.not_applicable(fault.id, cause);
                }
            }
            (_, None) => {}
        }
    }

    fn stop(&mut self, ending: BodyEnd) {
        self.flow = match ending {
            BodyEnd::Finished => {
                self.reader.read(None, &self.attempt);
                let trailers = self.trailers.take();
                self.finish(trailers.as_ref());
                self.ready.extend(trailers.map(Frame::trailers));
                Flow::Over
            }
            BodyEnd::Corrupt => {
                self.attempt.finish(Some(Failure::upstream_broke("its body does not decompress")));
                Flow::Broken
            }
            BodyEnd::EndEarly => Flow::Over,
            BodyEnd::Cut => Flow::Broken,
            BodyEnd::Hang => self.hang(None),
            BodyEnd::Drip(interval) => self.hang(Some(interval)),
        };
    }

    /// A task times the hang, since a client that has stopped reading is still waiting.
    fn hang(&mut self, drip: Option<Duration>) -> Flow {
        let (timing, ended) = oneshot::channel();
        if let Some(fault) = &self.fault {
            let hold = self.attempt.hold(fault.id, None);
            spawn(&self.attempt.recorder, async {
                tokio::select! { biased; _ = ended => {} () = hold => {} }
            });
        }
        let clock = &self.attempt.recorder.clock;
        let drip = drip.map(|interval| (interval, clock.sleep(interval)));
        Flow::Hanging { drip, _timing: timing }
    }

    /// Ends an attempt whose reply came whole. A gRPC call is judged by its `last_fields`.
    fn finish(&mut self, last_fields: Option<&HeaderMap>) {
        if !self.is_grpc {
            return self.attempt.finish(None);
        }
        let Some((fields, code)) = last_fields.zip(last_fields.and_then(grpc::status)) else {
            let cause = "the call ended without a grpc-status";
            return self.attempt.finish(Some(Failure::upstream_broke(cause)));
        };
        self.attempt.report(AttemptEvent::GrpcStatus(code));
        if code == 0 {
            return self.attempt.finish(None);
        }
        self.attempt.report(AttemptEvent::Reached(Reach::Refused));
        self.fail(fields);
    }

    fn fail(&mut self, fields: &HeaderMap) {
        let mut signs =
            fields.iter().filter_map(|(name, it)| should_retry(name.as_str(), it.to_str().ok()?));
        if signs.next() == Some(false) {
            self.attempt.report(AttemptEvent::RetryForbidden);
        }
        let hint = hint(fields, None, self.attempt.recorder.clock.date());
        self.attempt.finish(Some(Failure::upstream_error(hint)));
    }

    fn is_undecided(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.undecided.is_some())
    }

    /// A fault may change the length.
    fn size_hint(&self) -> SizeHint {
        if self.fault.is_some() { SizeHint::default() } else { self.source.size_hint() }
    }
}

/// Holds its relay until it is dropped.
struct RelayedBody(Option<Relay>);

impl Body for RelayedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |relay| relay.poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|relay| {
            let is_done = relay.fault.is_none() && relay.source.is_end_stream();
            is_done && relay.ready.is_empty() && !matches!(relay.flow, Flow::Broken)
        })
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Relay::size_hint).unwrap_or_default()
    }
}

impl Drop for RelayedBody {
    fn drop(&mut self) {
        let goes_on =
            |relay: &mut Relay| relay.fault.is_some() && matches!(relay.flow, Flow::Running);
        if let Some(mut relay) = self.0.take_if(goes_on) {
            relay.attempt.client_left = true;
            spawn(&Arc::clone(&relay.attempt.recorder), async move {
                while let Some(Ok(_)) = poll_fn(|cx| relay.poll_frame(cx)).await {}
            });
        }
    }
}
