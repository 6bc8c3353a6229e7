//! The builder, which the macro and scenario files both fill in.

mod breaking_point;
mod launch;
mod recording;
mod setup;
mod validate;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use breaking_point::{breaking_point, breaking_point_blocking};
use serde_json::Value;

use crate::mock::IntoMocks;
use crate::plan::error::require;
use crate::plan::{
    Clock, Error, Expect, Explore, Fault, Plan, Redaction, Rule, SameCall, Schedule, Service,
    Target,
};
use crate::recording::Recording;
use crate::report::Report;
use crate::report::exploration::paste::ScenarioWriter;
use crate::run::{Chaos, Context, Dependency, Remake, Session, Workload};
use crate::workload::WorkloadOutput;

/// A chaos test, built by hand. Each key of [`#[chaos_test]`](macro@crate::chaos_test) is the
/// method of that name.
///
/// ```
/// use chaos_test::prelude::*;
///
/// async fn fetch(chaos: Chaos) -> reqwest::Result<()> {
///     let get = async || reqwest::get(chaos.url()).await?.error_for_status();
///     if get().await.is_err() {
///         get().await?;
///     }
///     Ok(())
/// }
///
/// let report = Experiment::new().fault(Fault::http_error(503)).run(fetch)?;
/// report.assert();
/// assert_eq!(report.verdict(), Verdict::Recovered);
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
#[must_use = "an experiment does nothing until `run` or `start`"]
pub struct Experiment {
    plan: Plan,
    fault: Option<Fault>,
    target: Option<Target>,
    schedule: Option<Schedule>,
    unnamed: Option<Dependency>,
    named: Vec<Dependency>,
    explore: Option<Explore>,
    writer: Option<Box<dyn ScenarioWriter>>,
    params: Value,
    context: Option<Context>,
    seed_override: Option<u64>,
    remake: Option<Arc<Remake>>,
    /// Set once the recording has taken the place of the real dependencies.
    replayed: Option<Arc<Recording>>,
    /// Builder methods cannot fail, so the first misuse is kept until validation reports it.
    misuse: Option<Error>,
}

impl Experiment {
    /// No fault, one mock dependency that answers `200 {}`, and [`Expect::survives`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The fault of a test that has one rule. It comes before any added with [`rule`](Self::rule).
    pub fn fault(mut self, fault: Fault) -> Self {
        if self.fault.replace(fault).is_some() {
            self.refuse("fault", "it is given twice; add further faults with `rule`");
        }
        self
    }

    /// Which matches get the [`fault`](Self::fault): the first, by default.
    pub fn schedule(mut self, schedule: impl Into<Schedule>) -> Self {
        self.schedule = Some(schedule.into());
        self
    }

    /// Which requests match the [`fault`](Self::fault), or are explored: all, by default.
    pub fn target(mut self, target: impl Into<Target>) -> Self {
        self.target = Some(target.into());
        self
    }

    /// Adds a rule.
    pub fn rule(mut self, rule: impl Into<Rule>) -> Self {
        self.plan.rules.push(rule.into());
        self
    }

    /// Mounts mocks on the unnamed dependency. A request that none matches gets 404.
    pub fn mock(self, mocks: impl IntoMocks) -> Self {
        self.with_unnamed(|dependency| dependency.mock(mocks))
    }

    /// Like [`mock`](Self::mock), for baselines and searches, which need fresh mocks for each run.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// use wiremock::{Mock, ResponseTemplate, matchers};
    ///
    /// let name = || Mock::given(matchers::any()).respond_with(ResponseTemplate::new(200).set_body_string("Ada"));
    /// Experiment::new()
    ///     .mock_with(name)
    ///     .fault(Fault::tcp_slicer(16))
    ///     .expect(Expect::tolerates().matches_baseline())
    ///     .run(async |chaos: Chaos| reqwest::get(chaos.url()).await?.text().await)?
    ///     .assert();
    /// # anyhow::Ok(())
    /// ```
    pub fn mock_with<M: IntoMocks>(self, make: impl Fn() -> M + Send + Sync + 'static) -> Self {
        self.with_unnamed(|dependency| dependency.mock_with(make))
    }

    /// Makes the unnamed dependency a real service. See [`Dependency::upstream`].
    pub fn upstream(mut self, url: impl Into<String>) -> Self {
        if self.unnamed.as_ref().is_some_and(|dependency| dependency.upstream.is_some()) {
            self.refuse("upstream", "it is given twice; add further ones with `dependency`");
        }
        self.with_unnamed(|dependency| dependency.upstream(url))
    }

    fn declared(&self) -> impl Iterator<Item = &Dependency> {
        self.unnamed.iter().chain(&self.named)
    }

    fn refuse(&mut self, key: &'static str, problem: &str) {
        self.misuse.get_or_insert(Error::invalid(key, problem));
    }

    fn with_unnamed(mut self, change: impl FnOnce(Dependency) -> Dependency) -> Self {
        self.unnamed = Some(change(self.unnamed.take().unwrap_or_else(|| Dependency::new(""))));
        self
    }

    /// Adds a named dependency.
    pub fn dependency(mut self, dependency: Dependency) -> Self {
        self.named.push(dependency);
        self
    }

    /// Answers from this recording, in place of every real dependency. Each recorded host is one too.
    ///
    /// Under `CHAOS_TEST_RECORD=1`, a test that has real dependencies first runs once against them,
    /// with no fault, and writes the file.
    ///
    /// ```no_run
    /// # use chaos_test::prelude::*;
    /// Experiment::new()
    ///     .upstream("http://shop.example.com")
    ///     .recording("tests/recordings/shop.jsonl")
    ///     .explore(Explore::thorough())
    ///     .run(async |chaos: Chaos| reqwest::get(chaos.url()).await?.error_for_status()?.text().await)?
    ///     .assert();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn recording(mut self, path: impl Into<PathBuf>) -> Self {
        if self.plan.recording.replace(path.into()).is_some() {
            self.refuse("recording", "it is given twice; a test has one");
        }
        self
    }

    /// Lets a replay use a real TCP dependency, such as a database.
    ///
    /// In a scenario it also says whether a command may reach the network past the harness.
    pub fn allow_network(mut self, allow_network: bool) -> Self {
        self.plan.allow_network = Some(allow_network);
        self
    }

    /// Makes the program under test a server, which the workload drives.
    pub fn service(mut self, service: Service) -> Self {
        if self.plan.service.replace(service).is_some() {
            self.refuse("service", "it is given twice; a test has one");
        }
        self
    }

    /// What must hold for the test to pass: [`Expect::survives`], by default.
    pub fn expect(mut self, expect: Expect) -> Self {
        self.plan.expect = expect;
        self
    }

    /// What makes two requests the same call.
    pub fn same_call(mut self, same_call: SameCall) -> Self {
        self.plan.same_call = same_call;
        self
    }

    /// Masks more in the paths that are shown, besides what looks like a secret.
    ///
    /// An entry is a path in which each `*` is a secret, a pattern for one segment such as `pin-*`,
    /// or the text of a secret. Targets still match the path as it was sent.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let report = Experiment::new()
    ///     .redact(["/inbox/*"])
    ///     .run_blocking(|chaos| reqwest::blocking::get(format!("{}/inbox/sesame", chaos.url())))?;
    /// assert!(report.to_string().contains("GET /inbox/***"));
    /// # anyhow::Ok(())
    /// ```
    pub fn redact(mut self, entries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let Redaction(all) = &mut self.plan.redact;
        all.extend(entries.into_iter().map(Into::into));
        self
    }

    /// Which clock waits are on: the real one, by default.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.plan.clock = clock;
        self
    }

    /// The workload's deadline, in real time: 60 s, by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.plan.timeout = timeout;
        self
    }

    /// Seeds every random choice: 0, by default. `CHAOS_TEST_SEED` overrides it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.plan.seed = seed;
        self
    }

    /// Stops the run past this many requests: 100,000, by default.
    pub fn max_requests(mut self, count: u64) -> Self {
        self.plan.max_requests = count;
        self
    }

    /// Runs an async workload on a multi-thread runtime. It needs the real clock.
    pub fn worker_threads(mut self, count: u64) -> Self {
        self.plan.worker_threads = Some(count);
        self
    }

    /// Logs what would be injected, injects nothing, and judges as with no fault.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_reset()).dry_run(true);
    /// let report = experiment.run_blocking(|chaos| reqwest::blocking::get(chaos.url()))?;
    /// assert_eq!(report.reason(), Reason::BaselineSucceeded);
    /// # anyhow::Ok(())
    /// ```
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.plan.dry_run = dry_run;
        self
    }

    /// Tries every fault at every call, instead of one plan.
    pub fn explore(mut self, explore: Explore) -> Self {
        self.explore = Some(explore);
        self
    }

    /// Runs an async workload on a thread and runtime of its own, and judges it.
    ///
    /// An invalid plan is an `Error`. Anything that the workload does is a [`Report`].
    #[track_caller]
    pub fn run<O: WorkloadOutput>(
        self,
        workload: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
    ) -> Result<Report, Error> {
        self.run_workload(&Workload::from_async(workload))
    }

    /// Like [`run`](Self::run), for a plain function.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let experiment = Experiment::new().fault(Fault::http_reset()).expect(Expect::gives_up());
    /// experiment.run_blocking(|chaos| reqwest::blocking::get(chaos.url()))?.assert();
    /// # anyhow::Ok(())
    /// ```
    #[track_caller]
    pub fn run_blocking<O: WorkloadOutput>(
        self,
        workload: impl Fn(Chaos) -> O + Send + Sync + 'static,
    ) -> Result<Report, Error> {
        self.run_workload(&Workload::from_blocking(workload))
    }

    /// Starts the mocks and proxies, for a workload that the caller runs itself.
    #[track_caller]
    pub fn start(self) -> Result<Session, Error> {
        let problem = "it runs the workload many times; use `run` instead of `start`";
        require(self.explore.is_none(), "explore", problem)?;
        let problem = "a session runs your code once, so it cannot record first; use `run`";
        require(!self.is_to_be_recorded()?, "CHAOS_TEST_RECORD", problem)?;
        Session::start(self.into_setup()?)
    }
}

impl Experiment {
    /// A scenario's plan, but for its dependencies. The pattern has no `..`, so a new setting does
    /// not compile until it has its method, which the attribute and a pasted failure call.
    #[cfg(feature = "scenarios")]
    #[deny(unused_variables)]
    #[rustfmt::skip]
    pub(crate) fn of_plan(plan: Plan) -> Self {
        let Plan {
            dependencies: _, service, rules, expect, same_call, redact, success_exit_code, worker_threads,
            recording, recorded_keys: _, allow_network, clock, timeout, seed, max_requests, dry_run, runs_a_command,
        } = plan;
        let plan = Plan { service, recording, allow_network, rules, expect, same_call, redact, success_exit_code, worker_threads, runs_a_command, ..Plan::default() };
        Self { plan, ..Self::default() }
            .clock(clock).timeout(timeout).seed(seed).max_requests(max_requests).dry_run(dry_run)
    }

    #[cfg(feature = "scenarios")]
    pub(crate) fn params(mut self, params: Value) -> Self {
        self.params = params;
        self
    }

    pub(crate) fn context(mut self, context: Context) -> Self {
        self.context = Some(context);
        self
    }

    /// Has an exploration print and save its failures as scenarios.
    #[cfg(feature = "scenarios")]
    pub(crate) fn saved_as(mut self, writer: impl ScenarioWriter + 'static) -> Self {
        self.writer = Some(Box::new(writer));
        self
    }

    /// A seed that wins over both the test's and the environment's.
    #[cfg(feature = "cli")]
    pub(crate) fn override_seed(mut self, seed: u64) -> Self {
        self.seed_override = Some(seed);
        self
    }

    /// The experiment that `make` gives, which is asked again for each later run's dependencies.
    pub(crate) fn repeatable(make: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        let first = make();
        Self { remake: Some(Arc::new(move || make().take_dependencies())), ..first }
    }
}

impl fmt::Debug for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Experiment").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_setting_is_a_key_of_the_attribute() {
        let table = include_str!("../../../chaos-test-macros/src/keys.md");
        for setting in crate::plan::Plan::default().settings() {
            let key = setting.parameter.key;
            assert!(table.contains(&format!("\n| `{key}` |")), "keys.md has no row for {key}");
        }
    }
}
