//! An exploration's counts and grid, as messages show them and `report.json` stores them.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::plan::Reason;

/// What became of every plan. Baselines, shrinking and confirming are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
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
    /// Runs whose findings were all known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) known: u64,
    /// Runs that a fault took off their recording.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) not_recorded: u64,
    /// Plans that the budget left no time for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) out_of_time: u64,
    /// How many faults never met a route that they suit. Given if any plan was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unmet: Option<u64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// A `known` entry, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct KnownRow {
    pub(crate) finding: Reason,
    pub(crate) target: String,
    /// Empty for every fault.
    pub(crate) faults: Vec<String>,
    pub(crate) why: String,
    pub(crate) status: KnownStatus,
    /// The runs in which it accepted a finding.
    pub(crate) plans: u64,
    /// The finding's words in one of them.
    pub(crate) message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub(crate) enum KnownStatus {
    Occurs,
    Gone,
    /// It did not occur, but a plan that could have shown it was left out or failed.
    NotSeen,
    NotTried,
}

/// Calls by faults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Grid {
    pub(crate) calls: Vec<String>,
    pub(crate) rows: Vec<GridRow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct GridRow {
    pub(crate) fault: String,
    /// One for each call. Null where the fault is not for that kind of call.
    pub(crate) marks: Vec<Option<Mark>>,
}

/// The run behind one cell. `report.json` gets neither the workload's words nor a body.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct CellRow {
    /// Its place in the grid, counted from 1.
    pub(crate) call: usize,
    pub(crate) row: usize,
    /// Holds the timeline and the output. The path is from the run's folder.
    pub(crate) file: String,
    pub(crate) timeline: String,
    #[serde(skip)]
    pub(crate) output: String,
    /// Each request and reply with its file's name, if bodies are saved.
    #[serde(skip)]
    pub(crate) messages: Arc<[(String, Vec<u8>)]>,
}

impl fmt::Debug for CellRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CellRow").field("file", &self.file).finish_non_exhaustive()
    }
}

/// How a plan ended. A number is that of a failure or a `known` entry, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    Recovered,
    Resumed,
    FellBack,
    Reported,
    GaveUp,
    CarriedOn,
    NotApplied,
    NotRecorded,
    NotRun,
    Failed(usize),
    /// It took a second fault.
    FailedInPair(usize),
    Known(usize),
    KnownInPair(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confirmation {
    Repeated,
    Flaky,
    /// The exploration ended before the plan could be run again.
    NotTried,
}

impl Coverage {
    pub(crate) fn runs(&self) -> u64 {
        let parts = [
            self.recovered,
            self.gave_up,
            self.carried_on,
            self.not_applied,
            self.not_recorded,
            self.failed,
        ];
        parts.into_iter().fold(self.known, u64::saturating_add)
    }

    /// Whether it has left plans out.
    pub(crate) fn is_partial(&self) -> bool {
        self.left_out > 0 || self.out_of_time > 0
    }
}

impl Grid {
    pub(crate) fn marks(&self) -> impl Iterator<Item = Mark> {
        self.rows.iter().flat_map(|row| row.marks.iter().flatten().copied())
    }
}
