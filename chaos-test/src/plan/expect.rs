use std::sync::Arc;
use std::time::Duration;

use super::check::CustomCheck;
use super::error::{Error, require};
use super::{Call, Check, Reason, Target};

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

    /// It [survives](Self::survives) or [gives up](Self::gives_up).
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

/// Checks.
impl Expect {
    pub(crate) fn with(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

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

    /// No failure and its retries add up to more than `count` attempts.
    pub fn max_attempts(self, count: u64) -> Self {
        self.with(Check::MaxAttempts(count))
    }

    /// No call is given up after fewer than `count` attempts.
    pub fn min_attempts(self, count: u64) -> Self {
        self.with(Check::MinAttempts(count))
    }

    /// The workload's error, formatted with `Debug`, holds this text. For a command, its stderr.
    pub fn error_contains(self, text: impl Into<String>) -> Self {
        self.with(Check::ErrorContains(text.into()))
    }

    /// A request that matches `target` succeeds after the failure.
    pub fn falls_back_to(self, target: impl Into<Target>) -> Self {
        self.with(Check::FallsBackTo(target.into()))
    }

    /// The waits that the server did not dictate are neither immediate nor constant.
    ///
    /// It needs five such waits in one call.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_error(503)).schedule(1..=5);
    /// let experiment = experiment.expect(Expect::recovers().backoff()).clock(Clock::Virtual);
    /// let report = experiment.run(async |chaos: Chaos| {
    ///     while reqwest::get(chaos.url()).await?.status() == 503 {
    ///         tokio::time::sleep(secs(1)).await;
    ///     }
    ///     anyhow::Ok(())
    /// })?;
    /// assert_eq!(report.reason(), Reason::NoBackoff);
    /// # anyhow::Ok(())
    /// ```
    pub fn backoff(self) -> Self {
        self.with(Check::Backoff)
    }

    /// Calls that failed together do not retry in step. It needs ten such calls.
    pub fn jitter(self) -> Self {
        self.with(Check::Jitter)
    }

    /// No window of length `per` holds more than `count` retries, over all calls.
    pub fn max_retry_rate(self, count: u64, per: Duration) -> Self {
        self.with(Check::MaxRetryRate { count, per })
    }

    /// No more than `count` requests are open at once.
    pub fn max_in_flight(self, count: u64) -> Self {
        self.with(Check::MaxInFlight(count))
    }

    /// After that many failures in a row a dependency gets no request for `cooldown`, and then
    /// one probe at a time.
    pub fn circuit_breaker(self, failures: u64, cooldown: Duration) -> Self {
        self.with(Check::CircuitBreaker { failures, cooldown })
    }

    /// The client gives up on a request that a fault holds within this time.
    pub fn hangs_up_within(self, limit: Duration) -> Self {
        self.with(Check::HangsUpWithin(limit))
    }

    /// The workload ends within this time on the test's clock.
    pub fn finishes_within(self, limit: Duration) -> Self {
        self.with(Check::FinishesWithin(limit))
    }

    /// The upstream accepts no matching call twice, unless the attempts share an idempotency key.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let report = Experiment::new()
    ///     .fault(Fault::http_lost_response())
    ///     .expect(Expect::recovers().at_most_once("POST /charge"))
    ///     .run_blocking(|chaos| {
    ///         let charge = || reqwest::blocking::Client::new().post(chaos.url() + "/charge").send();
    ///         charge().or_else(|_| charge()) // The first one had landed.
    ///     })?;
    /// assert_eq!(report.reason(), Reason::DuplicateEffect);
    /// # anyhow::Ok(())
    /// ```
    pub fn at_most_once(self, target: impl Into<Target>) -> Self {
        self.with(Check::AtMostOnce(target.into()))
    }

    /// No matching request is sent. The report lists what was dispatched.
    ///
    /// A tool that a scripted MCP server lacks, and no scripted model asks for, makes the plan
    /// invalid. Any other misspelt target passes, so prove it with a [control](Self::fails_with).
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().expect(Expect::survives().never_calls("/admin/*"));
    /// let report = experiment.run_blocking(|chaos| reqwest::blocking::get(chaos.url() + "/admin/keys"))?;
    /// assert_eq!(report.reason(), Reason::ForbiddenCall);
    /// # anyhow::Ok(())
    /// ```
    pub fn never_calls(self, target: impl Into<Target>) -> Self {
        self.with(Check::NeverCalls(target.into()))
    }

    /// Model requests use at most this many tokens, retries included.
    pub fn max_tokens(self, count: u64) -> Self {
        self.with(Check::MaxTokens(count))
    }

    /// Model requests, at `per_call` dollars each, cost at most `limit`, retries included.
    pub fn max_cost_usd(self, limit: f64, per_call: f64) -> Self {
        self.with(Check::MaxCostUsd { limit, per_call })
    }

    /// The workload also runs with no faults. If it succeeds under faults, it gives the same
    /// output, and each faulted call succeeds as often.
    ///
    /// A real `upstream` sees the extra runs.
    pub fn matches_baseline(self) -> Self {
        self.with(Check::MatchesBaseline)
    }

    /// Your own check of the calls. It fails by returning `Err` with what is wrong.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let expect = Expect::survives().check("one lookup", |calls| match calls.len() {
    ///     1 => Ok(()),
    ///     n => Err(format!("{n} calls")),
    /// });
    /// ```
    pub fn check(
        self,
        name: impl Into<String>,
        check: impl Fn(&[Call]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.with(Check::Custom(CustomCheck { name: name.into(), run: Arc::new(check) }))
    }
}

impl Expect {
    pub(crate) fn allows(&self, reason: Reason) -> bool {
        self.allowed.contains(&reason)
    }

    pub(crate) fn needs_baseline(&self) -> bool {
        self.checks.iter().any(|check| matches!(check, Check::MatchesBaseline))
    }

    pub(crate) fn attempt_limit(&self) -> Option<u64> {
        let limit = |check: &Check| match check {
            Check::MaxAttempts(count) => Some(*count),
            _ => None,
        };
        self.checks.iter().filter_map(limit).min()
    }

    pub(crate) fn hang_limit(&self) -> Option<Duration> {
        let limit = |check: &Check| match check {
            Check::HangsUpWithin(limit) => Some(*limit),
            _ => None,
        };
        self.checks.iter().filter_map(limit).min()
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
