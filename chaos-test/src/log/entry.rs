//! The log's entries, in the order in which things happened.

use std::time::Duration;

use super::{AppliedFaultId, AttemptId};

/// One line of the event log. The details stay in the records that it points to.
#[derive(Clone, Debug)]
pub(crate) struct LogEntry {
    pub(crate) at: Duration,
    pub(crate) event: Event,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Observed(AttemptId),
    /// A fault fired, or would have but for a dry run.
    Injected(AppliedFaultId),
    Ended(AttemptId),
    WorkloadCompleted,
    RunError,
    Milestone(Box<Milestone>),
}

/// A step in setting a run up or tearing it down. URLs hold no credentials.
#[derive(Clone, Debug)]
pub(crate) enum Milestone {
    RunStarted,
    DependencyStarted { dependency: usize, base_url: String, pid: u32 },
    DependencyReady { dependency: usize, base_url: String, readiness_path: Option<String> },
    InjectorStarted { dependency: usize, proxy_url: String, upstream_url: String },
    ServiceStarted { base_url: String, pid: u32 },
    ServiceReady,
    ServiceStopped { exit_code: Option<i32> },
    WorkloadStarted { name: String, pid: u32 },
    DependencyStopped { dependency: usize, exit_code: Option<i32> },
}
