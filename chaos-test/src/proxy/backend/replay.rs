//! Answers from a recording, and logs what it does not hold.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};

use super::BackendBody;
use crate::log::{AttemptId, Log, Miss};
use crate::plan::Class;
use crate::proxy::Recorder;
use crate::recording::{Answer, Fate, Lookup, Replay, Situation};

pub(in crate::proxy) fn answer(
    replay: &Replay,
    recorder: &Recorder,
    attempt: AttemptId,
    request: &Request<Bytes>,
) -> Answer {
    let (follows_a_fault, has_closed, misses) = recorder.read(|log| {
        (log.follows_a_fault(attempt), log.closing().is_some(), log.interception.misses.len())
    });
    let fate = |id| recorder.read(|log| fate(log, id));
    let situation = Situation { attempt, follows_a_fault, has_closed, misses, fate: &fate };
    let (answer, lookup) = replay.answer(request, &situation);
    if let Some(log) = recorder.lock().interception() {
        match lookup {
            Lookup::Found { uses, drift } => log.usage.add(attempt, uses, drift),
            Lookup::Missed(kind, nearest) => {
                log.misses.push(Miss { attempt, follows_a_fault, kind, nearest });
            }
        }
    }
    answer
}

fn fate(log: &Log, id: AttemptId) -> Fate {
    let attempt = log.attempt(id);
    let is_spoilt = attempt.failed_by_fault()
        || log.fired_on(attempt).any(|it| it.class() != Class::Degrading || it.changes_content());
    match attempt.ending() {
        _ if is_spoilt => Fate::Faulted,
        Some(_) => Fate::Delivered,
        None => Fate::Open,
    }
}

pub(super) fn response(Answer { response, trailers, stays_open }: Answer) -> Response<BackendBody> {
    response.map(|data| Replayed { data, trailers, stays_open }.boxed_unsync())
}

struct Replayed {
    data: Bytes,
    trailers: HeaderMap,
    stays_open: bool,
}

impl Body for Replayed {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        if !self.data.is_empty() {
            Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.data)))))
        } else if !self.trailers.is_empty() {
            Poll::Ready(Some(Ok(Frame::trailers(std::mem::take(&mut self.trailers)))))
        } else if self.stays_open {
            Poll::Pending
        } else {
            Poll::Ready(None)
        }
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_empty() && self.trailers.is_empty() && !self.stays_open
    }

    fn size_hint(&self) -> SizeHint {
        match self.stays_open || !self.trailers.is_empty() {
            true => SizeHint::default(),
            false => SizeHint::with_exact(self.data.len() as u64),
        }
    }
}
