//! A judged run, and every way of showing it. The findings come from `judge` already worded.

mod caveats;
pub(crate) mod events;
pub(crate) mod exploration;
pub(crate) mod html;
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;
mod message;
mod notes;
mod timeline;
pub(crate) mod wording;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use exploration::Exploration;

pub(crate) use crate::judge::printable;
use crate::judge::{ChainEnd, Judgement, judge};
use crate::log::{AttemptId, Log};
use crate::plan::{Call, Plan, Reason, Verdict};

/// Which run a report is about, and where to find out more.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    pub(crate) run_id: String,
    pub(crate) started_at: SystemTime,
    /// The test's or scenario's name.
    pub(crate) name: String,
    pub(crate) workload_name: String,
    /// `file:line`.
    pub(crate) location: Option<String>,
    /// A command that runs this test alone.
    pub(crate) rerun: Option<String>,
    /// Where the run's files were written, or why they were not.
    pub(crate) folder: Option<Result<PathBuf, String>>,
}

/// The verdict on a run, with its evidence.
///
/// It displays as the message that [`assert`](Self::assert) would panic with.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new().fault(Fault::http_error(503)).run(async |chaos: Chaos| {
///     reqwest::get(chaos.url()).await.map(drop) // Looks at no status, and never retries.
/// })?;
/// assert_eq!(report.verdict(), Verdict::Failed);
/// assert_eq!(report.reason(), Reason::RecoveryNotObserved);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a report fails no test by itself: call `assert()` on it"]
pub struct Report {
    pub(crate) heading: Heading,
    pub(crate) plan: Arc<Plan>,
    pub(crate) log: Arc<Log>,
    pub(crate) judgement: Judgement,
    findings: Vec<Finding>,
    /// What the timeline says of a chain, by its last attempt.
    handlings: HashMap<AttemptId, ChainEnd>,
    exploration: Option<Box<Exploration>>,
}

/// Something that is wrong with a run. Like problems share one finding.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let unused = Experiment::new().fault(Fault::http_reset()).run_blocking(|_| ())?;
/// let finding = &unused.findings()[0];
/// assert_eq!(finding.reason(), Reason::FaultNotTriggered);
/// assert_eq!(finding.to_string(), format!("{} [FAULT_NOT_TRIGGERED]", finding.message()));
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    pub(crate) help: Vec<String>,
    pub(crate) attempts: Vec<AttemptId>,
}

impl Finding {
    /// Its code.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// What was wrong, in one line. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.message, self.reason)
    }
}

impl Report {
    pub(crate) fn new(
        heading: Heading,
        plan: Arc<Plan>,
        log: Arc<Log>,
        baselines: &[Arc<Log>],
    ) -> Self {
        let judgement = judge(&plan, &log, baselines);
        Self::judged(heading, plan, log, judgement)
    }

    pub(crate) fn judged(
        heading: Heading,
        plan: Arc<Plan>,
        log: Arc<Log>,
        judgement: Judgement,
    ) -> Self {
        let (findings, handlings) =
            (Vec::new(), wording::handlings(&judgement, log.output(&plan).is_some()));
        let mut report =
            Self { heading, plan, log, judgement, findings, handlings, exploration: None };
        report.findings = wording::findings(&report);
        report
    }

    /// Panics with the failure message unless the expectation is met.
    #[track_caller]
    pub fn assert(&self) {
        assert!(self.expectation_met(), "\n{self}\n");
    }

    /// Whether the test passes. A negative control passes with the verdict [`Verdict::Failed`].
    pub fn expectation_met(&self) -> bool {
        self.judgement.expectation_met
    }

    /// How the run ended.
    pub fn verdict(&self) -> Verdict {
        self.judgement.verdict
    }

    /// The first finding's code, or else how the run passed.
    pub fn reason(&self) -> Reason {
        self.judgement.reason
    }

    /// All that is wrong, gravest first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The calls that the workload made, in the order of their first attempts.
    pub fn calls(&self) -> Vec<Call> {
        self.log.calls(&self.plan, &self.judgement.pairing)
    }

    /// What was tried and found, if the experiment was to [`explore`](crate::Experiment::explore).
    ///
    /// The verdict and the calls are then those of the first failure, or else of the run with no
    /// fault, and the findings are those of every failure.
    pub fn exploration(&self) -> Option<&Exploration> {
        self.exploration.as_deref()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self.exploration() {
            Some(found) => exploration::render(self, found),
            None => message::render(self),
        })
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
