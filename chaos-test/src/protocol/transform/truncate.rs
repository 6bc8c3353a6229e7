//! Breaks a body off, or stalls it, after some bytes, as they are on the wire.

use bytes::Bytes;

use super::{BodyEnd, BodyStage, Step, Steps};

pub(super) struct Truncate {
    limit: u64,
    sent: u64,
    stalls: bool,
}

impl Truncate {
    pub(super) fn new(limit: u64, length: Option<u64>, stalls: bool) -> Result<Self, String> {
        match length {
            Some(length) if length <= limit => Err(too_short(length, limit)),
            _ => Ok(Self { limit, sent: 0, stalls }),
        }
    }
}

fn too_short(length: u64, limit: u64) -> String {
    format!("the body has only {length} bytes, so {limit} would be all of it")
}

impl BodyStage for Truncate {
    fn bytes(&mut self, bytes: Bytes, steps: &mut Steps) {
        let room = self.limit - self.sent;
        if bytes.len() as u64 <= room {
            self.sent += bytes.len() as u64;
            return steps.send(bytes);
        }
        // A stall fails the call only once the client gives up on it.
        steps.push(if self.stalls { Step::Fired } else { Step::Failed });
        steps.send(bytes.slice(..room as usize));
        steps.push(Step::Stop(if self.stalls { BodyEnd::Hang } else { BodyEnd::Cut }));
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(too_short(self.sent, self.limit));
    }
}
