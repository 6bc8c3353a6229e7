//! What the log knows of a service: the program under test, when it is a server.

use std::time::Duration;

use super::{AttemptRecord, Chain, Log, Pairing, Reading};
use crate::plan::{Dialect, LONGEST_DURATION, Plan};
use crate::tolerances::{LONGEST_SERVICE_WORK, SERVICE_QUIET, SERVICE_RETRY};

#[derive(Clone, Debug, Default)]
pub(crate) struct ServiceRecord {
    /// None if it served until the run ended.
    pub(crate) end: Option<ServiceEnd>,
    /// How long the run went on after the workload, for the service's last calls.
    pub(crate) overtime: Duration,
    /// The end of each of its logs, by file name, unless the workload succeeded. An exploration
    /// keeps no other.
    pub(crate) last_output: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ServiceEnd {
    /// `how` follows "the service" in a sentence.
    Crashed { how: String },
    /// It exited with status 0, as a workload may have asked it to.
    Quit,
    /// After a fault it exited with an error, and was never ready. That stands as the workload's end.
    GaveUpStarting,
    /// After a fault it was neither ready nor gone at the deadline.
    NeverReady,
}

impl Log {
    pub(crate) fn service_crashed(&self) -> bool {
        matches!(self.service.end, Some(ServiceEnd::Crashed { .. }))
    }

    /// Until when a service may have calls to make for a workload that has ended, if nothing more
    /// happens. It was last given work at `since`. A retry is worth a wait only after a success.
    pub(crate) fn service_busy_until(
        &self,
        plan: &Plan,
        since: Duration,
        succeeded: bool,
    ) -> Duration {
        let pairing = Pairing::new(self, Reading::Literal);
        let retried = pairing.chains.iter().map(|chain| self.attempt(chain.last()).began().at);
        let limit = retried.fold(since, Duration::max)
            + LONGEST_SERVICE_WORK
            + plan.hang_cap().unwrap_or_default();
        let last_traffic = self.attempts.iter().map(|attempt| match attempt.ended() {
            Some(moment) => moment.at,
            None if stays_open(attempt) => attempt.began().at,
            None => limit,
        });
        let quiet = limit.min(last_traffic.fold(since, Duration::max) + SERVICE_QUIET);
        let retries = pairing.open_chains().filter_map(|chain| self.latest_retry(chain));
        retries.filter(|_| succeeded).fold(quiet, Duration::max)
    }

    /// Until when a service may be waiting because of a fault, if nothing more happens.
    pub(crate) fn fault_is_felt_until(&self, plan: &Plan) -> Option<Duration> {
        let held = self
            .held_attempts()
            .map(|it| it.began().at + plan.hang_cap().unwrap_or(LONGEST_DURATION) * 2);
        let pairing = Pairing::new(self, Reading::Literal);
        let retries = pairing.open_chains().filter_map(|chain| self.latest_retry(chain));
        held.chain(retries).max()
    }

    /// The next wait may be up to three times the longest so far.
    fn latest_retry(&self, chain: &Chain) -> Option<Duration> {
        let failed = self.attempt(chain.last());
        let longest = chain.waits(self).map(|(_, wait, _)| wait).max().unwrap_or_default();
        let earliest = failed.ended()?.at.max(failed.earliest_retry().unwrap_or_default());
        Some(earliest + SERVICE_RETRY.max(longest * 3))
    }
}

/// A pooled connection, a WebSocket or a subscription has no end to wait for.
fn stays_open(attempt: &AttemptRecord) -> bool {
    let is_subscription = attempt.streamed && attempt.request.has_method(&["GET"]);
    !attempt.was_held
        && (attempt.request.dialect == Dialect::Tcp
            || attempt.status == Some(101)
            || is_subscription)
}
