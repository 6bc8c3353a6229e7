//! One cell of a scenario file, as a test: what to do with it, and the result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::Args;
use super::folder::RunFolder;
use super::live_view::LiveView;
use crate::cli::explore::explore_into;
use crate::cli::judged::JudgedRun;
use crate::cli::scenarios::{self, LoadedFile};
use crate::cli::status::Status;
use crate::plan::Error;
use crate::run::{Workload, interrupt};
use crate::scenario::Cell;

pub(super) struct CellTest {
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) task: Task,
}

pub(super) enum Task {
    Run(Box<Cell>, Workload),
    /// A Rust workload that was found in a folder, with the command that does run it.
    ForCargo(String),
    Ignore(String),
    Refuse(String),
}

pub(super) struct TestRun<'a> {
    pub(super) test: &'a CellTest,
    pub(super) time: Duration,
    pub(super) outcome: TestOutcome,
}

pub(super) enum TestOutcome {
    Judged(Box<JudgedRun>),
    Skipped(String),
    /// There is no verdict.
    Error(Status, String),
}

impl CellTest {
    pub(super) fn all(LoadedFile { found, cells, is_named }: LoadedFile, args: &Args) -> Vec<Self> {
        let test = |name, task| Self { name, file: found.path.clone(), task };
        let of_cell = |cell: Cell| {
            let name = cell.test_name(&found.name);
            let task = match (cell.ignore(), scenarios::command_of(&cell, &found)) {
                (Some(reason), _) if !args.include_ignored => Task::Ignore(reason.to_owned()),
                (_, Ok(workload)) => Task::Run(Box::new(cell), workload),
                (_, Err(advice)) if !is_named && scenarios::is_for_cargo(&cell) => {
                    Task::ForCargo(advice)
                }
                (_, Err(problem)) => Task::Refuse(problem),
            };
            test(name, task)
        };
        match cells {
            Ok(cells) => cells.into_iter().map(of_cell).collect(),
            Err(invalid) => vec![test(found.name.clone(), Task::Refuse(invalid))],
        }
    }

    pub(super) fn run(&self, args: &Args, view: Option<LiveView>) -> TestRun<'_> {
        let started = Instant::now();
        let outcome = match &self.task {
            Task::Ignore(why) | Task::ForCargo(why) => TestOutcome::Skipped(why.clone()),
            Task::Refuse(problem) => TestOutcome::Error(Status::Invalid, problem.clone()),
            Task::Run(..) if interrupt::is_raised() => {
                TestOutcome::Error(Status::Interrupted, "interrupted before it started".to_owned())
            }
            Task::Run(cell, workload) => match run_cell(cell, workload, args, view) {
                Ok(judged) => TestOutcome::Judged(Box::new(judged)),
                Err(error) => {
                    let (status, problem) = Status::of_error_in(cell, &error);
                    TestOutcome::Error(status, problem)
                }
            },
        };
        TestRun { test: self, time: started.elapsed(), outcome }
    }
}

fn run_cell(
    cell: &Cell,
    workload: &Workload,
    args: &Args,
    view: Option<LiveView>,
) -> Result<JudgedRun, Error> {
    let seed = args.seed.map(|seed| format!(" --seed {seed}")).unwrap_or_default();
    let dry_run = if args.dry_run { " --dry-run" } else { "" };
    let ignored = if cell.ignore().is_some() { " --include-ignored" } else { "" };
    let flags = seed + dry_run + ignored + &args.no_file.rerun_flags();
    let mut experiment =
        args.no_file.applied_to(scenarios::experiment(cell, args.seed, "run", &flags));
    if args.dry_run {
        experiment = experiment.dry_run(true);
    }
    if cell.exploration().is_some() {
        return explore_into(
            experiment,
            cell,
            workload,
            &args.output_dir,
            false,
            ProgressBar::hidden(),
        );
    }
    let setup = experiment.into_setup()?;
    let heading = setup.heading(workload);
    let path = args.output_dir.join(&heading.run_id);
    let folder = Arc::new(RunFolder::create(path.clone(), cell.source(), view)?);
    let _ticker = folder.keep_current();
    let ran = setup.run_watched(workload, heading, folder.clone());
    if ran.is_err() {
        // A plan that is refused leaves no run behind.
        _ = std::fs::remove_dir_all(&path);
    }
    Ok(folder.finish(ran?))
}

impl TestOutcome {
    pub(super) fn status(&self) -> Status {
        match self {
            Self::Skipped(_) => Status::Met,
            Self::Error(status, _) => *status,
            Self::Judged(judged) => judged.status(),
        }
    }

    /// One word for `--json` and the summary.
    pub(super) fn word(&self) -> &'static str {
        match self.status() {
            _ if matches!(self, Self::Skipped(_)) => "skipped",
            Status::Met => "ok",
            Status::Unmet => "failed",
            Status::Invalid => "invalid",
            Status::Broken => "error",
            Status::Interrupted => "interrupted",
        }
    }
}
