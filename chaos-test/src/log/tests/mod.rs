//! What a log says of calls, chains and requests.

mod attempts;
mod calls;
mod chains;
mod grouping;
mod overlap;
mod requests;
mod same_call;
mod script;

pub(crate) use script::{Request, Script, request, throttled, unavailable};

use super::{AttemptId, Pairing, Reading};
use crate::plan::{Dialect, Fault, millis, secs};

impl Script {
    fn pairing(&self) -> Pairing {
        Pairing::new(&self.log, Reading::Literal)
    }

    /// The rows of the timeline that make up each call.
    fn calls(&self) -> Vec<Vec<usize>> {
        self.pairing().calls.iter().map(|call| rows(call)).collect()
    }

    /// The rows that make up each chain.
    fn chains(&self) -> Vec<Vec<usize>> {
        self.chains_by(Reading::Literal)
    }

    fn chains_by(&self, reading: Reading) -> Vec<Vec<usize>> {
        Pairing::new(&self.log, reading).chains.iter().map(|chain| rows(&chain.attempts)).collect()
    }
}

fn rows(attempts: &[AttemptId]) -> Vec<usize> {
    attempts.iter().map(|id| id.number()).collect()
}
