//! What happened in a run, as plain data. Nothing here touches a socket, a clock or a file.

mod applied_fault;
mod attempt;
mod calls;
mod connects;
mod conversation;
pub(crate) mod credentials;
mod entry;
mod idempotency;
mod identity;
mod interception;
mod method_override;
mod pairing;
mod presigned;
mod query;
mod request;
mod service;
mod sparse;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod varying;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

pub(crate) use applied_fault::{AppliedFault, AppliedFaultId, Firing};
pub(crate) use attempt::{
    Arrival, AttemptEvent, AttemptRecord, Attempts, Failure, FailureKind, Hint, Hold, HoldKind,
    Layer, Origin, Reach, ReplyFacts, ToolHints,
};
pub(crate) use conversation::{Conversation, Item, ItemKind, ToolResult};
pub(crate) use entry::{Event, LogEntry, Milestone};
pub(crate) use identity::{BodyDigest, Digest, Identity, Token};
pub(crate) use interception::{Handshake, Interception, Miss, MissKind, UnexpectedHost};
pub(crate) use pairing::{Chain, Pairing, Reading};
pub(crate) use request::{
    ByteRange, KeptBody, KeptQuery, LoggedRequest, Method, RequestContent, RequestFacts,
};
pub(crate) use service::{ServiceEnd, ServiceRecord};
use sparse::{Blank, Sparse};
pub(crate) use workload::{Conclusion, WorkloadEnd};

use crate::plan::{Fault, FaultKind, Reason, Rule, ScriptUse, WorkloadFault};

/// An index into `Log::attempts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AttemptId(pub(crate) usize);

impl AttemptId {
    /// Its row in a timeline, counted from 1.
    pub(crate) fn number(self) -> usize {
        self.0 + 1
    }
}

/// A point in a run. Many things can happen at one time, so `tick` alone gives the order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) tick: u64,
    /// On the test's clock, from the start of the run.
    pub(crate) at: Duration,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    pub(crate) attempts: Attempts,
    pub(crate) applied_faults: Vec<AppliedFault>,
    /// The plan's rules, then those switched on during the run.
    pub(crate) rules: Vec<RuleRecord>,
    pub(crate) entries: Vec<LogEntry>,
    pub(crate) workload_started: Moment,
    pub(crate) workload: Option<(Moment, WorkloadEnd)>,
    pub(crate) service: ServiceRecord,
    pub(crate) interception: Interception,
    pub(crate) stop: Option<Stop>,
    pub(crate) run_error: Option<(Reason, String)>,
    /// What wiremock says of each `.expect(n)` that was not met.
    pub(crate) unmet_mocks: Vec<String>,
    /// What each scripted model served, with the index of its dependency.
    pub(crate) scripts: Vec<(usize, ScriptUse)>,
    /// Credentials seen in requests, kept only to blank them out of the workload's own words.
    pub(crate) secrets: Vec<String>,
    /// The arguments and `env` values of the run's programs, kept only to blank them out of any output.
    pub(crate) command_secrets: Vec<String>,
    /// The dependencies whose upstream a reply has named, in a link that leads past the proxy.
    pub(crate) named_upstreams: BTreeSet<usize>,
    /// Each upstream's base path, by dependency, kept only to recognise it in a target.
    pub(crate) base_paths: BTreeMap<usize, String>,
    /// The longest that an upstream took to answer, in real time.
    pub(crate) slowest_upstream: Duration,
    /// What a virtual clock for programs did.
    pub(crate) jumps: Jumps,
    /// The latest that the machine woke a sleeper. It is measured only if a check compares waits.
    pub(crate) lag: Duration,
    /// The most connections that were open as an attempt got its answer. They are counted only for
    /// `max_open_connections`.
    pub(crate) most_connections: Option<(usize, AttemptId)>,
    pub(crate) duration: Duration,
    /// When the run began and ended, since 1970.
    pub(crate) real_time: Range<Duration>,
    /// When its last attempt began, since 1970.
    pub(crate) last_attempt_in_real_time: Duration,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Jumps {
    pub(crate) skipped: Duration,
    /// What prevented a jump, the last time that every thread was asleep.
    pub(crate) obstacle: Option<String>,
    /// A jump passed a timer, which stretches a wait that is made of many short ones.
    pub(crate) took_long_steps: bool,
    /// The run was ended before its deadline, since nothing was left to wake the workload.
    pub(crate) is_stuck: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct RuleRecord {
    pub(crate) rule: Rule,
    pub(crate) matches: u64,
}

/// Why the harness ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    RequestBudget,
    /// This attempt took its chain past the cap.
    Attempts(AttemptId),
    /// A fault held this attempt for longer than the client may wait.
    Hang(AttemptId),
    /// This model request was the first past that many.
    Turns(AttemptId, u64),
}

impl Log {
    pub(crate) fn attempt(&self, id: AttemptId) -> &AttemptRecord {
        &self.attempts[id.0]
    }

    /// Those that a fault has held, and that are still open.
    pub(crate) fn held_attempts(&self) -> impl Iterator<Item = &AttemptRecord> {
        self.attempts.iter().filter(|it| it.was_held && it.ended().is_none())
    }

    /// Tells an attempt what has happened. Returns whether it changed state.
    pub(crate) fn apply(
        &mut self,
        id: AttemptId,
        event: AttemptEvent,
        now: &dyn Fn() -> Moment,
    ) -> bool {
        self.attempts.apply(id, event, &self.applied_faults, now)
    }

    pub(crate) fn each_attempt(
        &self,
    ) -> impl DoubleEndedIterator<Item = (AttemptId, &AttemptRecord)> + Clone {
        self.attempts.iter().enumerate().map(|(index, attempt)| (AttemptId(index), attempt))
    }

    pub(crate) fn applied_fault(&self, id: AppliedFaultId) -> &AppliedFault {
        &self.applied_faults[id.0]
    }

    pub(crate) fn add_applied_fault(&mut self, applied: AppliedFault) -> AppliedFaultId {
        let id = AppliedFaultId(self.applied_faults.len());
        if let Some(attempt) = applied.attempt {
            self.apply(attempt, AttemptEvent::FaultApplied(id), &Moment::default);
        }
        self.trace(&applied, "fault selected");
        self.applied_faults.push(applied);
        id
    }

    pub(crate) fn set_firing(&mut self, id: AppliedFaultId, firing: Firing) {
        self.applied_faults[id.0].firing = firing;
        self.trace(self.applied_fault(id), "fault decided");
    }

    fn trace(&self, applied: &AppliedFault, message: &str) {
        let AppliedFault { rule, occurrence, attempt, firing, .. } = applied;
        let (attempt, fault) = (attempt.map(AttemptId::number), self.fault_of(applied).name());
        tracing::debug!(attempt, fault, rule = rule + 1, occurrence, ?firing, "{message}");
    }

    pub(crate) fn applied_by_rule(
        &self,
        rule: usize,
    ) -> impl Iterator<Item = &AppliedFault> + Clone {
        self.applied_faults.iter().filter(move |applied| applied.rule == rule)
    }

    /// The fault that was applied: for a cascade, its stage.
    pub(crate) fn fault(&self, id: AppliedFaultId) -> &Fault {
        self.fault_of(self.applied_fault(id))
    }

    pub(crate) fn fault_of(&self, applied: &AppliedFault) -> &Fault {
        &self.rules[applied.rule].rule.fault.stages()[applied.stage]
    }

    pub(crate) fn fired_on<'a>(
        &'a self,
        attempt: &'a AttemptRecord,
    ) -> impl Iterator<Item = &'a Fault> {
        let fired = attempt
            .applied_faults
            .iter()
            .filter(|id| self.applied_fault(**id).firing == Firing::Fired);
        fired.map(|id| self.fault(*id))
    }

    /// The fault that this attempt's failure is put down to.
    pub(crate) fn culprit(&self, attempt: &AttemptRecord) -> Option<&Fault> {
        Some(self.fault(attempt.failure()?.by?))
    }

    /// The one fault to name for an attempt: the one that broke it, else the last that fired.
    pub(crate) fn main_fault<'a>(&'a self, attempt: &'a AttemptRecord) -> Option<&'a Fault> {
        self.culprit(attempt).or_else(|| self.fired_on(attempt).last())
    }

    pub(crate) fn fired(&self) -> impl Iterator<Item = &AppliedFault> + Clone {
        self.applied_faults.iter().filter(|applied| applied.firing == Firing::Fired)
    }

    pub(crate) fn has_fired(&self, kind: &FaultKind) -> bool {
        self.fired().any(|applied| self.fault_of(applied).kind == *kind)
    }

    pub(crate) fn was_cancelled(&self) -> bool {
        self.has_fired(&FaultKind::Workload(WorkloadFault::Cancelled))
    }

    pub(crate) fn faults_fired(&self) -> usize {
        self.fired().count()
    }

    pub(crate) fn workload_end(&self) -> Option<&WorkloadEnd> {
        self.workload.as_ref().map(|(_, end)| end)
    }

    /// Whether the hint that came with this failure had yet to pass when the workload ended.
    pub(crate) fn hint_outlasted_the_workload(&self, failed: &AttemptRecord) -> bool {
        failed.earliest_retry() > self.workload.as_ref().map(|(moment, _)| moment.at)
    }

    pub(crate) fn workload_duration(&self) -> Duration {
        let ended = self.workload.as_ref().map_or(self.duration, |(moment, _)| moment.at);
        ended.saturating_sub(self.workload_started.at + self.service.overtime)
    }
}
