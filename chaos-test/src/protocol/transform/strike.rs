//! Stream faults that strike at one place, and withhold or damage what is there.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{Cause, Ending, Frame, LARGEST_HELD, Reply, Step, Steps, StreamStage};
use crate::plan::{Dialect, StreamAt, StreamFault};
use crate::protocol::progress::Meaning;
use crate::protocol::sse::{self, Event};
use crate::protocol::{json, mcp, model};

const ALREADY_COMPLETE: Cause = "the reply was already complete at that point of the stream";

pub(super) struct Strike {
    fault: StreamFault,
    at: StreamAt,
    dialect: Dialect,
    rpc_id: Value,
    events_passed: u64,
    inside_arguments: bool,
    complete: bool,
    /// The place has been reached, but only what follows can tell whether a blow there counts.
    held: Option<Held>,
}

struct Held {
    event: Event,
    following: Vec<u8>,
}

impl Strike {
    pub(super) fn new(fault: StreamFault, reply: Reply<'_>) -> Result<Self, Cause> {
        let at = fault.at().unwrap_or(StreamAt::BeforeEnd);
        if at == StreamAt::ToolArguments && !matches!(reply.dialect, Dialect::Model(_)) {
            return Err("only a model's stream has tool arguments; name it with `provider`");
        }
        Ok(Self {
            fault,
            at,
            dialect: reply.dialect,
            rpc_id: reply.rpc_id.clone(),
            events_passed: 0,
            inside_arguments: false,
            complete: false,
            held: None,
        })
    }

    /// Nothing marks the end of such a stream, so its last event is known only once it is over.
    fn awaits_last_event(&self) -> bool {
        self.at == StreamAt::BeforeEnd && !matches!(self.dialect, Dialect::Model(_) | Dialect::Mcp)
    }

    fn is_the_place(&self, meaning: &Meaning) -> bool {
        let damages = matches!(self.fault, StreamFault::MalformedEvent { .. });
        match (self.at, meaning) {
            (_, Meaning::Filler) if damages => false,
            (StreamAt::AfterEvents(count), _) => self.events_passed >= count,
            (StreamAt::BeforeEnd, _) => meaning.completes() || *meaning == Meaning::Terminator,
            (StreamAt::ToolArguments, _) if self.inside_arguments => true,
            // Arguments that come in one event have no middle, so all of it is withheld.
            (StreamAt::ToolArguments, Meaning::Arguments { text, completes }) => {
                *completes || json::is_valid(text)
            }
            (StreamAt::ToolArguments, _) => false,
        }
    }

    fn event(&mut self, event: Event, steps: &mut Steps) {
        let meaning = Meaning::of(self.dialect, &event, &event.json());
        if self.awaits_last_event() {
            // `[DONE]` is no content, and cannot be given broken JSON.
            if event.data != "[DONE]" || self.held.is_none() {
                self.release(steps);
                self.held = Some(Held { event, following: Vec::new() });
            } else {
                self.pass(event.raw, steps);
            }
        } else if meaning == Meaning::Fails {
            self.give_up("the upstream's own stream reported an error first", steps);
            steps.send(event.raw);
        } else if self.held.is_some() {
            // A second finish shows that the first was not the end: another choice, or more work.
            self.pass(event.raw, steps);
            if meaning.completes() {
                self.strike_held(steps);
            }
        } else if !self.is_the_place(&meaning) {
            self.events_passed += 1;
            self.inside_arguments |= matches!(meaning, Meaning::Arguments { .. });
            self.complete |= meaning.completes() || meaning == Meaning::Terminator;
            steps.send(event.raw);
        } else if !self.complete || meaning.completes() {
            self.strike(event, steps);
        } else if meaning == Meaning::Terminator {
            self.give_up(ALREADY_COMPLETE, steps);
            steps.send(event.raw);
        } else {
            self.held = Some(Held { event, following: Vec::new() });
        }
    }

    /// Sends bytes on, behind whatever is held.
    fn pass(&mut self, bytes: Bytes, steps: &mut Steps) {
        let Some(held) = &mut self.held else { return steps.send(bytes) };
        held.following.extend_from_slice(&bytes);
        if held.following.len() > LARGEST_HELD {
            self.give_up("too much of the stream had to be held back to find its end", steps);
        }
    }

    fn release(&mut self, steps: &mut Steps) {
        if let Some(held) = self.held.take() {
            steps.send(held.event.raw);
            steps.send(held.following);
        }
    }

    fn give_up(&mut self, cause: Cause, steps: &mut Steps) {
        steps.not_applicable(cause);
        self.release(steps);
    }

    fn strike_held(&mut self, steps: &mut Steps) {
        if let Some(held) = self.held.take() {
            self.strike(held.event, steps);
            steps.send(held.following);
        }
    }

    fn strike(&mut self, event: Event, steps: &mut Steps) {
        let (last_words, ending) = match self.fault {
            StreamFault::Cut { .. } => (Bytes::new(), Ending::Cut),
            StreamFault::Hang { .. } => (Bytes::new(), Ending::Hang),
            StreamFault::Drip { interval, .. } => (Bytes::new(), Ending::Drip(interval)),
            StreamFault::Error { .. } => (self.error_event().into(), Ending::EndEarly),
            StreamFault::EndEarly { mid_event: true, .. } => (first_part(&event), Ending::EndEarly),
            StreamFault::MalformedEvent { .. } => return damage(event, steps),
            _ => (Bytes::new(), Ending::EndEarly),
        };
        // A hang fails the call only once the client gives up on it.
        let holds = matches!(ending, Ending::Hang | Ending::Drip(_));
        steps.push(if holds { Step::Fired } else { Step::Broke });
        steps.send(last_words);
        steps.push(Step::Stop(ending));
    }

    fn error_event(&self) -> String {
        match self.dialect {
            Dialect::Model(provider) => model::api(provider).error_event(self.events_passed),
            Dialect::Mcp => {
                let error = mcp::standard_error(&self.rpc_id, mcp::INTERNAL_ERROR);
                sse::write(Some("message"), None, &error.to_string())
            }
            _ => sse::typed(
                &json!({ "type": "error", "error": { "message": "The stream failed." } }),
            ),
        }
    }
}

impl StreamStage for Strike {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        match frame {
            Frame::Event(event) if !steps.decided => self.event(event, steps),
            frame => self.pass(frame.into_bytes(), steps),
        }
    }

    fn end(&mut self, steps: &mut Steps) {
        if self.awaits_last_event() {
            self.strike_held(steps);
        }
        let cause = match self.at {
            _ if self.held.is_some() => ALREADY_COMPLETE,
            StreamAt::AfterEvents(_) => "the stream had no more events than were to be let through",
            StreamAt::ToolArguments => "the stream held no tool arguments",
            StreamAt::BeforeEnd => "the stream ended without an event that completes it",
        };
        self.give_up(cause, steps);
    }
}

/// Up to the middle of the event's data, so that no lenient client can take it for whole.
fn first_part(event: &Event) -> Bytes {
    let data_starts = memchr::memmem::find(&event.raw, b"data").unwrap_or(0);
    event.raw.slice(..event.raw.len().min(data_starts + "data:".len() + event.data.len() / 2))
}

fn damage(event: Event, steps: &mut Steps) {
    if json::is_valid(&event.data) && !event.oversized {
        steps.push(Step::Broke);
        steps.send(event.with_data(&json::broken(&event.data)));
    } else {
        steps.not_applicable("the event at that point holds no JSON to break");
        steps.send(event.raw);
    }
}
