//! An exploration's counts and grid, as messages show them and `report.json` stores them.

use serde::{Deserialize, Serialize};

/// What became of every plan. Baselines, shrinking and confirming are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Coverage {
    pub(crate) depth: u64,
    /// This part and the number of parts.
    pub(crate) shard: Option<(u64, u64)>,
    pub(crate) recovered: u64,
    pub(crate) gave_up: u64,
    pub(crate) carried_on: u64,
    pub(crate) not_applied: u64,
    pub(crate) failed: u64,
    /// Plans past `max_runs`, which no shard runs.
    pub(crate) left_out: u64,
}

/// Calls by faults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grid {
    pub(crate) calls: Vec<String>,
    pub(crate) rows: Vec<GridRow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GridRow {
    pub(crate) fault: String,
    /// One for each call. Null where the fault is not for that kind of call.
    pub(crate) marks: Vec<Option<Mark>>,
}

/// How a plan ended. A number is that of a failure, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    Recovered,
    Resumed,
    FellBack,
    Reported,
    GaveUp,
    CarriedOn,
    NotApplied,
    NotRun,
    Failed(usize),
    /// It took a second fault.
    FailedInPair(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confirmation {
    Repeated,
    Flaky,
    /// The exploration ended before the plan could be run again.
    NotTried,
}

impl Coverage {
    pub(crate) fn runs(&self) -> u64 {
        let parts = [self.recovered, self.gave_up, self.carried_on, self.not_applied, self.failed];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

impl Grid {
    pub(crate) fn marks(&self) -> impl Iterator<Item = Mark> {
        self.rows.iter().flat_map(|row| row.marks.iter().flatten().copied())
    }
}
