//! `chaos-test explore`: tries every fault at every call of a scenario's workload.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::ProgressBar;

use super::files::{cannot_write, write_file};
use super::heartbeat::Heartbeat;
use super::judged::JudgedRun;
use super::no_file::{self, Subject};
use super::output::{complain, note, say, warn};
use super::overwrite::Inputs;
use super::status::Status;
use super::{progress, scenarios, signals};
use crate::Experiment;
use crate::plan::{Choice, Error, Explore, FaultSet, LONGEST_DURATION, Reason, Shard, Target};
use crate::report::html::Page;
use crate::run::artifacts::{Logs, report_file};
use crate::run::{Workload, interrupt};
use crate::scenario::draft::Draft;
use crate::scenario::{Cell, duration};
use crate::search::{Search, no_calls};

#[derive(clap::Args)]
#[command(override_usage = "chaos-test explore [OPTIONS] <FILE>\n       \
                            chaos-test explore [OPTIONS] -- <COMMAND>...")]
pub(super) struct Args {
    /// A scenario file with no `fault`
    #[arg(required_unless_present = "command")]
    file: Option<PathBuf>,
    /// Which faults and checks; thorough with no file [default: the file's, or standard]
    #[arg(long, value_parser = fault_set())]
    set: Option<FaultSet>,
    /// How many faults one run may hold [default: the file's, or 1]
    #[arg(long, value_name = "1|2", value_parser = clap::value_parser!(u64).range(1..=2))]
    depth: Option<u64>,
    /// With more plans than this, run a seeded sample [default: the file's, or 500]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_runs: Option<u64>,
    /// Start no plan after this much real time, such as 90s or 10m [default: the file's, or no limit]
    #[arg(long, value_name = "TIME", value_parser = budget)]
    budget: Option<Duration>,
    /// Take one part of the runs, such as 2/8
    #[arg(long, value_name = "PART/PARTS", value_parser = shard)]
    shard: Option<Shard>,
    /// How many runs go at once; for a workload whose runs share nothing [default: the file's, or 1]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=256))]
    jobs: Option<u64>,
    /// Override the scenario's seed
    #[arg(long)]
    seed: Option<u64>,
    /// Where the exploration gets its folder
    #[arg(long, value_name = "DIR", default_value = ".chaos-test/runs")]
    output_dir: PathBuf,
    /// Write the grid and the failures as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Keep each cell's requests and replies in the folder; they may hold secrets
    #[arg(long)]
    save_bodies: bool,
    #[command(flatten)]
    no_file: no_file::Flags,
}

fn fault_set() -> impl TypedValueParser<Value = FaultSet> {
    let named = |name| FaultSet::ALL.into_iter().find(|set| set.name() == name);
    PossibleValuesParser::new(FaultSet::NAMES).map(move |name| named(name).expect("it is listed"))
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = |(index, count): (&str, &str)| index.parse().ok().zip(count.parse().ok());
    match text.split_once('/').and_then(numbers) {
        Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write a part and the number of parts, such as 2/8; parts count from 1"),
    }
}

pub(super) fn budget(text: &str) -> Result<Duration, &'static str> {
    let time = duration::parse(text).filter(|time| !time.is_zero() && *time <= LONGEST_DURATION);
    time.ok_or("write a time above 0s and of at most 365 days, such as 90s or 10m")
}

pub(super) fn run(args: Args) -> Status {
    let cells = match args.cells() {
        Ok(cells) => cells,
        Err(status) => return status,
    };
    if args.save_bodies {
        warn("--save-bodies writes requests and replies to disk, and they may hold secrets");
    }
    if args.jobs.is_none() && cells.iter().any(|(cell, _)| cell.is_a_draft()) {
        note("the runs go one at a time; if they share no file or port, add --jobs 4");
    }
    signals::watch();
    let (mut page, mut status) = (Page::default(), Status::Met);
    for (cell, workload) in cells.iter().take_while(|_| !interrupt::is_raised()) {
        status = status.max(match args.explore(cell, workload) {
            Ok(judged) => {
                page.run(&judged.file);
                say(&judged.message);
                if let Some(failure) = &judged.write_failure {
                    complain(failure);
                }
                if cell.is_a_draft() {
                    args.advise_on(&judged);
                }
                judged.status()
            }
            Err(error)
                if cell.is_a_draft() && error == no_calls(cell.plan(), &Target::default()) =>
            {
                page.not_run(cell.name(), &error.to_string());
                complain(
                    "with no fault the command makes no calls, so there is nothing to explore",
                );
                args.no_file.explain_no_calls();
                Status::Invalid
            }
            Err(error) => {
                page.not_run(&cell.test_name(cell.name()), &error.to_string());
                let (status, problem) = Status::of_error_in(cell, &error);
                status.because(problem)
            }
        });
    }
    if let Some(path) = &args.html {
        status = status.max(write_file(path, page.finish()));
    }
    if interrupt::is_raised() { Status::Interrupted } else { status }
}

impl Args {
    /// Prints why, if nothing may run.
    fn cells(&self) -> Result<Vec<(Cell, Workload)>, Status> {
        let ready = self.load().map_err(|problem| Status::Invalid.because(problem))?;
        let cells = || ready.iter().map(|(cell, _)| cell);
        let mut inputs = Inputs::default();
        cells().for_each(|cell| inputs.add_cell(cell));
        let outputs = [("--output-dir", Some(&self.output_dir)), ("--html", self.html.as_ref())];
        self.no_file.check_outputs_and_save(&inputs, &outputs, cells())?;
        Ok(ready)
    }

    fn load(&self) -> Result<Vec<(Cell, Workload)>, String> {
        let files = match self.no_file.subject(self.file.as_slice(), None)? {
            Subject::Files(paths) => match paths.as_slice() {
                [folder] if folder.is_dir() => {
                    let folder = scenarios::shown(folder);
                    let advice = "name one file, or use `chaos-test run`";
                    return Err(format!("{folder} is a folder; {advice}"));
                }
                [_] => scenarios::load(&paths),
                _ => return Err("name one file, or use `chaos-test run`".to_owned()),
            },
            Subject::Command(draft) => {
                let explore = Some(self.applied_to(Explore::thorough()));
                let draft = Draft { explore, seed: self.seed, ..*draft };
                vec![no_file::load(&draft, &self.output_dir)]
            }
        };
        let mut ready = Vec::new();
        for file in files {
            for cell in file.cells? {
                let workload = scenarios::command_of(&cell, &file.found)?;
                ready.push((cell, workload));
            }
        }
        Ok(ready)
    }

    fn applied_to(&self, own: Explore) -> Explore {
        Explore {
            set: self.set.unwrap_or(own.set),
            depth: self.depth.unwrap_or(own.depth),
            max_runs: self.max_runs.unwrap_or(own.max_runs),
            jobs: self.jobs.unwrap_or(own.jobs),
            shard: self.shard,
            budget: self.budget.or(own.budget),
            ..own
        }
    }

    fn explore(&self, cell: &Cell, workload: &Workload) -> Result<JudgedRun, Error> {
        let own = cell.exploration().map_or_else(Explore::standard, |own| own.explore.clone());
        let explore = self.applied_to(own);
        let flags = self.flags() + &self.no_file.rerun_flags();
        let experiment = scenarios::experiment(cell, self.seed, "explore", &flags).explore(explore);
        let experiment = self.no_file.applied_to(experiment);
        explore_into(
            experiment,
            cell,
            workload,
            &self.output_dir,
            self.save_bodies,
            progress::bar(0),
        )
    }

    /// For a command that was given with no file.
    fn advise_on(&self, judged: &JudgedRun) {
        if judged.file.reason_code == Reason::BaselineFailed {
            note("`chaos-test run`, in place of `explore`, shows the command's own output");
        }
        if judged.saw_no_call {
            self.no_file.explain_no_calls();
        }
    }

    /// The flags that decide which plans are run.
    fn flags(&self) -> String {
        let shard = self.shard.map(|Shard { index, count }| format!(" --shard {index}/{count}"));
        let numbers = [("depth", self.depth), ("max-runs", self.max_runs), ("seed", self.seed)];
        let given = numbers.into_iter().filter_map(|(flag, n)| Some(format!(" --{flag} {}", n?)));
        let budget = self.budget.map(|time| format!(" --budget {}", duration::exact(time)));
        let set = self.set.map(|set| format!(" --set {}", set.name()));
        given.chain(set).chain(shard).chain(budget).collect()
    }
}

/// Explores, and leaves a folder below `output_dir`.
pub(super) fn explore_into(
    experiment: Experiment,
    cell: &Cell,
    workload: &Workload,
    output_dir: &Path,
    saves_bodies: bool,
    bar: ProgressBar,
) -> Result<JudgedRun, Error> {
    let search = Search { saves_bodies, ..experiment.saved_as(cell.clone()).into_search()? };
    // A folder that cannot be written is reported before the runs have taken their time.
    std::fs::create_dir_all(output_dir).map_err(|cause| cannot_write(output_dir, &cause))?;
    let heartbeat = Heartbeat::on_stderr(&search.setup.context.name);
    let mut report = search.run(workload, &|done, due, failed| {
        bar.set_length(due);
        bar.set_position(done);
        bar.set_message(format!("{failed} failed"));
        heartbeat.iter().for_each(|heartbeat| heartbeat.set(done, due, failed));
    })?;
    drop(heartbeat);
    let folder = output_dir.join(&report.heading.run_id);
    search.setup.context.save_in(&mut report, &Logs::new(), folder.clone());
    search.save(&mut report);
    let file = report_file(&report, |name| folder.join(name).is_file());
    let cause = report.heading.folder.clone().and_then(Result::err);
    let write_failure = cause.map(|cause| format!("cannot write {cause}"));
    Ok(JudgedRun::new(&report, file, folder, write_failure))
}
