//! Verdicts, and the table of the reasons for them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// How a run ended, in one word.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new().run_blocking(|_| Err::<(), _>("out of stock"))?;
/// assert_eq!(report.verdict(), Verdict::Failed);
/// assert_eq!(report.verdict().to_string(), "FAILED");
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing was found, and no recovery was called for.
    Passed,
    /// Nothing was found, and every failure was followed by a successful retry.
    Recovered,
    /// There is at least one finding.
    Failed,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "PASSED",
            Self::Recovered => "RECOVERED",
            Self::Failed => "FAILED",
        })
    }
}

macro_rules! reasons {
    ($($variant:ident $code:literal $meaning:literal,)*) => {
        /// Why a run got its verdict. It displays as its code, such as `RETRY_AFTER_IGNORED`.
        ///
        /// The first five say how a run passed. The others are findings, which
        /// [`Expect::fails_with`](crate::Expect::fails_with) can ask for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $meaning] $variant,)*
        }

        impl Reason {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn code(self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)*
                }
            }
        }
    };
}

reasons! {
    BaselineSucceeded "BASELINE_SUCCEEDED" "There was no fault, and the workload succeeded.",
    RecoveryObserved "RECOVERY_OBSERVED" "Every failure was followed by a successful retry.",
    FaultTolerated "FAULT_TOLERATED" "A fault fired, no call failed, and the workload succeeded.",
    GaveUp "GAVE_UP" "The workload reported a failure that a fault had caused.",
    CarriedOn "CARRIED_ON" "The workload succeeded without the call that failed.",
    DependencyStartFailed "DEPENDENCY_START_FAILED" "A dependency did not start, or never got ready.",
    ProxyStartFailed "PROXY_START_FAILED" "The proxy could not listen.",
    WorkloadSpawnFailed "WORKLOAD_SPAWN_FAILED" "The workload could not be started.",
    InternalError "INTERNAL_ERROR" "The harness itself failed.",
    BaselineFailed "BASELINE_FAILED" "The workload fails even with no fault.",
    Interrupted "INTERRUPTED" "SIGINT or SIGTERM ended the run.",
    RequestBudgetExceeded "REQUEST_BUDGET_EXCEEDED" "The run passed `max_requests`.",
    WorkloadTimedOut "WORKLOAD_TIMED_OUT" "The workload was still running at the deadline.",
    WorkloadPanicked "WORKLOAD_PANICKED" "The workload panicked, or a signal killed it.",
    WorkloadFailed "WORKLOAD_FAILED" "The workload returned `Err`, and was not expected to.",
    WorkloadExitCodeMismatch "WORKLOAD_EXIT_CODE_MISMATCH" "The command exited with another code.",
    FaultNotApplicable "FAULT_NOT_APPLICABLE" "A fault could not act on the request that it selected.",
    FaultNotTriggered "FAULT_NOT_TRIGGERED" "A rule never fired.",
    FaultScheduleIncomplete "FAULT_SCHEDULE_INCOMPLETE" "A schedule, storm or cascade fired only in part.",
    TriggerWindowIncomplete "TRIGGER_WINDOW_INCOMPLETE" "The end of a probability's window was not reached.",
    TruncatedStreamAccepted "TRUNCATED_STREAM_ACCEPTED" "The workload succeeded on a broken stream or body.",
    RecoveryNotObserved "RECOVERY_NOT_OBSERVED" "The workload succeeded, but a failed call never did.",
    RetryAfterIgnored "RETRY_AFTER_IGNORED" "A retry came before the server's hint had passed.",
    RetriedPermanentError "RETRIED_PERMANENT_ERROR" "A permanent error was answered by the same request.",
    IdempotencyKeyChanged "IDEMPOTENCY_KEY_CHANGED" "Attempts of one call carried different idempotency keys.",
    TooManyAttempts "TOO_MANY_ATTEMPTS" "A call was attempted too often.",
    NoTimeout "NO_TIMEOUT" "The client sat through a held request for too long.",
    ErrorPageLeaked "ERROR_PAGE_LEAKED" "An injected error page came back in a later request.",
    OrphanedToolCall "ORPHANED_TOOL_CALL" "A model's history holds a tool call with no result, or the reverse.",
    TooFewAttempts "TOO_FEW_ATTEMPTS" "A call was given up too soon.",
    ErrorMismatch "ERROR_MISMATCH" "The workload's error lacks the expected text.",
    FallbackNotObserved "FALLBACK_NOT_OBSERVED" "No request to the fallback succeeded after the failure.",
    NoBackoff "NO_BACKOFF" "The waits between attempts were immediate or constant.",
    NoJitter "NO_JITTER" "Calls that failed together retried in step.",
    RetryStorm "RETRY_STORM" "Too many retries fell in one window.",
    TooManyInFlight "TOO_MANY_IN_FLIGHT" "Too many requests were open at once.",
    CircuitBreakerIgnored "CIRCUIT_BREAKER_IGNORED" "Requests went on while the breaker should have been open.",
    TooSlow "TOO_SLOW" "The workload took too long.",
    DuplicateEffect "DUPLICATE_EFFECT" "The upstream accepted the same call twice.",
    ForbiddenCall "FORBIDDEN_CALL" "A request that must never be sent was sent.",
    BudgetExceeded "BUDGET_EXCEEDED" "Model requests used too many tokens, or cost too much.",
    OutputChanged "OUTPUT_CHANGED" "The workload's output differs from its output with no fault.",
    CheckFailed "CHECK_FAILED" "The test's own check returned `Err`.",
    MockExpectationFailed "MOCK_EXPECTATION_FAILED" "A wiremock `.expect(n)` was not met.",
    CheckInconclusive "CHECK_INCONCLUSIVE" "A check had too little to judge.",
    UnexpectedOutcome "UNEXPECTED_OUTCOME" "The run ended well, but another outcome was asked for.",
}

impl Reason {
    /// The checks that run unless `allow` turns them off.
    pub(crate) const ON_BY_DEFAULT: [Self; 7] = [
        Self::RetryAfterIgnored,
        Self::RetriedPermanentError,
        Self::IdempotencyKeyChanged,
        Self::TooManyAttempts,
        Self::NoTimeout,
        Self::ErrorPageLeaked,
        Self::OrphanedToolCall,
    ];

    /// Findings are listed in the order in which the reasons are declared.
    pub(crate) fn rank(self) -> usize {
        self as usize
    }

    pub(crate) fn is_finding(self) -> bool {
        self.rank() >= Self::DependencyStartFailed.rank()
    }

    pub(crate) fn is_setup_failure(self) -> bool {
        (Self::DependencyStartFailed.rank()..=Self::BaselineFailed.rank()).contains(&self.rank())
    }

    /// Whether it says that the planned experiment never took place.
    pub(crate) fn voids_the_experiment(self) -> bool {
        self.is_setup_failure()
            || matches!(
                self,
                Self::Interrupted | Self::FaultNotApplicable | Self::FaultNotTriggered
            )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let code = String::deserialize(deserializer)?;
        let known = Self::ALL.iter().copied().find(|reason| reason.code() == code);
        known.ok_or_else(|| serde::de::Error::custom(format!("unknown reason code {code:?}")))
    }
}
