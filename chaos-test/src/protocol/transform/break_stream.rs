//! Stream faults that act at one position, and withhold, damage or repeat the event there.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{
    BodyEnd, Frame, LARGEST_HELD, OrSkip, ResponseHead, SkipReason, Step, Steps, StreamStage,
};
use crate::plan::{Dialect, Loss, StreamAt, StreamFault};
use crate::protocol::classify::classify;
use crate::protocol::event_role::EventRole;
use crate::protocol::sse::{self, Event};
use crate::protocol::{json, mcp, model};

const ALREADY_COMPLETE: SkipReason = "the reply was already complete at that point of the stream";
const STREAM_FAILED: &str = "The stream failed.";

pub(super) struct BreakStream {
    fault: StreamFault,
    at: StreamAt,
    dialect: Dialect,
    rpc_id: Value,
    events_passed: u64,
    inside_arguments: bool,
    complete: bool,
    /// The position has been reached, but only later events can show whether the fault applies.
    held: Option<HeldEvent>,
}

struct HeldEvent {
    event: Event,
    following: Vec<u8>,
}

impl BreakStream {
    pub(super) fn new(fault: StreamFault, head: ResponseHead<'_>) -> OrSkip<Self> {
        let at = fault.at().unwrap_or(StreamAt::BeforeEnd);
        if at == StreamAt::ToolArguments && !matches!(head.dialect, Dialect::Model(_)) {
            return Err("only a model's stream has tool arguments; name it with `provider`");
        }
        let (dialect, rpc_id) = (head.dialect, head.rpc_id.clone());
        let (events_passed, inside_arguments, complete, held) = Default::default();
        Ok(Self { fault, at, dialect, rpc_id, events_passed, inside_arguments, complete, held })
    }

    /// Nothing marks the end of such a stream, so its last event is known only once it is over.
    fn awaits_last_event(&self) -> bool {
        self.at == StreamAt::BeforeEnd && !matches!(self.dialect, Dialect::Model(_) | Dialect::Mcp)
    }

    /// It loses nothing, so it can act on a reply that is complete.
    fn repeats(&self) -> bool {
        matches!(self.fault, StreamFault::RepeatEvent { .. })
    }

    fn is_the_position(&self, role: &EventRole) -> bool {
        let damages = matches!(self.fault, StreamFault::MalformedEvent { .. });
        match (self.at, role) {
            (_, EventRole::Skippable) if damages => false,
            (StreamAt::AfterEvents(count), _) => self.events_passed >= count,
            (StreamAt::BeforeEnd, _) => role.is_final(),
            (StreamAt::ToolArguments, _) if self.inside_arguments => true,
            // Arguments that come in one event have no middle, so all of it is withheld.
            (StreamAt::ToolArguments, EventRole::Arguments { are_whole, completes }) => {
                *completes || *are_whole
            }
            (StreamAt::ToolArguments, _) => false,
        }
    }

    fn event(&mut self, event: Event, steps: &mut Steps) {
        let role = classify(self.dialect, &event, &event.json());
        if self.awaits_last_event() {
            // `[DONE]` is no content, and cannot be given broken JSON.
            if !event.is_done() || self.held.is_none() {
                self.release(steps);
                self.held = Some(HeldEvent { event, following: Vec::new() });
            } else {
                self.pass(event.raw, steps);
            }
        } else if role == EventRole::Fails {
            self.skip("the upstream's own stream reported an error first", steps);
            steps.send(event.raw);
        } else if self.held.is_some() {
            // A second finish shows that the first was not the end: another choice, or more work.
            self.pass(event.raw, steps);
            if role.completes() {
                self.fire_at_held(steps);
            }
        } else if !self.is_the_position(&role) {
            self.events_passed += 1;
            self.inside_arguments |= matches!(role, EventRole::Arguments { .. });
            self.complete |= role.is_final();
            steps.send(event.raw);
        } else if !self.complete || role.completes() || self.repeats() {
            self.fire(event, steps);
        } else if role == EventRole::Terminator {
            self.skip(ALREADY_COMPLETE, steps);
            steps.send(event.raw);
        } else {
            self.held = Some(HeldEvent { event, following: Vec::new() });
        }
    }

    /// Sends bytes on, behind whatever is held.
    fn pass(&mut self, bytes: Bytes, steps: &mut Steps) {
        let Some(held) = &mut self.held else { return steps.send(bytes) };
        held.following.extend_from_slice(&bytes);
        if held.following.len() > LARGEST_HELD {
            self.skip("too much of the stream had to be held back to find its end", steps);
        }
    }

    fn release(&mut self, steps: &mut Steps) {
        if let Some(held) = self.held.take() {
            steps.send(held.event.raw);
            steps.send(held.following);
        }
    }

    fn skip(&mut self, cause: SkipReason, steps: &mut Steps) {
        steps.not_applicable(cause);
        self.release(steps);
    }

    fn fire_at_held(&mut self, steps: &mut Steps) {
        if let Some(held) = self.held.take() {
            self.fire(held.event, steps);
            steps.send(held.following);
        }
    }

    fn fire(&mut self, event: Event, steps: &mut Steps) {
        let (last_bytes, end) = match self.fault {
            StreamFault::Cut { .. } => (Bytes::new(), BodyEnd::Cut),
            StreamFault::Hang { .. } => (Bytes::new(), BodyEnd::Hang),
            StreamFault::Drip { interval, .. } => (Bytes::new(), BodyEnd::Drip(interval)),
            StreamFault::Error { .. } => (self.error_event().into(), BodyEnd::EndEarly),
            StreamFault::EndEarly { mid_event: true, .. } => {
                (first_part(&event), BodyEnd::EndEarly)
            }
            StreamFault::MalformedEvent { .. } => return damage(self.dialect, event, steps),
            StreamFault::EndEarly { .. } => (Bytes::new(), BodyEnd::EndEarly),
            StreamFault::RepeatEvent { .. } => return repeat(event, steps),
            StreamFault::Slow { .. } | StreamFault::Split | StreamFault::Interleave => {
                unreachable!("it has no position")
            }
        };
        // A hang fails the call only once the client gives up on it.
        let holds = matches!(end, BodyEnd::Hang | BodyEnd::Drip(_));
        steps.push(if holds { Step::Fired } else { Step::Failed });
        steps.send(last_bytes);
        steps.push(Step::Stop(end));
    }

    fn error_event(&self) -> String {
        match self.dialect {
            Dialect::Model(provider) => model::api(provider).error_event(self.events_passed),
            Dialect::Mcp => mcp::event(&mcp::standard_error(&self.rpc_id, mcp::INTERNAL_ERROR)),
            _ => sse::typed(&json!({ "type": "error", "error": { "message": STREAM_FAILED } })),
        }
    }
}

impl StreamStage for BreakStream {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        match frame {
            Frame::Event(event) if !steps.decided => self.event(event, steps),
            frame => self.pass(frame.into_bytes(), steps),
        }
    }

    fn end(&mut self, steps: &mut Steps) {
        if self.awaits_last_event() {
            self.fire_at_held(steps);
        }
        let cause = match self.at {
            _ if self.held.is_some() => ALREADY_COMPLETE,
            StreamAt::AfterEvents(_) => "the stream had no more events than were to be let through",
            StreamAt::ToolArguments => "the stream held no tool arguments",
            StreamAt::BeforeEnd => "the stream ended without an event that completes it",
        };
        self.skip(cause, steps);
    }
}

/// Up to the middle of the event's data, so that no lenient client can take it for whole.
fn first_part(event: &Event) -> Bytes {
    let data_starts = memchr::memmem::find(&event.raw, b"data").unwrap_or(0);
    event.raw.slice(..event.raw.len().min(data_starts + "data:".len() + event.data.len() / 2))
}

fn repeat(event: Event, steps: &mut Steps) {
    if event.oversized {
        steps.not_applicable("the event at that point is larger than 4 MiB");
    } else {
        steps.push(Step::Fired);
        steps.send(event.raw.clone());
    }
    steps.send(event.raw);
}

fn loss(dialect: Dialect, event: &Event) -> Loss {
    let json = event.json();
    match dialect {
        Dialect::Model(provider) if !classify(dialect, event, &json).is_final() => {
            model::api(provider).loss(event.kind(&json), &json)
        }
        _ => Loss::Content,
    }
}

fn damage(dialect: Dialect, event: Event, steps: &mut Steps) {
    if json::is_valid(&event.data) && !event.oversized {
        if let loss @ (Loss::Repeated | Loss::Nothing) = loss(dialect, &event) {
            steps.push(Step::Damaged(loss));
        }
        steps.push(Step::Failed);
        steps.send(event.with_data(&json::broken(&event.data)));
    } else {
        steps.not_applicable("the event at that point holds no JSON to break");
        steps.send(event.raw);
    }
}
