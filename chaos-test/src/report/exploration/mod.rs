//! What an exploration found.

pub(crate) mod cell;
pub(crate) mod columns;
mod message;
mod objection;
pub(crate) mod paste;
pub(crate) mod rows;
mod words;

pub(super) use message::render;
pub(crate) use objection::Objection;
use rows::{CellRow, Confirmation, Coverage, Grid, KnownRow};

use super::{Finding, Report, printable};
use crate::plan::{Error, Expect, Reason, Rule, Verdict};

/// The page's name in the run's folder.
pub(crate) const PAGE_FILE: &str = "report.html";
/// Holds the run behind each cell of the grid.
pub(crate) const CELLS_FOLDER: &str = "cells";

/// What [`Explore`](crate::Explore) tried, and what it found.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new()
///     .explore(Explore::standard().faults([Fault::http_error(503), Fault::http_reset()]))
///     .run(async |chaos: Chaos| reqwest::get(chaos.url()).await.map(drop))?;
///
/// // It reports a reset, but takes a 503 for an answer.
/// let exploration = report.exploration().unwrap();
/// assert_eq!((exploration.runs(), exploration.gave_up(), exploration.failed()), (2, 1, 1));
/// assert_eq!(exploration.failures()[0].reason(), Reason::RecoveryNotObserved);
/// assert!(exploration.failures()[0].paste().contains("Fault::http_error(503)"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Exploration {
    pub(crate) coverage: Coverage,
    pub(crate) grid: Grid,
    pub(crate) cells: Vec<CellRow>,
    pub(crate) failures: Vec<ExploredFailure>,
    pub(crate) known: Vec<KnownRow>,
    pub(crate) notes: Vec<Note>,
    /// The finding that a negative control expects.
    pub(crate) wanted: Option<Reason>,
}

/// One cause of failure that an [`Exploration`] found, with the smallest plan that shows it.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new()
///     .explore(Explore::standard().faults([Fault::http_reset()]))
///     .run(async |chaos: Chaos| _ = reqwest::get(chaos.url()).await)?; // Swallows the error.
///
/// let failure = &report.exploration().unwrap().failures()[0];
/// assert!(failure.paste().starts_with("#[chaos_test(") && !failure.is_flaky());
/// assert_eq!(failure.report().calls()[0].attempts()[0].fault(), Some("http_reset"));
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
pub struct ExploredFailure {
    pub(crate) reason: Reason,
    pub(crate) plans: u64,
    pub(crate) confirmation: Confirmation,
    pub(crate) rules: Vec<Rule>,
    pub(crate) expect: Expect,
    pub(crate) paste: String,
    pub(crate) known_entry: String,
    /// Where its scenario goes, from the run's folder.
    pub(crate) scenario: Option<String>,
    pub(crate) report: Report,
}

/// A limit on what an exploration proved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    NeverStarted,
    EndedEarly,
    /// What ended it, after it had found a failure.
    Error(Error),
    NeverApplied,
    NeverJudged,
    SuitsNoCall(String),
    /// Names what was learnt to vary.
    Varying(String),
    /// Names the upstreams to which a reply leads past the proxy.
    Bypass(String),
    /// Says where the baseline did not keep to a script or a recording.
    Unserved(String),
    /// How many runs passed as giving up that `no_crash` would fail.
    Crashes(u64),
    /// Why the virtual clock could not jump in a run that then timed out.
    NoJumps(String),
    NoHangs,
    NoPairs,
    SharedUpstream,
    BodiesSaved,
}

impl Exploration {
    /// How many plans were run. Baselines, shrinking and confirming are not counted.
    pub fn runs(&self) -> u64 {
        self.coverage.runs()
    }

    /// The runs in which the workload rightly reported a failure.
    pub fn gave_up(&self) -> u64 {
        self.coverage.gave_up
    }

    /// The runs in which a fault did not fire or could not apply. They prove nothing.
    pub fn not_applied(&self) -> u64 {
        self.coverage.not_applied
    }

    /// The runs whose findings were all [`known`](crate::Explore::known).
    pub fn known(&self) -> u64 {
        self.coverage.known
    }

    /// The runs that had a finding which is not known.
    pub fn failed(&self) -> u64 {
        self.coverage.failed
    }

    /// The plans that did not fit in `max_runs` or the budget.
    pub fn left_out(&self) -> u64 {
        self.coverage.left_out + self.coverage.out_of_time
    }

    /// One for each cause, gravest first.
    pub fn failures(&self) -> &[ExploredFailure] {
        &self.failures
    }

    pub(crate) fn summary_for(&self, report: &Report) -> String {
        let varying = self.notes.iter().find(|note| matches!(note, Note::Varying(_)));
        let varying = varying.map(|note| format!("; {note}")).unwrap_or_default();
        let known: String = self.known.iter().map(|known| format!("; known: {known}")).collect();
        printable(&format!("{}: {}{varying}{known}", report.heading.name, self.coverage.summary()))
    }
}

impl ExploredFailure {
    /// What was wrong.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// Whether the plan passed, or failed in another way, when it was run again.
    pub fn is_flaky(&self) -> bool {
        self.confirmation == Confirmation::Flaky
    }

    /// The `#[chaos_test]` attribute that reproduces it.
    pub fn paste(&self) -> &str {
        &self.paste
    }

    /// The calls of [`known_under`](crate::Explore::known_under) that accept it.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let report = Experiment::new()
    ///     .explore(Explore::standard().faults([Fault::http_reset()]))
    ///     .run(async |chaos: Chaos| _ = reqwest::get(chaos.url()).await)?;
    /// let entry = report.exploration().unwrap().failures()[0].known_entry();
    /// assert!(entry.contains(".known_under(") && entry.contains("[Fault::http_reset()]"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn known_entry(&self) -> &str {
        &self.known_entry
    }

    /// The run of its smallest plan.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn finding(&self) -> Option<&Finding> {
        self.report.findings.iter().find(|finding| finding.reason == self.reason)
    }

    fn is_the_run_of(&self, report: &Report) -> bool {
        self.report.heading.run_id == report.heading.run_id
    }
}

impl Report {
    /// Attaches the exploration to the report of the run that decides its verdict.
    pub(crate) fn explored(
        mut self,
        exploration: Exploration,
        objections: &[Objection<'_>],
    ) -> Self {
        let others = exploration.failures.iter().filter(|failure| !failure.is_the_run_of(&self));
        // The attempts of the other failures are in other logs, so their ids mean nothing here.
        let detached = |finding: &Finding| Finding { attempts: Vec::new(), ..finding.clone() };
        let others: Vec<_> = others.filter_map(ExploredFailure::finding).map(detached).collect();
        self.findings.extend(others);
        let objections: Vec<_> =
            objections.iter().map(|it| it.finding(&self.plan.redact)).collect();
        if let Some(first) =
            self.findings.iter().chain(&objections).next().filter(|_| !objections.is_empty())
        {
            self.judgement.verdict = Verdict::Failed;
            self.judgement.reason = first.reason;
            self.judgement.expectation_met = false;
        }
        self.findings.extend(objections);
        if let Some(wanted) = exploration.wanted {
            let shows_it = |failure: &ExploredFailure| {
                failure.confirmation == Confirmation::Repeated
                    && failure.report.judgement.has(wanted)
            };
            let is_gone = |finding: &Finding| finding.reason == Reason::KnownFindingGone;
            let is_found = match wanted {
                Reason::KnownFindingGone => self.findings.iter().any(is_gone),
                _ => exploration.failures.iter().any(shows_it),
            };
            self.judgement.expectation_met =
                is_found && !exploration.notes.contains(&Note::EndedEarly);
        }
        Self { exploration: Some(Box::new(exploration)), ..self }
    }

    /// For a baseline that did not pass.
    pub(crate) fn unexplored(self) -> Self {
        let nothing = Exploration {
            coverage: Coverage::default(),
            grid: Grid::default(),
            cells: Vec::new(),
            failures: Vec::new(),
            known: Vec::new(),
            notes: vec![Note::NeverStarted],
            wanted: None,
        };
        self.explored(nothing, &[])
    }
}
