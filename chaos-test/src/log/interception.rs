//! What the forward proxy refused, and what a recording could not answer.

use std::collections::BTreeMap;

use super::{AttemptId, Log};

#[derive(Clone, Debug, Default)]
pub(crate) struct Interception {
    /// The workload could reach nothing but the harness.
    pub(crate) was_confined: bool,
    /// Each host once, in the order in which they were asked for.
    pub(crate) unexpected_hosts: Vec<UnexpectedHost>,
    /// The hosts for which a client began TLS, by dependency.
    pub(crate) handshakes: BTreeMap<usize, Handshake>,
    pub(crate) misses: Vec<Miss>,
    pub(crate) usage: Usage,
}

/// How closely a run kept to its recording, in the requests that were answered.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// How many recorded calls no request has got.
    pub(crate) unused: usize,
    /// The attempts that got a call which an earlier one had got.
    pub(crate) repeats: Vec<AttemptId>,
    /// The first attempt that matched only loosely, and the fields in which it differs.
    pub(crate) drift: Option<(AttemptId, String)>,
}

impl Usage {
    pub(crate) fn add(&mut self, attempt: AttemptId, uses: u32, drift: Option<String>) {
        match uses {
            1 => self.unused = self.unused.saturating_sub(1),
            _ => self.repeats.push(attempt),
        }
        self.drift = self.drift.take().or(drift.map(|fields| (attempt, fields)));
    }
}

#[derive(Clone, Debug)]
pub(crate) struct UnexpectedHost {
    pub(crate) host: String,
    pub(crate) follows_a_fault: bool,
    /// The attempt that came next, or would have.
    pub(crate) before: AttemptId,
}

#[derive(Clone, Debug)]
pub(crate) struct Handshake {
    pub(crate) host: String,
    /// A client said that it does not trust the certificate.
    pub(crate) was_rejected: bool,
}

/// A request that the recording does not hold.
#[derive(Clone, Debug)]
pub(crate) struct Miss {
    pub(crate) attempt: AttemptId,
    pub(crate) follows_a_fault: bool,
    pub(crate) kind: MissKind,
    /// A clause about the nearest recorded call. It names fields, and quotes no value.
    pub(crate) nearest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MissKind {
    /// Other requests to its route were recorded.
    Changed,
    /// Its route was never recorded, or several calls fit it.
    Unknown,
    /// It went to a model, which gave the closing text.
    Closed,
}

impl Log {
    /// Whether a fault may have shaped this request. A retry of the first call that got one is
    /// what the client would have sent in any case.
    pub(crate) fn follows_a_fault(&self, id: AttemptId) -> bool {
        let call = |id| self.attempt(id).request.identity.fingerprint;
        let first = self.fired().next();
        first.is_some_and(|fault| fault.attempt.is_none_or(|struck| call(struck) != call(id)))
    }

    /// The first model request that got the closing text.
    pub(crate) fn closing(&self) -> Option<AttemptId> {
        let mut misses = self.interception.misses.iter();
        misses.find(|miss| miss.kind == MissKind::Closed).map(|miss| miss.attempt)
    }
}
