//! The words that the terminal and the page share.

use std::fmt;

use super::Note;
use super::rows::{Confirmation, Coverage, Grid, KnownRow, KnownStatus, Mark};
use crate::plan::label::counted;

impl Coverage {
    /// `96 runs at depth 1: 80 recovered, 13 gave up, 3 failed`
    pub(crate) fn summary(&self) -> String {
        let mut text = format!("{} at depth {}", counted(self.runs(), "run", "runs"), self.depth);
        if let Some((index, count)) = self.shard {
            text += &format!(" in shard {index} of {count}");
        }
        let parts = [
            (self.recovered, "recovered"),
            (self.gave_up, "gave up"),
            (self.carried_on, "carried on"),
            (self.not_applied, "in which a fault did not apply"),
            (self.not_recorded, "left the recording"),
            (self.known, "with a known finding"),
            (self.failed, "failed"),
        ];
        let happened = parts.iter().filter(|(count, _)| *count > 0);
        for (index, (count, words)) in happened.enumerate() {
            text += &format!("{} {count} {words}", if index == 0 { ":" } else { "," });
        }
        for (count, limit) in [(self.left_out, "max_runs"), (self.out_of_time, "the budget")] {
            if count > 0 {
                let plans = counted(count, "plan was", "plans were");
                text += &format!("; {plans} left out by {limit}");
            }
        }
        match self.unmet {
            None => text,
            Some(0) => text + "; each fault met each route",
            Some(unmet) => format!("{text}; not each fault met each route ({unmet} missing)"),
        }
    }
}

impl KnownRow {
    /// `RETRY_AFTER_IGNORED at GET /a under http_rate_limit 3s`
    pub(super) fn subject(&self) -> String {
        let under = if self.faults.is_empty() { "" } else { " under " };
        format!("{} at {}{under}{}", self.finding, self.target, self.faults.join(", "))
    }

    pub(super) fn outcome(&self) -> String {
        match (self.status, self.plans) {
            (KnownStatus::Occurs, 0) => "found in another shard".to_owned(),
            (KnownStatus::Occurs, plans) => format!("found by {}", counted(plans, "plan", "plans")),
            (KnownStatus::Gone, _) => "GONE: it no longer occurs".to_owned(),
            (KnownStatus::NotSeen, _) => "not found, but not all its plans could tell".to_owned(),
            (KnownStatus::NotTried, _) => "not tried: no run had such a fault there".to_owned(),
        }
    }
}

/// The whole entry on one line.
impl fmt::Display for KnownRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.subject(), self.outcome(), self.why)
    }
}

impl Mark {
    pub(crate) fn label(self) -> String {
        match self {
            Self::Recovered => "ok".to_owned(),
            Self::Resumed => "resumed".to_owned(),
            Self::FellBack => "fell back".to_owned(),
            Self::Reported => "reported".to_owned(),
            Self::GaveUp => "gave up".to_owned(),
            Self::CarriedOn => "carried on".to_owned(),
            Self::NotApplied => "n/a".to_owned(),
            Self::NotRecorded => "unrecorded".to_owned(),
            Self::NotRun => "-".to_owned(),
            Self::Failed(number) => format!("F{number}"),
            Self::FailedInPair(number) => format!("+F{number}"),
            Self::Known(number) => format!("K{number}"),
            Self::KnownInPair(number) => format!("+K{number}"),
        }
    }

    fn key(self) -> Option<&'static str> {
        match self {
            Self::Recovered => Some("ok: recovered"),
            Self::Reported => Some("reported: the model was told"),
            Self::Resumed | Self::FellBack | Self::GaveUp | Self::CarriedOn => None,
            Self::NotApplied => Some("n/a: the fault did not apply, which proves nothing"),
            Self::NotRecorded => {
                Some("unrecorded: the run left the recording, which proves nothing")
            }
            Self::NotRun => Some("-: not run"),
            Self::Failed(_) => Some("F1: failure 1"),
            Self::FailedInPair(_) => Some("+F1: failure 1, with a second fault"),
            Self::Known(_) => Some("K1: known finding 1"),
            Self::KnownInPair(_) => Some("+K1: known finding 1, with a second fault"),
        }
    }
}

impl Grid {
    /// What its marks mean.
    pub(crate) fn legend(&self) -> String {
        let mut keys: Vec<_> = self.marks().filter_map(Mark::key).collect();
        keys.sort_unstable_by(|a, b| b.cmp(a));
        keys.dedup();
        keys.join("; ")
    }
}

impl Confirmation {
    /// How many plans found the failure, and whether it happened again.
    pub(crate) fn description(self, plans: u64) -> String {
        let found = format!("found by {}", counted(plans, "plan", "plans"));
        match self {
            Self::Repeated => format!("{found}; this is the smallest, and it repeats"),
            Self::Flaky => format!("{found}; FLAKY: it did not fail each time it was run again"),
            Self::NotTried => format!("{found}; not shrunk or run again"),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeverStarted => "this was a run with no fault, so nothing was explored",
            Self::EndedEarly => "the exploration ended early; this is what it had found by then",
            Self::Error(error) => return write!(f, "it ended on this error: {error}"),
            Self::NeverApplied => "no fault applied in any run, so nothing was proved",
            Self::NeverJudged => "no run of the exploration gave the check enough to judge",
            Self::SuitsNoCall(fault) => return write!(f, "{fault} can act on none of the calls"),
            Self::Varying(note) | Self::Bypass(note) | Self::Unserved(note) => note,
            Self::NoJumps(why) => {
                return write!(f, "some hangs or long waits were not sat through, since the clock could not jump: {why}");
            }
            Self::Crashes(runs) => {
                let runs = counted(*runs, "run that gave up looks", "runs that gave up look");
                return write!(f, "{runs} like a crash; add no_crash to see why");
            }
            Self::NoHangs => "no hang was tried: that takes the virtual clock or hangs_up_within",
            Self::NoPairs => "single faults used up max_runs, so every pair was left out too",
            Self::SharedUpstream => "the runs share an upstream, so they went one at a time",
            Self::BodiesSaved => "requests and replies were saved, and they may hold secrets",
        })
    }
}
