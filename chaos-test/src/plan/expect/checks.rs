//! Every check that a test can ask for, declared once, and its method.
//!
//! A row gives the variant, the method with its parameters, and the meaning. In YAML a check with
//! no parameter is a flag, one with one takes that value, and one with more takes a map of them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Expect;
use super::row::checks;
use crate::plan::error::{Error, require};
use crate::plan::parameter::{Form, Parameter, at_least, positive_duration};
use crate::plan::typed::Typed;
use crate::plan::{Argument, Call, Declaration, Invocation, Target};

checks! {
    MaxAttempts max_attempts(count: u64 = at_least(1, ""))
        "No call takes more attempts.";
    MinAttempts min_attempts(count: u64 = at_least(1, ""))
        "No call is given up after fewer attempts.";
    ErrorContains error_contains(text: String = Parameter::new(Form::Text, ""))
        "The workload's error, or a command's stderr, holds this text.";
    FallsBackTo falls_back_to(target: Target = Parameter::new(Form::Target, ""))
        "A matching request succeeds after the failure.";
    Backoff backoff()
        "The waits between attempts are neither immediate nor constant.";
    Jitter jitter()
        "Calls that failed together do not retry in step.";
    MaxRetryRate max_retry_rate(
        count: u64 = at_least(0, "The most retries in one window."),
        per: Duration = positive_duration("The window's length.")
    ) "No window holds more retries, over all calls.";
    MaxInFlight max_in_flight(count: u64 = at_least(1, ""))
        "No more requests are open at once.";
    CircuitBreaker circuit_breaker(
        failures: u64 = at_least(1, "How many failures in a row open it."),
        cooldown: Duration = positive_duration("How long it stays open.")
    ) "Failures in a row stop the requests for a while.";
    HangsUpWithin hangs_up_within(limit: Duration = positive_duration(""))
        "The client gives up on a held request within this time.";
    FinishesWithin finishes_within(limit: Duration = positive_duration(""))
        "The workload ends within this time on the test's clock.";
    AtMostOnce at_most_once(target: Target = Parameter::new(Form::Targets, ""))
        "The upstream accepts no matching call twice.";
    NeverCalls never_calls(target: Target = Parameter::new(Form::Targets, ""))
        "No matching request is sent.";
    MaxTokens max_tokens(count: u64 = at_least(1, ""))
        "Model requests use at most this many tokens.";
    MaxCostUsd max_cost_usd(
        limit: f64 = Parameter::new(Form::Number, "The budget, in dollars."),
        per_call: f64 = Parameter::new(Form::Number, "The cost of one model request, in dollars.")
    ) "Model requests cost at most this much.";
    MatchesBaseline matches_baseline()
        "The output is the same as with no faults.";
    OutputContains output_contains(text: String = Parameter::new(Form::Text, ""))
        "The workload's output holds this text.";
    SameWrites same_writes()
        "The writes are the same as with no faults.";
    Harmless harmless(target: Target = Parameter::new(Form::Targets, ""))
        "Matching requests are not writes.";
    MayFail may_fail(target: Target = Parameter::new(Form::Targets, ""))
        "The workload may succeed without the matching calls.";
    Polls polls(target: Target = Parameter::new(Form::Targets, ""))
        "Matching calls may succeed more or less often than with no faults.";
    NoCrash no_crash()
        "The command does not end in a programming error.";
    GivesUpWith gives_up_with(codes: Vec<i32> = Parameter::new(Form::ExitCodes, ""))
        "Only these exit codes are giving up.";
    FailureWords failure_words(words: Vec<String> = Parameter::new(Form::Texts, ""))
        "More words by which a tool's result tells the model of a failure.";
    MaxTurns max_turns(count: u64 = at_least(1, ""))
        "No more model requests are made. The run stops at the first one over.";
    MaxWait max_wait(limit: Duration = positive_duration(""))
        "No wait between two attempts is longer.";
    WholeReplies whole_replies()
        "The workload does not succeed on a reply that ended at the token limit.";
    HandlesToolErrors handles_tool_errors()
        "A tool's error, an unknown tool and broken arguments each count as a failed call.";
    FreshSessions fresh_sessions()
        "No call carries the id of an MCP session that is known to be gone.";
    MaxOpenConnections max_open_connections(count: u64 = at_least(1, ""))
        "No more connections are open at once.";
}

/// Checks.
impl Expect {
    fn with(mut self, check: Check) -> Self {
        self.checks.push(check);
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
    /// It needs five such waits in one call, or else two that clearly grow or clearly do not.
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
        self.with(Check::Backoff())
    }

    /// Calls that failed together do not retry in step. It needs ten such calls.
    pub fn jitter(self) -> Self {
        self.with(Check::Jitter())
    }

    /// No window of length `per` holds more than `count` retries, over all calls.
    pub fn max_retry_rate(self, count: u64, per: Duration) -> Self {
        self.with(Check::MaxRetryRate(count, per))
    }

    /// No more than `count` requests are open at once.
    pub fn max_in_flight(self, count: u64) -> Self {
        self.with(Check::MaxInFlight(count))
    }

    /// After that many failures in a row a dependency gets no request for `cooldown`, and then
    /// one probe at a time.
    pub fn circuit_breaker(self, failures: u64, cooldown: Duration) -> Self {
        self.with(Check::CircuitBreaker(failures, cooldown))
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
        self.with(Check::MaxCostUsd(limit, per_call))
    }

    /// The workload also runs with no faults. If it succeeds under faults, it gives the same
    /// output, and each faulted call succeeds as often.
    ///
    /// A real `upstream` sees the extra runs.
    pub fn matches_baseline(self) -> Self {
        self.with(Check::MatchesBaseline())
    }

    /// The workload's output, formatted with `Debug`, holds this text. For a command, its stdout.
    pub fn output_contains(self, text: impl Into<String>) -> Self {
        self.with(Check::OutputContains(text.into()))
    }

    /// The workload also runs with no faults, and under faults it repeats, changes and drops none
    /// of that run's writes.
    ///
    /// A write is a request whose method is not GET, HEAD or OPTIONS, or an MCP `tools/call`. Model
    /// requests, GraphQL queries and tools with `readOnlyHint` are not writes.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_reset()).target("GET /receipt");
    /// let report = experiment.expect(Expect::survives().same_writes()).run_blocking(|chaos| {
    ///     let client = reqwest::blocking::Client::new();
    ///     let job = || {
    ///         client.post(chaos.url() + "/refunds").send()?;
    ///         client.get(chaos.url() + "/receipt").send().map(drop)
    ///     };
    ///     job().or_else(|_| job()) // Only the receipt had failed.
    /// })?;
    /// assert_eq!(report.reason(), Reason::DuplicateEffect);
    /// # anyhow::Ok(())
    /// ```
    pub fn same_writes(self) -> Self {
        self.with(Check::SameWrites())
    }

    /// Matching requests are not [writes](Self::same_writes): a search by POST, or a log.
    pub fn harmless(self, target: impl Into<Target>) -> Self {
        self.with(Check::Harmless(target.into()))
    }

    /// The workload may succeed without the matching calls, and then with any output: telemetry, a
    /// cache, a title. Other calls are judged as ever.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_reset());
    /// let experiment = experiment.expect(Expect::survives().may_fail("/metrics"));
    /// let report = experiment.run_blocking(|chaos| _ = reqwest::blocking::get(chaos.url() + "/metrics"))?;
    /// assert_eq!((report.expectation_met(), report.reason()), (true, Reason::CarriedOn));
    /// # anyhow::Ok(())
    /// ```
    pub fn may_fail(self, target: impl Into<Target>) -> Self {
        self.with(Check::MayFail(target.into()))
    }

    /// Matching calls may succeed more or less often than they do with no faults.
    pub fn polls(self, target: impl Into<Target>) -> Self {
        self.with(Check::Polls(target.into()))
    }

    /// A command does not end in a programming error, such as Python's `KeyError`, Node's
    /// `ReferenceError` or a panic. An SDK's own exception is giving up.
    pub fn no_crash(self) -> Self {
        self.with(Check::NoCrash())
    }

    /// Only these exit codes are giving up, and any other is a crash. A Rust workload's `Err` is 1.
    pub fn gives_up_with(self, codes: impl IntoIterator<Item = i32>) -> Self {
        self.with(Check::GivesUpWith(codes.into_iter().collect()))
    }

    /// Adds to the words and phrases by which a tool's result tells the model of a failure. They
    /// match in any case.
    pub fn failure_words(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(Check::FailureWords(words.into_iter().map(Into::into).collect()))
    }

    /// The workload makes at most `count` model requests, retries included. The run stops at the next.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().mock(llm::openai([Reply::text("Not yet.")]));
    /// let report = experiment.expect(Expect::survives().max_turns(5)).run(async |chaos: Chaos| {
    ///     let ask = json!({ "model": "m", "messages": [{ "role": "user", "content": "Done?" }] });
    ///     let request = || reqwest::Client::new().post(chaos.url() + "/v1/chat/completions");
    ///     while request().json(&ask).send().await?.text().await?.contains("Not yet.") {}
    ///     anyhow::Ok(())
    /// })?;
    /// assert_eq!(report.reason(), Reason::UnboundedLoop);
    /// # anyhow::Ok(())
    /// ```
    pub fn max_turns(self, count: u64) -> Self {
        self.with(Check::MaxTurns(count))
    }

    /// No wait between two attempts is longer than this.
    ///
    /// Giving up is then the right answer to a longer hint, whatever `min_attempts` asks.
    pub fn max_wait(self, limit: Duration) -> Self {
        self.with(Check::MaxWait(limit))
    }

    /// The workload does not succeed on a model's reply that ended at the token limit, unless it
    /// asked again or asked for the rest.
    pub fn whole_replies(self) -> Self {
        self.with(Check::WholeReplies())
    }

    /// `mcp_tool_error`, `llm_unknown_tool` and `llm_malformed_tool_call` count as failed calls, so
    /// the workload must ask again, tell its model or give up.
    pub fn handles_tool_errors(self) -> Self {
        self.with(Check::HandlesToolErrors())
    }

    /// No call that begins after an MCP session's 404 carries that session's id.
    pub fn fresh_sessions(self) -> Self {
        self.with(Check::FreshSessions())
    }

    /// No more than `count` connections are open at once, over all dependencies.
    pub fn max_open_connections(self, count: u64) -> Self {
        self.with(Check::MaxOpenConnections(count))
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

type CheckFunction = dyn Fn(&[Call]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct CustomCheck {
    pub(crate) name: String,
    pub(crate) run: Arc<CheckFunction>,
}

impl fmt::Debug for CustomCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Check {
    /// Whether it only changes how other things are judged, and can have no finding of its own.
    pub(crate) fn is_modifier(&self) -> bool {
        matches!(
            self,
            Self::Harmless(_) | Self::MayFail(_) | Self::Polls(_) | Self::FailureWords(_)
        )
    }

    pub(crate) fn needs_baseline(&self) -> bool {
        matches!(self, Self::MatchesBaseline() | Self::SameWrites())
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Self::MaxCostUsd(limit, per_call) = self {
            require(
                limit.is_finite() && *limit >= 0.0 && per_call.is_finite() && *per_call > 0.0,
                self.key(),
                "`limit` must be 0 or more, `per_call` above 0, and both finite",
            )?;
        }
        let mut arguments = self.invocation().into_iter().flat_map(|check| check.arguments);
        arguments.try_for_each(|argument| argument.validate(self.key()))
    }
}
