//! Tries every fault at every call, and hands back the smallest plans that break the workload.

mod baseline;
mod catalogue;
mod conclude;
mod plans;
mod replay;
mod shrink;
mod step;
mod sweep;
mod tally;
mod trial;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use catalogue::{Entry, catalogue};
use sweep::Sweep;
use tally::Tally;
use trial::Halt;

use crate::log::Log;
use crate::plan::error::require;
use crate::plan::{Error, Explore, Target};
use crate::report::exploration::PAGE_FILE;
use crate::report::exploration::paste::ScenarioWriter;
use crate::report::exploration::rows::Coverage;
use crate::report::html::Page;
use crate::report::json::Artifacts;
use crate::report::{Report, printable};
use crate::run::{Setup, Workload};

const FAILURES_FOLDER: &str = "failures";

/// A validated exploration, ready to run.
pub(crate) struct Search {
    pub(crate) setup: Setup,
    pub(crate) explore: Explore,
    /// Limits the calls.
    pub(crate) target: Target,
    /// Every run would reach one and the same service.
    pub(crate) shares_an_upstream: bool,
    /// Set if the experiment came from a scenario.
    pub(crate) writer: Option<Box<ScenarioWriter>>,
}

/// Told after each run how many are done, how many are known to be due, and how many have failed.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, u64, u64) + Sync);

struct Explorer<'a> {
    search: &'a Search,
    workload: &'a Workload,
    catalogue: Vec<Entry>,
    baselines: Vec<Arc<Log>>,
}

impl Search {
    /// Writes no file.
    pub(crate) fn run(&self, workload: &Workload, progress: Progress<'_>) -> Result<Report, Error> {
        self.setup.validate_workload(workload)?;
        self.setup.require_repeatable("exploration")?;
        let catalogue = catalogue(&self.explore, &self.setup.plan);
        let mut explorer = Explorer { search: self, workload, catalogue, baselines: Vec::new() };
        let baseline = match explorer.take_baselines() {
            Ok(baseline) => baseline,
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Run(trial)) => return Ok(explorer.report(&trial).unexplored()),
        };
        let singles = explorer.steps(&baseline.log);
        require(!singles.is_empty(), "faults", "none of them can act on any call that is made")?;
        let coverage = Coverage {
            depth: self.explore.depth,
            shard: self.explore.shard.map(|shard| (shard.index, shard.count)),
            ..Coverage::default()
        };
        let mut tally = Tally::new(coverage, singles.len(), self.setup.plan.expect.checks.len());
        let steps: Vec<_> = singles.iter().map(|(_, step)| step.clone()).collect();
        let halt = Sweep::new(&explorer, &steps, &mut tally, progress)
            .run()
            .and_then(|()| explorer.recheck_baseline())
            .err();
        explorer.conclude(&baseline, &singles, tally, halt)
    }

    fn jobs(&self) -> u64 {
        if self.shares_an_upstream { 1 } else { self.explore.jobs }
    }

    /// A test that passes shows no output, so one that left plans out says so past the capture.
    pub(crate) fn announce(&self, report: &Report) {
        let Some(found) = report.exploration().filter(|_| report.expectation_met()) else { return };
        let line = format!("{}: {}", printable(&self.setup.context.name), found.coverage.summary());
        if found.left_out() > 0 {
            _ = writeln!(io::stderr(), "note: {line}");
        } else {
            eprintln!("{line}");
        }
    }

    /// Adds the page and each failure's scenario to the report's folder, if it has one.
    pub(crate) fn save(&self, report: &mut Report) {
        if let Some(Ok(folder)) = &report.heading.folder
            && let Err(cause) = self.write(report, folder)
        {
            report.heading.folder = Some(Err(format!("{}: {cause}", folder.display())));
        }
    }

    fn write(&self, report: &Report, folder: &Path) -> io::Result<()> {
        let mut page = Page::default();
        page.run(&report.to_file(Artifacts::default()));
        fs::write(folder.join(PAGE_FILE), page.finish())?;
        let failures = folder.join(FAILURES_FOLDER);
        // Under `cargo test` the folder is the same each time, and mended failures must not linger.
        if failures.is_dir() {
            fs::remove_dir_all(&failures)?;
        }
        for failure in report.exploration().iter().flat_map(|found| found.failures()) {
            let Some((write, path)) = self.writer.as_ref().zip(failure.scenario.as_ref()) else {
                continue;
            };
            fs::create_dir_all(&failures)?;
            fs::write(
                folder.join(path),
                write(&failure.rules, &failure.expect, self.setup.plan.seed, &failures),
            )?;
        }
        Ok(())
    }
}
