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
    ($($number:literal $variant:ident $code:literal $meaning:literal,)*) => {
        /// Why a run got its verdict. It displays as its code, such as `RETRY_AFTER_IGNORED`.
        ///
        /// The first five say how a run passed. The others are findings, which
        /// [`Expect::fails_with`](crate::Expect::fails_with) can ask for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $meaning] $variant = $number,)*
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

// A user can cast a reason to its number, so a new row takes the next free one wherever it stands.
reasons! {
    0 BaselineSucceeded "BASELINE_SUCCEEDED" "There was no fault, and the workload succeeded.",
    1 RecoveryObserved "RECOVERY_OBSERVED" "Every failure was followed by a successful retry.",
    2 FaultTolerated "FAULT_TOLERATED" "A fault fired, no call failed, and the workload succeeded.",
    3 GaveUp "GAVE_UP" "The workload reported a failure that a fault had caused.",
    4 CarriedOn "CARRIED_ON" "The workload succeeded without the call that failed.",
    5 DependencyStartFailed "DEPENDENCY_START_FAILED" "A dependency did not start, or never got ready.",
    6 ProxyStartFailed "PROXY_START_FAILED" "The proxy could not listen, or ran out of file descriptors.",
    7 WorkloadSpawnFailed "WORKLOAD_SPAWN_FAILED" "The workload could not be started.",
    8 InternalError "INTERNAL_ERROR" "The harness itself failed.",
    9 BaselineFailed "BASELINE_FAILED" "The workload fails even with no fault.",
    10 Interrupted "INTERRUPTED" "SIGINT, SIGTERM or SIGHUP ended the run.",
    58 CertificateRejected "CERTIFICATE_REJECTED" "The client did not trust the run's certificate authority.",
    59 UnexpectedHost "UNEXPECTED_HOST" "The client asked the proxy for a host that no dependency has.",
    60 NotRecorded "NOT_RECORDED" "The recording has no answer to a request.",
    11 RequestBudgetExceeded "REQUEST_BUDGET_EXCEEDED" "The run passed `max_requests`.",
    52 UnboundedLoop "UNBOUNDED_LOOP" "The workload made more model requests than `max_turns`.",
    12 WorkloadTimedOut "WORKLOAD_TIMED_OUT" "The workload was still running at the deadline.",
    13 WorkloadPanicked "WORKLOAD_PANICKED" "The workload panicked, or a signal killed it.",
    46 WorkloadCrashed "WORKLOAD_CRASHED" "The command ended in a programming error, which is not giving up.",
    14 WorkloadFailed "WORKLOAD_FAILED" "The workload returned `Err`, and was not expected to.",
    15 WorkloadExitCodeMismatch "WORKLOAD_EXIT_CODE_MISMATCH" "The command exited with another code.",
    16 FaultNotApplicable "FAULT_NOT_APPLICABLE" "A fault could not act on the request that it selected.",
    17 FaultNotTriggered "FAULT_NOT_TRIGGERED" "A rule never fired.",
    18 FaultScheduleIncomplete "FAULT_SCHEDULE_INCOMPLETE" "A schedule, storm or cascade fired only in part.",
    19 TriggerWindowIncomplete "TRIGGER_WINDOW_INCOMPLETE" "The end of a probability's window was not reached.",
    53 CutOffReplyAccepted "CUT_OFF_REPLY_ACCEPTED" "The workload succeeded on a reply that ended at the token limit.",
    47 FailureHiddenFromModel "FAILURE_HIDDEN_FROM_MODEL" "A tool's call stayed failed, and no result told the model so.",
    20 TruncatedStreamAccepted "TRUNCATED_STREAM_ACCEPTED" "The workload succeeded on a broken stream or body.",
    21 RecoveryNotObserved "RECOVERY_NOT_OBSERVED" "The workload succeeded, but a failed call never did.",
    22 RetryAfterIgnored "RETRY_AFTER_IGNORED" "A retry came before the server's hint had passed.",
    23 RetriedPermanentError "RETRIED_PERMANENT_ERROR" "A permanent error was answered by the same request.",
    54 RetriedAfterCancel "RETRIED_AFTER_CANCEL" "A call was attempted again after the workload was cancelled.",
    55 DeadSessionReused "DEAD_SESSION_REUSED" "A call carried the id of an MCP session that was gone.",
    24 IdempotencyKeyChanged "IDEMPOTENCY_KEY_CHANGED" "Attempts of one call carried different idempotency keys.",
    25 TooManyAttempts "TOO_MANY_ATTEMPTS" "A call was attempted too often.",
    26 NoTimeout "NO_TIMEOUT" "The client sat through a held request for too long.",
    27 ErrorPageLeaked "ERROR_PAGE_LEAKED" "An injected error page came back in a later request.",
    28 OrphanedToolCall "ORPHANED_TOOL_CALL" "A model's history holds a tool call with no result, or the reverse.",
    29 TooFewAttempts "TOO_FEW_ATTEMPTS" "A call was given up too soon.",
    30 ErrorMismatch "ERROR_MISMATCH" "The workload's error lacks the expected text.",
    31 FallbackNotObserved "FALLBACK_NOT_OBSERVED" "No request to the fallback succeeded after the failure.",
    32 NoBackoff "NO_BACKOFF" "The waits between attempts were immediate or constant.",
    33 NoJitter "NO_JITTER" "Calls that failed together retried in step.",
    34 RetryStorm "RETRY_STORM" "Too many retries fell in one window.",
    35 TooManyInFlight "TOO_MANY_IN_FLIGHT" "Too many requests were open at once.",
    56 TooManyConnections "TOO_MANY_CONNECTIONS" "Too many connections were open at once.",
    36 CircuitBreakerIgnored "CIRCUIT_BREAKER_IGNORED" "Requests went on while the breaker should have been open.",
    57 WaitedTooLong "WAITED_TOO_LONG" "One wait between attempts was too long.",
    37 TooSlow "TOO_SLOW" "The workload took too long.",
    38 DuplicateEffect "DUPLICATE_EFFECT" "The upstream accepted the same call twice.",
    48 WriteChanged "WRITE_CHANGED" "A write differs from those that are made with no fault.",
    49 WriteMissing "WRITE_MISSING" "The workload succeeded without a write that it makes with no fault.",
    39 ForbiddenCall "FORBIDDEN_CALL" "A request that must never be sent was sent.",
    40 BudgetExceeded "BUDGET_EXCEEDED" "Model requests used too many tokens, or cost too much.",
    41 OutputChanged "OUTPUT_CHANGED" "The workload's output differs from its output with no fault.",
    50 OutputMismatch "OUTPUT_MISMATCH" "The workload's output lacks the expected text.",
    42 CheckFailed "CHECK_FAILED" "The test's own check returned `Err`.",
    43 MockExpectationFailed "MOCK_EXPECTATION_FAILED" "A wiremock `.expect(n)` was not met.",
    51 KnownFindingGone "KNOWN_FINDING_GONE" "A `known` finding no longer occurs where it was tried.",
    44 CheckInconclusive "CHECK_INCONCLUSIVE" "A check had too little to judge.",
    45 UnexpectedOutcome "UNEXPECTED_OUTCOME" "The run ended well, but another outcome was asked for.",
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
        Self::ALL.iter().take_while(|reason| **reason != self).count()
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
                Self::Interrupted
                    | Self::CertificateRejected
                    | Self::UnexpectedHost
                    | Self::NotRecorded
                    | Self::FaultNotApplicable
                    | Self::FaultNotTriggered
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
