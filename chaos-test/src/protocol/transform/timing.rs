//! Faults that deliver every byte, but not as the client expects.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use bytes::Bytes;

use super::{BodyStage, Frame, Step, Steps, StreamStage};
use crate::plan::Dialect;
use crate::protocol::classify::classify;
use crate::tolerances::{PIPE_SPLIT_PAUSE, SPLIT_PAUSE};

const NO_EVENTS: &str = "the stream ended without an event";

pub(super) struct Slow {
    /// The wait before the next event.
    pub(super) next: Duration,
    pub(super) between: Duration,
    pub(super) dialect: Dialect,
    pub(super) complete: bool,
}

impl StreamStage for Slow {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        if let Frame::Event(event) = &frame {
            steps.push(Step::Fired);
            let wait = mem::replace(&mut self.next, self.between);
            steps.push(if self.complete { Step::Pause(wait) } else { Step::Wait(wait) });
            self.complete |= classify(self.dialect, event, &event.json()).completes();
        }
        steps.send(frame.into_bytes());
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(NO_EVENTS);
    }
}

/// Each piece is an HTTP chunk of its own, which most clients read alone. For the others there is
/// a pause inside characters, but only this many, or a long reply would take minutes.
const PAUSES: usize = 200;
const CUTS_PER_EVENT: usize = 64;

#[derive(Default)]
pub(super) struct Split {
    pauses: usize,
    past_first_event: bool,
}

impl StreamStage for Split {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        let Frame::Event(event) = frame else { return steps.send(frame.into_bytes()) };
        steps.push(Step::Fired);
        let raw = event.raw;
        let in_character = |at: usize| raw[at - 1] >= 0xc0;
        let after_line = |at: usize| matches!(raw[at - 1], b'\r' | b'\n');
        let in_field_name = |at: usize| at == 2 || at > 2 && after_line(at - 2) && !after_line(at);
        let is_cut_point = |at: &usize| {
            in_character(*at) || after_line(*at) || in_field_name(*at) || *at == raw.len() / 2
        };
        let mut start = 0;
        for cut in (1..raw.len()).filter(is_cut_point).take(CUTS_PER_EVENT) {
            steps.send(raw.slice(mem::replace(&mut start, cut)..cut));
            if (in_character(cut) || !self.past_first_event) && self.pauses < PAUSES {
                self.pauses += 1;
                steps.push(Step::Pause(SPLIT_PAUSE));
            }
        }
        steps.send(raw.slice(start..));
        self.past_first_event = true;
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(NO_EVENTS);
    }
}

/// Cuts a line, which comes as one chunk. A pipe joins what is not read in time, so the cuts are
/// few and the pauses long.
pub(super) struct SplitLine;

impl BodyStage for SplitLine {
    fn bytes(&mut self, line: Bytes, steps: &mut Steps) {
        steps.push(Step::Fired);
        let starts_a_character = |byte: &u8| *byte >= 0xc0;
        let characters =
            [line.iter().position(starts_a_character), line.iter().rposition(starts_a_character)];
        let in_characters = characters.into_iter().flatten().map(|at| at + 1);
        let cuts = in_characters.chain([line.len() / 2, line.len().saturating_sub(1)]);
        let mut start = 0;
        for cut in BTreeSet::from_iter(cuts) {
            steps.send(line.slice(mem::replace(&mut start, cut)..cut));
            steps.push(Step::Wait(PIPE_SPLIT_PAUSE));
        }
        steps.send(line.slice(start..));
    }

    fn end(&mut self, _: &mut Steps) {}
}
