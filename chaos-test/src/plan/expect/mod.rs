//! What a test expects: an outcome, and the checks that `checks` declares.

mod checks;
mod row;

use std::time::Duration;

pub(crate) use checks::{CHECKS, Check, CustomCheck, call_by_name};

use super::error::{Error, require};
use super::{Class, Fault, FaultKind, Reason, ReplyEdit};

/// What a test expects: an outcome, and any checks chained onto it.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let polite = Expect::recovers().max_attempts(4).backoff().at_most_once("POST /charge");
/// let control = Expect::fails_with(Reason::RetryAfterIgnored);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Expect {
    pub(crate) outcome: Outcome,
    pub(crate) checks: Vec<Check>,
    pub(crate) allowed: Vec<Reason>,
    pub(crate) pair_each_failure: bool,
    /// It judges one run of an exploration.
    pub(crate) explored: bool,
    /// The exploration added `matches_baseline`, and the test did not ask for it.
    pub(crate) baseline_is_implied: bool,
    /// The exploration is a control that [demands a retry](Self::demands_a_retry).
    pub(crate) in_a_retry_control: bool,
    /// The findings that the exploration of which this is one run expects, or knows of.
    pub(crate) presumed: Vec<Reason>,
    /// From this index on, the checks are the thorough set's. It is no failure if one cannot judge.
    pub(crate) implied_from: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Outcome {
    #[default]
    Survives,
    Recovers,
    Tolerates,
    GivesUp,
    CarriesOn,
    EndsSafely,
    FailsWith(Reason),
}

impl Outcome {
    /// Those that take no argument.
    pub(crate) const PLAIN: [Self; 6] = [
        Self::Survives,
        Self::Recovers,
        Self::Tolerates,
        Self::GivesUp,
        Self::CarriesOn,
        Self::EndsSafely,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Survives => "survives",
            Self::Recovers => "recovers",
            Self::Tolerates => "tolerates",
            Self::GivesUp => "gives_up",
            Self::CarriesOn => "carries_on",
            Self::EndsSafely => "ends_safely",
            Self::FailsWith(_) => "fails_with",
        }
    }
}

/// Outcomes.
impl Expect {
    pub(crate) fn of(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }

    /// The workload succeeds, and every call that a fault broke succeeds later. The default.
    pub fn survives() -> Self {
        Self::of(Outcome::Survives)
    }

    /// It [survives](Self::survives), and a call did fail.
    pub fn recovers() -> Self {
        Self::of(Outcome::Recovers)
    }

    /// It [survives](Self::survives), and no call failed.
    pub fn tolerates() -> Self {
        Self::of(Outcome::Tolerates)
    }

    /// The workload reports failure, after a fault broke a call for good or changed a reply.
    ///
    /// A panic or a hang is not giving up.
    pub fn gives_up() -> Self {
        Self::of(Outcome::GivesUp)
    }

    /// A call never succeeds, and the workload succeeds all the same: a cache, another model, or
    /// an error that the test's body asserts on.
    pub fn carries_on() -> Self {
        Self::of(Outcome::CarriesOn)
    }

    /// It [survives](Self::survives), [gives up](Self::gives_up), falls back, or tells its model
    /// that a tool failed.
    pub fn ends_safely() -> Self {
        Self::of(Outcome::EndsSafely)
    }

    /// A negative control: judged as [`survives`](Self::survives), the run gets this finding.
    ///
    /// It is not met if set-up failed or a fault did not fire.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let control = Expect::fails_with(Reason::RecoveryNotObserved);
    /// let experiment = Experiment::new().fault(Fault::http_reset()).expect(control);
    /// let report = experiment.run_blocking(|chaos| _ = reqwest::blocking::get(chaos.url()))?;
    /// assert!(report.expectation_met() && report.verdict() == Verdict::Failed);
    /// # anyhow::Ok(())
    /// ```
    pub fn fails_with(reason: Reason) -> Self {
        Self::of(Outcome::FailsWith(reason))
    }
}

impl Expect {
    /// Turns off a check that is on by default.
    pub fn allow(mut self, reason: Reason) -> Self {
        self.allowed.push(reason);
        self
    }

    /// Asks for one success for each failure, so that 503, 503, 200 is not a recovery.
    pub fn pair_each_failure(mut self) -> Self {
        self.pair_each_failure = true;
        self
    }

    pub(crate) fn allows(&self, reason: Reason) -> bool {
        self.allowed.contains(&reason)
    }

    /// Whether the test itself says that the workload has this finding.
    pub(crate) fn presumes(&self, reason: Reason) -> bool {
        self.outcome == Outcome::FailsWith(reason) || self.presumed.contains(&reason)
    }

    pub(crate) fn needs_baseline(&self) -> bool {
        self.has(Check::needs_baseline)
    }

    /// A control on these findings asks only whether the call itself succeeded, whatever else the
    /// workload did.
    pub(crate) fn demands_a_retry(&self) -> bool {
        use Reason::{RecoveryNotObserved, TruncatedStreamAccepted};
        self.in_a_retry_control
            || matches!(
                self.outcome,
                Outcome::FailsWith(RecoveryNotObserved | TruncatedStreamAccepted)
            )
    }

    pub(crate) fn compares_output(&self) -> bool {
        self.has(|check| matches!(check, Check::MatchesBaseline()))
    }

    pub(crate) fn own_failure_words(&self) -> impl Iterator<Item = &str> + Clone {
        let lists = self.checks.iter().filter_map(|check| match check {
            Check::FailureWords(words) => Some(words),
            _ => None,
        });
        lists.flatten().map(String::as_str)
    }

    pub(crate) fn attempt_limit(&self) -> Option<u64> {
        self.strictest(|check| match check {
            Check::MaxAttempts(count) => Some(*count),
            _ => None,
        })
    }

    pub(crate) fn hang_limit(&self) -> Option<Duration> {
        self.strictest(|check| match check {
            Check::HangsUpWithin(limit) => Some(*limit),
            _ => None,
        })
    }

    pub(crate) fn turn_limit(&self) -> Option<u64> {
        self.strictest(|check| match check {
            Check::MaxTurns(count) => Some(*count),
            _ => None,
        })
    }

    pub(crate) fn wait_limit(&self) -> Option<Duration> {
        self.strictest(|check| match check {
            Check::MaxWait(limit) => Some(*limit),
            _ => None,
        })
    }

    /// The lowest of the limits that `limit` finds in the checks.
    fn strictest<T: Ord>(&self, limit: fn(&Check) -> Option<T>) -> Option<T> {
        self.checks.iter().filter_map(limit).min()
    }

    pub(crate) fn has(&self, is_wanted: impl Fn(&Check) -> bool) -> bool {
        self.checks.iter().any(is_wanted)
    }

    /// Whether a call has failed once this fault's reply is given. Two checks make it so for a
    /// reply that is well formed and of no use.
    pub(crate) fn takes_for_a_failure(&self, fault: &Fault) -> bool {
        if fault.kind == FaultKind::Edit(ReplyEdit::LengthCutoff) {
            self.has(|check| matches!(check, Check::WholeReplies()))
        } else if fault.kind == FaultKind::McpToolError || fault.spoils_a_tool_call() {
            self.has(|check| matches!(check, Check::HandlesToolErrors()))
        } else {
            fault.class() != Class::Degrading
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Outcome::FailsWith(reason) = self.outcome {
            let problem = format!("{reason} is how a run passes; name a finding");
            require(reason.is_finding(), "fails_with", &problem)?;
        }
        if let Some(reason) = self.allowed.iter().find(|r| !Reason::ON_BY_DEFAULT.contains(r)) {
            let valid = Reason::ON_BY_DEFAULT.map(Reason::code).join(", ");
            let problem = format!("{reason} is not on by default; these are: {valid}");
            return Err(Error::invalid("allow", problem));
        }
        self.checks.iter().try_for_each(Check::validate)
    }
}
