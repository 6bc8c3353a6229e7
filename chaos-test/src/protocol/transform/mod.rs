//! Faults that act on a forwarded body: its bytes go in, and steps for the proxy come out.

mod break_stream;
mod edit;
mod interleave;
mod pad;
mod poison;
#[cfg(test)]
mod tests;
mod timing;
mod truncate;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::coding::Decoder;
use super::sse::{self, Frame, Splitter};
use crate::plan::{Dialect, Fault, FaultKind, Loss, StdioFault, StreamFault};

/// No more of a reply than this is held back to be changed.
const LARGEST_HELD: usize = 16 * 1024 * 1024;

/// Why a fault could not apply, as a clause for the report.
type SkipReason = &'static str;
type OrSkip<T = ()> = Result<T, SkipReason>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Send(Bytes),
    /// A wait before something that the client needs. If the client leaves, the fault caused it.
    Wait(Duration),
    /// A wait that is not blamed if the client leaves.
    Pause(Duration),
    /// The fault has taken effect. A body that ends gives this, `Failed` or `NotApplicable`, once.
    Fired,
    /// The fault has taken effect, and the call has failed.
    Failed,
    NotApplicable(String),
    /// Comes before `Failed`, if a client that skips the damaged event may lose no content.
    Damaged(Loss),
    /// The last step.
    Stop(BodyEnd),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BodyEnd {
    /// The upstream's body is over.
    Finished,
    /// The upstream's body could not be decompressed.
    Corrupt,
    /// End the body cleanly.
    EndEarly,
    /// Break the connection.
    Cut,
    Hang,
    /// Send only keep-alive comments, at this interval.
    Drip(Duration),
}

/// The response that a fault is about to act on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ResponseHead<'a> {
    pub(crate) dialect: Dialect,
    /// The JSON-RPC id of its request, or null.
    pub(crate) rpc_id: &'a Value,
    pub(crate) status: StatusCode,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) length: Option<u64>,
}

/// In lower case, without parameters. Empty if there is none.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let name = value.and_then(|value| value.split(';').next()).unwrap_or_default();
    name.trim_ascii().to_ascii_lowercase()
}

/// Drops the headers that describe a body's bytes.
pub(super) fn remove_body_headers(headers: &mut HeaderMap) {
    let names =
        "content-length content-encoding etag content-md5 content-digest repr-digest digest";
    for name in names.split(' ') {
        headers.remove(name);
    }
}

/// The steps so far, and whether one of them gave the fault's outcome.
#[derive(Debug, Default)]
struct Steps {
    queue: VecDeque<Step>,
    decided: bool,
    stopped: bool,
}

impl Steps {
    fn push(&mut self, step: Step) {
        let decides = matches!(step, Step::Fired | Step::Failed | Step::NotApplicable(_));
        let empty = matches!(&step, Step::Send(bytes) if bytes.is_empty());
        if !(self.stopped || empty || decides && self.decided) {
            self.decided |= decides;
            self.stopped = matches!(step, Step::Stop(_));
            self.queue.push_back(step);
        }
    }

    fn not_applicable(&mut self, cause: impl Into<String>) {
        self.push(Step::NotApplicable(cause.into()));
    }

    fn send(&mut self, bytes: impl Into<Bytes>) {
        self.push(Step::Send(bytes.into()));
    }
}

/// Acts on the decompressed bytes of a body.
trait BodyStage: Send {
    fn bytes(&mut self, bytes: Bytes, steps: &mut Steps);
    fn end(&mut self, steps: &mut Steps);
}

/// Acts on the frames of an event stream.
trait StreamStage: Send {
    fn frame(&mut self, frame: Frame, steps: &mut Steps);
    fn end(&mut self, steps: &mut Steps);
}

/// Splits a body into frames for a [`StreamStage`].
struct FrameAdapter<S>(Splitter, S);

fn framed(stage: impl StreamStage + 'static) -> Box<dyn BodyStage> {
    Box::new(FrameAdapter(Splitter::default(), stage))
}

impl<S: StreamStage> BodyStage for FrameAdapter<S> {
    fn bytes(&mut self, bytes: Bytes, steps: &mut Steps) {
        for frame in self.0.push(&bytes) {
            self.1.frame(frame, steps);
        }
    }

    fn end(&mut self, steps: &mut Steps) {
        if let Some(frame) = self.0.finish() {
            self.1.frame(frame, steps);
        }
        self.1.end(steps);
    }
}

/// Applies one fault to one body.
pub(crate) struct Transformer {
    decoder: Decoder,
    stage: Box<dyn BodyStage>,
    steps: Steps,
    rewrites: bool,
}

impl Transformer {
    /// Fails, with the cause, if the head alone shows that the fault cannot apply.
    pub(crate) fn new(fault: &Fault, head: ResponseHead<'_>) -> Result<Self, String> {
        let transformer =
            |decoder, stage, rewrites| Self { decoder, stage, steps: Steps::default(), rewrites };
        let stage = match &fault.kind {
            kind @ (FaultKind::TruncatedBody { bytes } | FaultKind::StalledBody { bytes }) => {
                let stalls = matches!(kind, FaultKind::StalledBody { .. });
                let stage = Box::new(truncate::Truncate::new(*bytes, head.length, stalls)?);
                return Ok(transformer(Decoder::identity(), stage, false));
            }
            _ if !head.status.is_success() => {
                return Err(format!("the upstream answered {}", head.status.as_u16()));
            }
            FaultKind::Stream(fault) => stream_stage(*fault, head)?,
            FaultKind::Stdio(StdioFault::Split) => Box::new(timing::SplitLine),
            FaultKind::OversizedBody { size } => Box::new(pad::Pad::new(*size, head)?),
            FaultKind::Edit(edit) => edit::stage(edit, head)?,
            _ => unreachable!("{} does not act on a body", fault.name()),
        };
        let decoder = Decoder::of(head.headers)
            .ok_or("the response is compressed with something other than gzip or deflate")?;
        Ok(transformer(decoder, stage, true))
    }

    /// Drops the headers that describe the body as it was. A rewritten body is never compressed.
    pub(crate) fn remove_stale_headers(&self, headers: &mut HeaderMap) {
        if self.rewrites {
            remove_body_headers(headers);
        }
    }

    /// The next thing to do, or `None` when it needs `feed` or `end`.
    pub(crate) fn next_step(&mut self) -> Option<Step> {
        while self.steps.queue.is_empty() && !self.steps.stopped {
            match self.decoder.next_piece() {
                Ok(piece) => self.stage.bytes(piece?, &mut self.steps),
                Err(_) => {
                    self.steps.not_applicable("the response does not decompress");
                    self.steps.push(Step::Stop(BodyEnd::Corrupt));
                }
            }
        }
        self.steps.queue.pop_front()
    }

    pub(crate) fn feed(&mut self, chunk: Bytes) {
        self.decoder.feed(chunk);
    }

    /// The upstream's body has ended.
    pub(crate) fn end(&mut self) {
        self.stage.end(&mut self.steps);
        self.steps.push(Step::Stop(BodyEnd::Finished));
    }
}

fn stream_stage(fault: StreamFault, head: ResponseHead<'_>) -> OrSkip<Box<dyn BodyStage>> {
    Ok(match fault {
        _ if media_type(head.headers) != sse::MEDIA_TYPE => {
            return Err("the response is not a text/event-stream");
        }
        StreamFault::Slow { first, between } => {
            framed(timing::Slow { next: first, between, dialect: head.dialect, complete: false })
        }
        StreamFault::Split => framed(timing::Split::default()),
        StreamFault::Interleave => interleave::stage(head.dialect)?,
        _ => framed(break_stream::BreakStream::new(fault, head)?),
    })
}
