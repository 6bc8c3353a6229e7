//! Breaks a body off after some bytes, as they are on the wire.

use bytes::Bytes;

use super::{BodyEnd, BodyStage, Step, Steps};

pub(super) struct Truncate {
    limit: u64,
    sent: u64,
}

impl Truncate {
    pub(super) fn new(limit: u64, length: Option<u64>) -> Result<Self, String> {
        match length {
            Some(length) if length <= limit => Err(too_short(length, limit)),
            _ => Ok(Self { limit, sent: 0 }),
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
        steps.push(Step::Failed);
        steps.send(bytes.slice(..room as usize));
        steps.push(Step::Stop(BodyEnd::Cut));
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(too_short(self.sent, self.limit));
    }
}
