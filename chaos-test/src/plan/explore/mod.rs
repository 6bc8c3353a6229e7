//! What an exploration is asked to try.

mod entries;

use std::time::Duration;

pub(crate) use entries::{FaultPattern, Known, MustSurvive};

use super::error::{Error, at_least_one, positive_duration, require, within};
use super::typed::choices;
use super::{Fault, Reason, Target};

/// Tries every fault at every call, and hands back the smallest plans that break the workload.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let pairs = Explore::thorough().depth(2).max_runs(2_000);
/// let only_resets = Explore::standard().faults([Fault::http_reset()]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Explore {
    pub(crate) set: FaultSet,
    pub(crate) depth: u64,
    pub(crate) max_runs: u64,
    /// Replaces the set's faults.
    pub(crate) faults: Option<Vec<Fault>>,
    pub(crate) shard: Option<Shard>,
    pub(crate) jobs: u64,
    pub(crate) budget: Option<Duration>,
    pub(crate) skip: Vec<Target>,
    pub(crate) without: Vec<FaultPattern>,
    pub(crate) with: Vec<Fault>,
    pub(crate) known: Vec<Known>,
    pub(crate) must_survive: Vec<MustSurvive>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultSet {
    Standard,
    Thorough,
}

choices!(FaultSet { Standard: "standard", Thorough: "thorough" });

/// Part `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard {
    pub(crate) index: u64,
    pub(crate) count: u64,
}

impl Explore {
    /// Every fault and check that a careful client can come through, in at most 500 runs.
    ///
    /// It is the standard set and more, and holds each run to `same_writes`, `no_crash`,
    /// `whole_replies`, `handles_tool_errors`, `fresh_sessions`, `max_turns` and `max_wait`. It may
    /// grow in any release.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::thorough().faults([Fault::http_held_response()]);
    /// let experiment = Experiment::new().explore(explore).clock(Clock::Virtual);
    /// let report = experiment.run(async |chaos: Chaos| {
    ///     let charge = || reqwest::Client::new().post(chaos.url() + "/charge").timeout(secs(5)).send();
    ///     if charge().await.is_err() {
    ///         charge().await?;
    ///     }
    ///     anyhow::Ok(())
    /// })?;
    /// assert_eq!(report.reason(), Reason::DuplicateEffect);
    /// # anyhow::Ok(())
    /// ```
    pub fn thorough() -> Self {
        Self { set: FaultSet::Thorough, ..Self::standard() }
    }

    /// One fault at a time, picked by what each call is, in at most 500 runs.
    ///
    /// Its faults and demands never grow, so a test that passes goes on passing.
    pub fn standard() -> Self {
        Self {
            set: FaultSet::Standard,
            depth: 1,
            max_runs: 500,
            faults: None,
            shard: None,
            jobs: 1,
            budget: None,
            skip: Vec::new(),
            without: Vec::new(),
            with: Vec::new(),
            known: Vec::new(),
            must_survive: Vec::new(),
        }
    }

    /// How many faults one run may hold: 1 or 2.
    pub fn depth(mut self, depth: u64) -> Self {
        self.depth = depth;
        self
    }

    /// With more plans than this, a fixed, seeded sample of them is run.
    pub fn max_runs(mut self, count: u64) -> Self {
        self.max_runs = count;
        self
    }

    /// Tries these faults instead of the set's. The thorough set's checks stay.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults = Some(faults.into_iter().collect());
        self
    }

    /// Takes part `index` of `count`, counted from 1. Together the parts cover the whole.
    pub fn shard(mut self, index: u64, count: u64) -> Self {
        self.shard = Some(Shard { index, count });
        self
    }

    /// Has up to `count` runs going at once: one, by default.
    ///
    /// Ask for more only if the workload's runs share nothing, such as a static or a file. Runs
    /// that share an `upstream` always go one at a time.
    pub fn jobs(mut self, count: u64) -> Self {
        self.jobs = count;
        self
    }

    /// Starts no plan once this much real time has passed.
    ///
    /// The exploration is inconclusive unless each fault has met each route by then.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let nightly = Explore::standard().depth(2).max_runs(100_000).budget(secs(600));
    /// ```
    pub fn budget(mut self, time: Duration) -> Self {
        self.budget = Some(time);
        self
    }

    /// Gives these calls no faults.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard().skip("POST /telemetry").skip("/health");
    /// ```
    pub fn skip(mut self, target: impl Into<Target>) -> Self {
        self.skip.push(target.into());
        self
    }

    /// Takes this fault out of the set, and its outage with it.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard().without(Fault::http_malformed_json());
    /// ```
    pub fn without(mut self, fault: Fault) -> Self {
        self.without.push(FaultPattern::Exactly(fault));
        self
    }

    /// Adds this fault to the set. It is tried at every call that it can act on.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard().with(Fault::http_error(409));
    /// ```
    pub fn with(mut self, fault: Fault) -> Self {
        self.with.push(fault);
        self
    }

    /// Accepts this finding when a fault at these calls causes it. It is still shown, with `why`.
    ///
    /// Once it no longer occurs, the test fails with [`Reason::KnownFindingGone`].
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard().faults([Fault::http_reset()]);
    /// let report = Experiment::new()
    ///     .explore(explore.known(Reason::RecoveryNotObserved, "GET /", "the error is dropped"))
    ///     .run(async |chaos: Chaos| _ = reqwest::get(chaos.url()).await)?;
    /// report.assert();
    /// assert_eq!(report.exploration().unwrap().known(), 1);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn known(
        mut self,
        reason: Reason,
        target: impl Into<Target>,
        why: impl Into<String>,
    ) -> Self {
        self.known.push(Known { reason, target: target.into(), faults: None, why: why.into() });
        self
    }

    /// Like [`known`](Self::known), but only under these faults. Each failure prints this call.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard().known_under(
    ///     Reason::RetriedPermanentError,
    ///     "POST /refunds",
    ///     [Fault::http_error(400)],
    ///     "the vendor's SDK retries every status",
    /// );
    /// ```
    pub fn known_under(
        mut self,
        reason: Reason,
        target: impl Into<Target>,
        faults: impl IntoIterator<Item = Fault>,
        why: impl Into<String>,
    ) -> Self {
        let faults = Some(FaultPattern::each_of(faults));
        self.known.push(Known { reason, target: target.into(), faults, why: why.into() });
        self
    }

    /// Fails a workload that gives up when one of these faults hits one attempt of these calls.
    ///
    /// With no faults it means every transient one, outages included.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let explore = Explore::standard()
    ///     .must_survive("GET /customer/*", [Fault::http_error(503), Fault::http_reset()])
    ///     .must_survive("POST /v1/chat/completions", []);
    /// ```
    pub fn must_survive(
        mut self,
        target: impl Into<Target>,
        faults: impl IntoIterator<Item = Fault>,
    ) -> Self {
        let faults = FaultPattern::each_of(faults);
        self.must_survive.push(MustSurvive { target: target.into(), faults });
        self
    }

    /// Each target that it holds, with its key.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (&'static str, &Target)> {
        let skipped = self.skip.iter().map(|target| ("skip", target));
        let known = self.known.iter().map(|entry| ("known", &entry.target));
        let demanded = self.must_survive.iter().map(|entry| ("must_survive", &entry.target));
        skipped.chain(known).chain(demanded)
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        within("jobs", self.jobs, 1..=256)?;
        within("depth", self.depth, 1..=2)?;
        at_least_one("max_runs", self.max_runs)?;
        if let Some(Shard { index, count }) = self.shard {
            at_least_one("shards", count)?;
            within("shard", index, 1..=count)?;
        }
        self.budget.map_or(Ok(()), |time| positive_duration("budget", time))?;
        self.known.iter().try_for_each(Known::validate)?;
        let demanded = self.must_survive.iter().flat_map(|entry| &entry.faults);
        self.without.iter().chain(demanded).try_for_each(FaultPattern::validate)?;
        self.with.iter().try_for_each(Fault::validate)?;
        let Some(faults) = &self.faults else { return Ok(()) };
        require(!faults.is_empty(), "faults", "must hold at least one fault")?;
        faults.iter().try_for_each(Fault::validate)
    }
}
