//! One direction of a link.
//!
//! Bytes wait in a single queue, and the faults are consulted only at its head. So faults can come
//! and go at any moment, and no byte is lost or overtaken.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::io::ReadBuf;

use super::endpoint::Endpoint;
use super::event::{Attachment, CloseKind, LinkEnd, LinkEvent, Side};
use super::stage::{Allowance, Stage};
use crate::plan::Direction;
use crate::proxy::RunClock;

/// The most that one read takes. Reading stops while this much waits.
const READ_SIZE: usize = 64 * 1024;
/// Delays overlap only for bytes that have been read, so under latency more may wait.
const LATENCY_WINDOW: usize = 4 * 1024 * 1024;
/// Charged for each chunk, so that tiny ones fill the window too.
const CHUNK_OVERHEAD: usize = 96;

thread_local! {
    /// Shared by all links, so that an idle connection holds no buffer.
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_SIZE]);
}

/// One pass over both lanes.
pub(super) struct Turn<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    clock: &'a RunClock,
    now: Duration,
    observe: &'a mut dyn FnMut(LinkEvent),
    pub(super) progressed: bool,
    pub(super) wake_at: Option<Duration>,
}

impl<'a, 'cx> Turn<'a, 'cx> {
    pub(super) fn new(
        cx: &'a mut Context<'cx>,
        clock: &'a RunClock,
        observe: &'a mut dyn FnMut(LinkEvent),
    ) -> Self {
        Self { cx, clock, now: clock.elapsed(), observe, progressed: false, wake_at: None }
    }

    /// Whether that moment has come. If not, the link wakes for it.
    fn has_reached(&mut self, moment: Duration) -> bool {
        if moment > self.now {
            self.wake_at = Some(self.wake_at.map_or(moment, |earlier| earlier.min(moment)));
        }
        moment <= self.now
    }
}

struct Chunk {
    bytes: Bytes,
    arrived: Duration,
    /// It was reported as on its way before any fault came, so none may touch it.
    released: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sink {
    Open,
    /// It has no room for now.
    Full,
    /// The source's end has been passed on.
    Ended(CloseKind),
    Broken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Plain,
    /// Becomes `LogOnly` where it would drop bytes.
    LogsDrops,
    /// Bytes pass whatever the faults say, so that their requests can be logged. A close does not.
    LogOnly,
    /// Nothing passes.
    Muted,
}

pub(super) struct Lane {
    pub(super) mode: Mode,
    direction: Direction,
    stages: Vec<Stage>,
    queue: VecDeque<Chunk>,
    queued: usize,
    source_end: Option<(Duration, CloseKind)>,
    sink: Sink,
    unflushed: bool,
    /// Since when there have been bytes to send without a break.
    busy_since: Option<Duration>,
}

impl Lane {
    pub(super) fn new(direction: Direction) -> Self {
        Self {
            direction,
            stages: Vec::new(),
            queue: VecDeque::new(),
            queued: 0,
            source_end: None,
            sink: Sink::Open,
            unflushed: false,
            mode: Mode::Plain,
            busy_since: None,
        }
    }

    pub(super) fn attach(&mut self, attachment: Attachment, now: Duration) {
        match self.stages.iter_mut().find(|stage| stage.id == attachment.id) {
            Some(stage) => stage.alter(attachment.fault, now),
            None => self.stages.push(Stage::new(attachment, now)),
        }
    }

    pub(super) fn detach(&mut self, id: usize) {
        self.stages.retain_mut(|stage| stage.id != id || stage.detach());
    }

    /// Whether bytes may go round it.
    pub(super) fn is_idle(&self) -> bool {
        self.stages.is_empty()
            && self.queue.is_empty()
            && !self.source_has_ended()
            && !self.sink_is_broken()
    }

    pub(super) fn has_room(&self) -> bool {
        self.queued < self.window()
    }

    pub(super) fn has_released_bytes(&self) -> bool {
        self.queue.front().is_some_and(|chunk| chunk.released)
    }

    pub(super) fn enqueue(&mut self, mut all: Bytes, arrived: Duration, released: bool) {
        while !all.is_empty() && !self.sink_is_broken() {
            let bytes = all.split_to(all.len().min(READ_SIZE));
            self.queued += bytes.len() + CHUNK_OVERHEAD;
            self.queue.push_back(Chunk { bytes, arrived, released });
        }
    }

    /// The first end stands.
    pub(super) fn end_source(&mut self, now: Duration, kind: CloseKind) {
        self.source_end.get_or_insert((now, kind));
    }

    pub(super) fn source_has_ended(&self) -> bool {
        self.source_end.is_some()
    }

    pub(super) fn sink_is_broken(&self) -> bool {
        self.sink == Sink::Broken
    }

    pub(super) fn passed_a_reset(&self) -> bool {
        self.sink == Sink::Ended(CloseKind::Reset)
    }

    pub(super) fn is_over(&self, opposite: &Self) -> bool {
        if self.stages.iter().any(|stage| stage.drops_the_close() && stage.cut().is_some()) {
            return false;
        }
        // A black hole would otherwise keep the sockets of two peers that have both left.
        let deserted = self.stages.iter().any(Stage::drops_the_close)
            && self.queue.is_empty()
            && self.source_has_ended()
            && (opposite.source_has_ended() || opposite.sink_is_broken());
        deserted || matches!(self.sink, Sink::Ended(_) | Sink::Broken)
    }

    /// The ending, if a fault ends the connection now. That fault is then gone.
    pub(super) fn cut(&mut self, turn: &mut Turn<'_, '_>) -> Option<LinkEnd> {
        let (index, kind) = self.stages.iter().enumerate().find_map(|(index, stage)| {
            let (at, kind) = stage.cut()?;
            turn.has_reached(at).then_some((index, kind))
        })?;
        let mut stage = self.stages.remove(index);
        stage.fire(turn.now, turn.observe);
        // An owner that goes on to log requests must get another turn.
        turn.cx.waker().wake_by_ref();
        Some(LinkEnd::Cut(stage.id, kind))
    }

    /// Reads once. With no fault in the way, the bytes go straight on to `sink`.
    pub(super) fn receive(
        &mut self,
        source: &mut impl Endpoint,
        sink: &mut impl Endpoint,
        opposite: &Self,
        faults_unchanged: impl Fn() -> bool,
        turn: &mut Turn<'_, '_>,
    ) {
        if self.source_has_ended() || !self.has_room() {
            return;
        }
        SCRATCH.with_borrow_mut(|scratch| {
            let mut buffer = ReadBuf::new(scratch);
            let Poll::Ready(result) = Pin::new(source).poll_read(turn.cx, &mut buffer) else {
                if self.queue.is_empty() {
                    self.busy_since = None;
                }
                return;
            };
            turn.progressed = true;
            let mut bytes = buffer.filled();
            if bytes.is_empty() {
                // A failed write takes the socket's error, and the read then sees a clean end.
                let clean = result.is_ok() && !opposite.sink_is_broken();
                let kind = if clean { CloseKind::Close } else { CloseKind::Reset };
                self.end_source(turn.clock.elapsed(), kind);
                return (turn.observe)(LinkEvent::Closed(match self.direction {
                    Direction::Upstream => Side::Client,
                    Direction::Downstream => Side::Server,
                }));
            }
            (turn.observe)(LinkEvent::Received(self.direction, bytes.len()));
            let direct = self.stages.is_empty() && self.queue.is_empty() && faults_unchanged();
            if direct && self.mode != Mode::Muted && !self.sink_is_broken() {
                bytes = &bytes[self.write(sink, bytes, opposite.source_has_ended(), turn)..];
            }
            if !bytes.is_empty() {
                self.enqueue(Bytes::copy_from_slice(bytes), turn.clock.elapsed(), false);
            }
        });
    }

    fn window(&self) -> usize {
        let overlapping = self.sink == Sink::Open && self.stages.iter().any(Stage::is_latency);
        if overlapping { LATENCY_WINDOW } else { READ_SIZE }
    }

    /// Passes on whatever is next, if the faults let it go now.
    pub(super) fn send(
        &mut self,
        sink: &mut impl Endpoint,
        sink_may_be_gone: bool,
        turn: &mut Turn<'_, '_>,
    ) {
        // An error shows again at the next read or write.
        self.unflushed = self.unflushed && Pin::new(&mut *sink).poll_flush(turn.cx).is_pending();
        let Some(&Chunk { ref bytes, arrived, released }) = self.queue.front() else {
            return self.send_end(sink, turn);
        };
        let bytes = bytes.clone();
        if released || self.mode == Mode::LogOnly {
            let written = self.write(sink, &bytes, false, turn);
            return self.consume(written);
        }
        if self.mode == Mode::Muted {
            turn.progressed = true;
            return self.consume(bytes.len());
        }
        self.fire(Stage::is_latency, turn);
        let due = arrived + self.stages.iter_mut().map(Stage::delay).sum::<Duration>();
        if !turn.has_reached(due) {
            self.busy_since = None;
            return;
        }
        if self.stages.iter().any(Stage::drops_data) {
            self.fire(Stage::drops_data, turn);
            turn.progressed = true;
            return match self.mode {
                Mode::LogsDrops => self.mode = Mode::LogOnly,
                _ => self.consume(bytes.len()),
            };
        }
        self.fire(Stage::paces, turn);
        let Some(allowed) = self.allowance(bytes.len(), due, turn) else { return };
        let written = self.write(sink, &bytes[..allowed], sink_may_be_gone, turn);
        if written > 0 {
            for stage in &mut self.stages {
                stage.sent(written as u64);
            }
            self.consume(written);
        }
    }

    fn fire(&mut self, acts: impl Fn(&Stage) -> bool, turn: &mut Turn<'_, '_>) {
        for stage in self.stages.iter_mut().filter(|stage| acts(stage)) {
            stage.fire(turn.now, turn.observe);
        }
    }

    fn allowance(
        &mut self,
        waiting: usize,
        due: Duration,
        turn: &mut Turn<'_, '_>,
    ) -> Option<usize> {
        let busy_since = *self.busy_since.get_or_insert(due);
        self.stages.iter_mut().try_fold(waiting, |waiting, stage| {
            match stage.allow(waiting, busy_since, turn.now) {
                Allowance::Bytes(allowed) => return Some(allowed),
                Allowance::NotBefore(moment) => turn.progressed |= turn.has_reached(moment),
                Allowance::Nothing => {}
            }
            None
        })
    }

    fn consume(&mut self, count: usize) {
        let Some(head) = self.queue.front_mut() else { return };
        head.bytes.advance(count);
        self.queued -= count;
        if head.bytes.is_empty() {
            self.queue.pop_front();
            self.queued -= CHUNK_OVERHEAD;
            self.stages.iter_mut().for_each(Stage::next_chunk);
        }
    }

    /// Returns how many bytes were delivered.
    fn write(
        &mut self,
        sink: &mut impl Endpoint,
        bytes: &[u8],
        sink_may_be_gone: bool,
        turn: &mut Turn<'_, '_>,
    ) -> usize {
        (turn.observe)(LinkEvent::Releasing(self.direction, bytes.len()));
        let Poll::Ready(result) = Pin::new(&mut *sink).poll_write(turn.cx, bytes) else {
            self.sink = Sink::Full;
            return 0;
        };
        turn.progressed = true;
        match result {
            Ok(count @ 1..) if !(sink_may_be_gone && sink.was_refused()) => {
                (self.sink, self.unflushed) = (Sink::Open, true);
                (turn.observe)(LinkEvent::Delivered(self.direction, count));
                count
            }
            _ => {
                (self.sink, self.queue, self.queued) = (Sink::Broken, VecDeque::new(), 0);
                0
            }
        }
    }

    fn send_end(&mut self, sink: &mut impl Endpoint, turn: &mut Turn<'_, '_>) {
        let Some((arrived, kind)) = self.source_end else { return };
        if matches!(self.sink, Sink::Ended(_) | Sink::Broken)
            || matches!(self.mode, Mode::LogOnly | Mode::Muted)
            || self.stages.iter().any(Stage::drops_the_close)
        {
            return;
        }
        let due = arrived + self.stages.iter_mut().map(Stage::delay).sum::<Duration>();
        if !turn.has_reached(due) {
            return;
        }
        self.fire(|stage| stage.close_delay().is_some(), turn);
        if !turn
            .has_reached(due + self.stages.iter().filter_map(Stage::close_delay).sum::<Duration>())
        {
            return;
        }
        self.sink = match kind {
            CloseKind::Reset => Sink::Ended(kind),
            CloseKind::Close => match Pin::new(sink).poll_shutdown(turn.cx) {
                Poll::Ready(Ok(())) => Sink::Ended(kind),
                Poll::Ready(Err(_)) => Sink::Broken,
                Poll::Pending => return,
            },
        };
        (turn.observe)(LinkEvent::Passed(self.direction));
        turn.progressed = true;
    }
}
