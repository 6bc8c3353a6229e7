//! A shorter deadline for the reruns of a plan that has hung until the test's `timeout`.

use std::sync::Mutex;
use std::time::Duration;

use super::Explorer;
use super::tally::Group;
use crate::lock::lock;
use crate::log::Log;
use crate::plan::{Plan, Reason};
use crate::tolerances::{LEAST_RERUN_SILENCE, RERUN_MARGIN};

impl<'a> Explorer<'a> {
    /// The same exploration with that deadline. None unless it saves time on this group.
    pub(super) fn with_a_shorter_deadline(&self, group: &Group) -> Option<Explorer<'a>> {
        let log = &group.trial.log;
        let has_hung = group.reason == Reason::WorkloadTimedOut && !log.jumps.is_stuck;
        let healthy = self.baselines.iter().map(|it| real_length(it)).max()?;
        let until_it_hung = log.last_attempt_in_real_time.saturating_sub(log.real_time.start);
        let timeout = until_it_hung.max(healthy) * RERUN_MARGIN + LEAST_RERUN_SILENCE;
        (has_hung && timeout < self.plan.timeout).then(|| Explorer {
            plan: Plan { timeout, ..self.plan.clone() },
            catalogue: self.catalogue.clone(),
            baselines: self.baselines.clone(),
            singles: self.singles.clone(),
            known_alone: Mutex::new(lock(&self.known_alone).clone()),
            ports: self.ports.clone(),
            room: None,
            ..*self
        })
    }
}

fn real_length(log: &Log) -> Duration {
    log.real_time.end.saturating_sub(log.real_time.start)
}
