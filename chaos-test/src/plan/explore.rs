//! What an exploration is asked to try.

use super::Fault;
use super::error::{Error, at_least_one, require, within};

/// Tries every fault at every call, and hands back the smallest plans that break the workload.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let thorough = Explore::standard().depth(2).max_runs(2_000);
/// let only_resets = Explore::standard().faults([Fault::http_reset()]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Explore {
    pub(crate) depth: u64,
    pub(crate) max_runs: u64,
    /// Replaces the standard set.
    pub(crate) faults: Option<Vec<Fault>>,
    pub(crate) shard: Option<Shard>,
    pub(crate) jobs: u64,
}

/// Part `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard {
    pub(crate) index: u64,
    pub(crate) count: u64,
}

impl Explore {
    /// One fault at a time, picked by what each call is, in at most 500 runs.
    pub fn standard() -> Self {
        Self { depth: 1, max_runs: 500, faults: None, shard: None, jobs: 1 }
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

    /// Tries these faults instead of the standard set.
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

    pub(crate) fn validate(&self) -> Result<(), Error> {
        within("jobs", self.jobs, 1..=256)?;
        within("depth", self.depth, 1..=2)?;
        at_least_one("max_runs", self.max_runs)?;
        if let Some(Shard { index, count }) = self.shard {
            at_least_one("shards", count)?;
            within("shard", index, 1..=count)?;
        }
        let Some(faults) = &self.faults else { return Ok(()) };
        require(!faults.is_empty(), "faults", "must hold at least one fault")?;
        faults.iter().try_for_each(Fault::validate)
    }
}
