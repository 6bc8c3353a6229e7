use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use crate::proxy::Recorder;
use crate::proxy::clock::{Hold, RealTimer};
use crate::proxy::upstream::describe;

/// A body of unknown length that is silent for this much real time stops holding the virtual
/// clock, or a stream that is meant to stay open would freeze it.
const SILENCE: Duration = Duration::from_millis(250);

/// An upstream's body. While it is awaited, the virtual clock stands still.
pub(super) struct Source {
    incoming: Incoming,
    recorder: Arc<Recorder>,
    waiting: Option<(Option<Hold>, Option<RealTimer>)>,
}

impl Source {
    pub(super) fn new(incoming: Incoming, recorder: &Arc<Recorder>) -> Self {
        Self { incoming, recorder: Arc::clone(recorder), waiting: None }
    }
}

impl Body for Source {
    type Data = Bytes;
    /// How the upstream broke off.
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        let frame = Pin::new(&mut self.incoming).poll_frame(context);
        if frame.is_ready() {
            self.waiting = None;
        } else if self.waiting.is_none() {
            let clock = &self.recorder.clock;
            let bound_to_end = self.incoming.size_hint().exact().is_some();
            self.waiting = Some(if bound_to_end {
                (Some(clock.hold()), None)
            } else {
                (None, clock.hold_at_most(SILENCE))
            });
        }
        frame.map_err(|error| describe(&error))
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
