use std::time::Duration;

use crate::log::{AppliedFaultId, AttemptId, Orphan};
use crate::plan::Reason;

/// Something that the judge found, and the attempts that show it. The last of them is the worst.
#[derive(Clone, Debug)]
pub(crate) struct Offence {
    pub(crate) problem: Problem,
    pub(crate) attempts: Vec<AttemptId>,
}

/// What was wrong, with the figures that prove it. `check` is an index into the expectation's
/// checks, and `rule` into the log's rules.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Problem {
    RunError(Reason),
    Interrupted,
    RequestBudget,
    TimedOut,
    Crashed,
    WorkloadFailed,
    ExitCode(i32),
    NotApplicable(AppliedFaultId),
    NotTriggered {
        rule: usize,
    },
    ScheduleIncomplete {
        rule: usize,
    },
    WindowIncomplete {
        rule: usize,
    },
    BrokenBodyAccepted,
    Unrecovered,
    /// Under `pair_each_failure`: the call did succeed, but not once for each failure.
    Unpaired,
    FewerSuccesses {
        baseline: usize,
        faulted: usize,
    },
    HintIgnored {
        waited: Duration,
        asked: Duration,
    },
    RetriedPermanentError,
    KeyChanged,
    TooManyAttempts {
        made: u64,
        limit: u64,
    },
    Runaway {
        cap: u64,
    },
    NoTimeout {
        limit: Duration,
    },
    ErrorPageLeaked,
    Orphaned(Orphan),
    TooFewAttempts {
        made: u64,
        least: u64,
    },
    ErrorMismatch {
        text: String,
    },
    NoFallback {
        check: usize,
    },
    NoBackoff {
        wait: Duration,
        immediate: bool,
    },
    NoJitter {
        calls: usize,
        wait: Duration,
    },
    RetryStorm {
        retries: u64,
        limit: u64,
        per: Duration,
    },
    TooManyInFlight {
        open: u64,
        limit: u64,
    },
    WithinCooldown {
        waited: Duration,
        cooldown: Duration,
    },
    ExtraProbe,
    TooSlow {
        took: Duration,
        limit: Duration,
    },
    DuplicateEffect {
        times: usize,
    },
    Forbidden {
        check: usize,
    },
    TooManyTokens {
        used: u64,
        limit: u64,
        estimated: bool,
    },
    TooCostly {
        requests: usize,
        cost: f64,
        limit: f64,
    },
    OutputChanged,
    CheckFailed {
        name: String,
        message: String,
    },
    MockUnmet(String),
    Inconclusive {
        check: &'static str,
        lack: MissingEvidence,
    },
    Unexpected {
        ending: Reason,
    },
}

/// What a check would have needed in order to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MissingEvidence {
    Failure,
    Waits {
        seen: usize,
        needed: usize,
    },
    CallsFailingTogether {
        seen: usize,
        needed: usize,
    },
    FailuresInARow {
        needed: u64,
    },
    HeldRequest,
    /// The real clock's noise could account for the spread of the waits.
    Precision,
    MatchingRequest,
    ReadableBody,
    ModelRequest,
    SteadyBaseline,
    Baseline,
}

impl Problem {
    pub(crate) fn at(self, attempts: impl IntoIterator<Item = AttemptId>) -> Offence {
        Offence { problem: self, attempts: attempts.into_iter().collect() }
    }
}

impl From<Problem> for Offence {
    fn from(problem: Problem) -> Self {
        problem.at([])
    }
}

impl Offence {
    pub(crate) fn reason(&self) -> Reason {
        match self.problem {
            Problem::RunError(reason) => reason,
            Problem::Interrupted => Reason::Interrupted,
            Problem::RequestBudget => Reason::RequestBudgetExceeded,
            Problem::TimedOut => Reason::WorkloadTimedOut,
            Problem::Crashed => Reason::WorkloadPanicked,
            Problem::WorkloadFailed => Reason::WorkloadFailed,
            Problem::ExitCode(_) => Reason::WorkloadExitCodeMismatch,
            Problem::NotApplicable(_) => Reason::FaultNotApplicable,
            Problem::NotTriggered { .. } => Reason::FaultNotTriggered,
            Problem::ScheduleIncomplete { .. } => Reason::FaultScheduleIncomplete,
            Problem::WindowIncomplete { .. } => Reason::TriggerWindowIncomplete,
            Problem::BrokenBodyAccepted => Reason::TruncatedStreamAccepted,
            Problem::Unrecovered | Problem::Unpaired | Problem::FewerSuccesses { .. } => {
                Reason::RecoveryNotObserved
            }
            Problem::HintIgnored { .. } => Reason::RetryAfterIgnored,
            Problem::RetriedPermanentError => Reason::RetriedPermanentError,
            Problem::KeyChanged => Reason::IdempotencyKeyChanged,
            Problem::TooManyAttempts { .. } | Problem::Runaway { .. } => Reason::TooManyAttempts,
            Problem::NoTimeout { .. } => Reason::NoTimeout,
            Problem::ErrorPageLeaked => Reason::ErrorPageLeaked,
            Problem::Orphaned(_) => Reason::OrphanedToolCall,
            Problem::TooFewAttempts { .. } => Reason::TooFewAttempts,
            Problem::ErrorMismatch { .. } => Reason::ErrorMismatch,
            Problem::NoFallback { .. } => Reason::FallbackNotObserved,
            Problem::NoBackoff { .. } => Reason::NoBackoff,
            Problem::NoJitter { .. } => Reason::NoJitter,
            Problem::RetryStorm { .. } => Reason::RetryStorm,
            Problem::TooManyInFlight { .. } => Reason::TooManyInFlight,
            Problem::WithinCooldown { .. } | Problem::ExtraProbe => Reason::CircuitBreakerIgnored,
            Problem::TooSlow { .. } => Reason::TooSlow,
            Problem::DuplicateEffect { .. } => Reason::DuplicateEffect,
            Problem::Forbidden { .. } => Reason::ForbiddenCall,
            Problem::TooManyTokens { .. } | Problem::TooCostly { .. } => Reason::BudgetExceeded,
            Problem::OutputChanged => Reason::OutputChanged,
            Problem::CheckFailed { .. } => Reason::CheckFailed,
            Problem::MockUnmet(_) => Reason::MockExpectationFailed,
            Problem::Inconclusive { .. } => Reason::CheckInconclusive,
            Problem::Unexpected { .. } => Reason::UnexpectedOutcome,
        }
    }
}
