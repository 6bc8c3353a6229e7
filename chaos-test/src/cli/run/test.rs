//! One cell of a scenario file, and what came of running it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Args;
use super::folder::RunFolder;
use super::live::Feed;
use crate::Experiment;
use crate::cli::explore::explore_into;
use crate::cli::scenarios::{self, Loaded};
use crate::cli::status::Status;
use crate::plan::{Error, Reason};
use crate::report::json::ReportFile;
use crate::run::artifacts::report_file;
use crate::run::{Workload, interrupt};
use crate::scenario::Cell;

pub(super) struct Test {
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) task: Task,
}

pub(super) enum Task {
    Run(Box<Cell>, Workload),
    /// It has a Rust workload and lies in a folder. The text says what runs it.
    ForCargo(String),
    Ignore(String),
    Refuse(String),
}

pub(super) struct Done<'a> {
    pub(super) test: &'a Test,
    pub(super) time: Duration,
    pub(super) outcome: Outcome,
}

pub(super) enum Outcome {
    Judged(Box<Judged>),
    Skipped(String),
    /// There is no verdict.
    Error(Status, String),
}

pub(super) struct Judged {
    pub(super) file: ReportFile,
    /// The failure message, or the like for a pass.
    pub(super) message: String,
    pub(super) folder: PathBuf,
    /// Why the folder is incomplete.
    pub(super) write_failure: Option<String>,
}

impl Test {
    pub(super) fn all(Loaded { found, cells, named }: Loaded, args: &Args) -> Vec<Self> {
        let test = |name, task| Self { name, file: found.path.clone(), task };
        let of_cell = |cell: Cell| {
            let name = cell.test_name(&found.name);
            let task = match (cell.ignore(), scenarios::command_of(&cell, &found)) {
                (Some(reason), _) if !args.include_ignored => Task::Ignore(reason.to_owned()),
                (_, Ok(workload)) => Task::Run(Box::new(cell), workload),
                (_, Err(advice)) if !named && scenarios::is_for_cargo(&cell) => {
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

    pub(super) fn run(&self, args: &Args, feed: Option<Feed>) -> Done<'_> {
        let started = Instant::now();
        let outcome =
            match &self.task {
                Task::Ignore(why) | Task::ForCargo(why) => Outcome::Skipped(why.clone()),
                Task::Refuse(problem) => Outcome::Error(Status::Invalid, problem.clone()),
                Task::Run(..) if interrupt::is_raised() => {
                    Outcome::Error(Status::Interrupted, "interrupted before it started".to_owned())
                }
                Task::Run(cell, workload) => judge(cell, workload, args, feed).unwrap_or_else(
                    |error| match Status::of_error(&error) {
                        Status::Invalid => {
                            Outcome::Error(Status::Invalid, cell.invalid(&error).to_string())
                        }
                        status => Outcome::Error(status, error.to_string()),
                    },
                ),
            };
        Done { test: self, time: started.elapsed(), outcome }
    }
}

fn judge(
    cell: &Cell,
    workload: &Workload,
    args: &Args,
    feed: Option<Feed>,
) -> Result<Outcome, Error> {
    let (mut experiment, mut context) = (cell.experiment(), scenarios::context(cell));
    if let Some(seed) = args.seed {
        experiment = experiment.override_seed(seed);
        context.rerun = context.rerun.map(|command| format!("{command} --seed {seed}"));
    }
    if args.dry_run {
        experiment = experiment.dry_run(true);
        context.rerun = context.rerun.map(|command| command + " --dry-run");
    }
    if cell.ignore().is_some() {
        context.rerun = context.rerun.map(|command| command + " --include-ignored");
    }
    let experiment = experiment.context(context);
    let judged = match cell.exploration() {
        Some(_) => explore(experiment, cell, workload, args)?,
        None => run_once(experiment, cell, workload, args, feed)?,
    };
    Ok(Outcome::Judged(Box::new(judged)))
}

fn run_once(
    experiment: Experiment,
    cell: &Cell,
    workload: &Workload,
    args: &Args,
    feed: Option<Feed>,
) -> Result<Judged, Error> {
    let setup = experiment.into_setup()?;
    let heading = setup.heading(workload);
    let path = args.output_dir.join(&heading.run_id);
    let folder = Arc::new(RunFolder::create(path.clone(), cell.source(), feed)?);
    let ran = setup.run_watched(workload, heading, folder.clone());
    // A plan that is refused leaves no run behind.
    let mut report = ran.inspect_err(|_| _ = std::fs::remove_dir_all(&path))?;
    let (file, write_failure) = folder.finish(&mut report);
    Ok(Judged { file, message: report.to_string(), folder: path, write_failure })
}

fn explore(
    experiment: Experiment,
    cell: &Cell,
    workload: &Workload,
    args: &Args,
) -> Result<Judged, Error> {
    let report = explore_into(experiment, cell, workload, &args.output_dir, &|_, _, _| {})?;
    let folder = args.output_dir.join(&report.heading.run_id);
    let file = report_file(&report, |name| folder.join(name).is_file());
    let failure = report.heading.folder.clone().and_then(Result::err);
    let write_failure = failure.map(|cause| format!("cannot write {cause}"));
    Ok(Judged { file, message: report.to_string(), folder, write_failure })
}

pub(in crate::cli) fn status_of(report: &ReportFile) -> Status {
    match report.reason_code {
        Reason::Interrupted => Status::Interrupted,
        _ if report.expectation_met => Status::Met,
        reason if reason.is_setup_failure() => Status::Broken,
        _ => Status::Unmet,
    }
}

impl Outcome {
    pub(super) fn status(&self) -> Status {
        match self {
            Self::Skipped(_) => Status::Met,
            Self::Error(status, _) => *status,
            Self::Judged(judged) => {
                let saving =
                    if judged.write_failure.is_some() { Status::Broken } else { Status::Met };
                status_of(&judged.file).max(saving)
            }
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
