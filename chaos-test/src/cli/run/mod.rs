//! `chaos-test run`: runs scenario files and folders.

mod event_file;
mod folder;
mod live_view;
mod results;
mod test;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Instant;

use live_view::LiveView;
use test::{CellTest, Task, TestOutcome, TestRun};

use super::files::write_file;
use super::no_file::{self, Subject};
use super::output::Channel;
use super::overwrite::Inputs;
use super::scenarios::LoadedFile;
use super::status::Status;
use super::{faults, progress, scenarios, signals};
use crate::report::{junit, printable};
use crate::run::interrupt;
use crate::scenario::draft::Draft;
use crate::search::parallel;

#[derive(clap::Args)]
#[command(override_usage = "chaos-test run [OPTIONS] <PATHS>...\n       \
                            chaos-test run [OPTIONS] -- <COMMAND>...")]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required_unless_present = "command")]
    paths: Vec<PathBuf>,
    /// Where each run gets its folder
    #[arg(long, value_name = "DIR", default_value = ".chaos-test/runs")]
    output_dir: PathBuf,
    /// How many scenarios run at once
    #[arg(long, short, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Override each scenario's seed
    #[arg(long)]
    seed: Option<u64>,
    /// Log what would be injected, and inject nothing
    #[arg(long)]
    dry_run: bool,
    /// Run the scenarios that have an `ignore` key too
    #[arg(long)]
    include_ignored: bool,
    /// Print one line of JSON for each scenario; all else goes to stderr
    #[arg(long)]
    json: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Give the command's first request this fault; `chaos-test faults` lists them
    #[arg(long, value_name = "TYPE", value_parser = faults::known, help_heading = no_file::HEADING)]
    fault: Option<String>,
    #[command(flatten)]
    no_file: no_file::Flags,
}

impl Args {
    /// Prints why, if nothing may run.
    fn load(&self) -> Result<Vec<LoadedFile>, Status> {
        let subject = self.no_file.subject(&self.paths, self.fault.as_deref());
        let files = match subject.map_err(|problem| Status::Invalid.because(problem))? {
            Subject::Files(paths) => scenarios::load(&paths),
            Subject::Command(draft) => {
                let draft = Draft { seed: self.seed, dry_run: self.dry_run, ..*draft };
                vec![no_file::load(&draft, &self.output_dir)]
            }
        };
        let mut inputs = Inputs::default();
        for file in &files {
            inputs.add(&file.found.path);
            file.cells.iter().flatten().for_each(|cell| inputs.add_cell(cell));
        }
        let outputs = [
            ("--output-dir", Some(&self.output_dir)),
            ("--junit", self.junit.as_ref()),
            ("--html", self.html.as_ref()),
        ];
        let cells = files.iter().flat_map(|file| file.cells.iter().flatten());
        self.no_file.check_outputs_and_save(&inputs, &outputs, cells)?;
        Ok(files)
    }
}

pub(super) fn run(args: Args) -> Status {
    signals::watch();
    let started = Instant::now();
    let files = match args.load() {
        Ok(files) => files,
        Err(status) => return status,
    };
    let all_named = files.iter().all(|file| file.is_named);
    let tests: Vec<_> = files.into_iter().flat_map(|file| CellTest::all(file, &args)).collect();
    let channel = if args.json { Channel::Stderr } else { Channel::Stdout };
    let all = match tests.as_slice() {
        [test] if all_named => vec![run_alone(test, &args, channel)],
        tests => run_together(tests, &args, channel),
    };
    let mut status = all.iter().map(|run| run.outcome.status()).max().unwrap_or(Status::Met);
    let any_ran = tests.iter().any(|test| matches!(test.task, Task::Run(..)));
    if !any_ran && tests.iter().any(|test| matches!(test.task, Task::ForCargo(_))) {
        status = Status::Invalid.because("nothing ran: Rust workloads run under `cargo test`");
    }
    if let Some(path) = &args.junit {
        let xml = junit::render(all.iter().map(TestRun::junit_case), started.elapsed());
        let written = xml.map(|xml| write_file(path, xml));
        status = status.max(written.unwrap_or_else(|error| Status::Broken.because(error)));
    }
    if let Some(path) = &args.html {
        status = status.max(write_file(path, results::page(&all)));
    }
    if interrupt::is_raised() { Status::Interrupted } else { status }
}

fn run_alone<'a>(test: &'a CellTest, args: &Args, channel: Channel) -> TestRun<'a> {
    let run = LiveView::during(channel, |view| test.run(args, Some(view)));
    run.print_in_full(channel);
    if let (Task::Run(cell, _), TestOutcome::Judged(judged)) = (&test.task, &run.outcome)
        && cell.is_a_draft()
        && judged.saw_no_call
    {
        args.no_file.explain_no_calls();
    }
    if args.json {
        run.print_json();
    }
    run
}

/// Rows come as the tests end. The results, and the problems at the end, are in the files' order.
fn run_together<'a>(tests: &'a [CellTest], args: &Args, channel: Channel) -> Vec<TestRun<'a>> {
    let started = Instant::now();
    let bar = progress::bar(tests.len() as u64);
    let mut all = BTreeMap::new();
    std::thread::scope(|scope| {
        let ((sender, finished), bar) = (mpsc::channel(), &bar);
        // This thread only prints, so that a slow reader holds up no test.
        let run_one = move |index: usize| {
            bar.set_message(printable(&tests[index].name));
            sender.send((index, tests[index].run(args, None)))
        };
        scope.spawn(|| parallel::for_each_index(tests.len(), args.jobs.into(), run_one));
        for (index, run) in finished {
            progress::suspend(|| {
                run.print_row(channel);
                if args.json {
                    run.print_json();
                }
            });
            bar.inc(1);
            all.insert(index, run);
        }
    });
    bar.finish_and_clear();
    let all: Vec<_> = all.into_values().collect();
    for run in &all {
        run.print_problem(channel);
    }
    results::print_totals(&all, started.elapsed(), channel);
    all
}
