//! `chaos-test run`: runs scenario files and folders.

mod folder;
mod live;
mod results;
mod test;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use live::Live;
pub(super) use test::status_of;
use test::{Done, Task, Test};

use super::output::{Channel, write_file};
use super::status::Status;
use super::{progress, scenarios, signals};
use crate::report::html::Page;
use crate::report::{junit, printable};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required = true)]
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
}

pub(super) fn run(args: Args) -> Status {
    let interrupt = signals::watch();
    let started = Instant::now();
    let files = scenarios::load(&args.paths);
    let all_named = files.iter().all(|file| file.named);
    let tests: Vec<_> = files.into_iter().flat_map(|file| Test::all(file, &args)).collect();
    let channel = if args.json { Channel::Stderr } else { Channel::Stdout };
    let all = match tests.as_slice() {
        [test] if all_named => vec![run_alone(test, &args, channel)],
        tests => run_together(tests, &args, channel),
    };
    let mut status = all.iter().map(|done| done.outcome.status()).max().unwrap_or(Status::Met);
    let some = |wanted: fn(&Task) -> bool| tests.iter().any(|test| wanted(&test.task));
    if some(|task| matches!(task, Task::ForCargo(_))) && !some(|task| matches!(task, Task::Run(..)))
    {
        status = Status::Invalid.because("nothing ran: Rust workloads run under `cargo test`");
    }
    status = status.max(write_files(&all, started.elapsed(), &args));
    if interrupt.is_raised() { Status::Interrupted } else { status }
}

fn run_alone<'a>(test: &'a Test, args: &Args, channel: Channel) -> Done<'a> {
    let live = Live::start(channel);
    let done = test.run(args, Some(live.feed()));
    drop(live);
    done.print_in_full(channel);
    if args.json {
        done.print_json();
    }
    done
}

/// Rows come as the tests end. The results, and the problems at the end, are in the files' order.
fn run_together<'a>(tests: &'a [Test], args: &Args, channel: Channel) -> Vec<Done<'a>> {
    let started = Instant::now();
    let bar = progress::bar(tests.len() as u64);
    let next = AtomicUsize::new(0);
    let mut all = Vec::new();
    std::thread::scope(|scope| {
        let (sender, finished) = mpsc::channel();
        for _ in 0..tests.len().min(args.jobs.into()) {
            let (sender, next, bar) = (sender.clone(), &next, &bar);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for (index, test) in indices.map_while(|index| Some((index, tests.get(index)?))) {
                    bar.set_message(printable(&test.name));
                    _ = sender.send((index, test.run(args, None)));
                }
            });
        }
        drop(sender);
        for (index, done) in finished {
            bar.suspend(|| {
                done.print_row(channel);
                if args.json {
                    done.print_json();
                }
            });
            bar.inc(1);
            all.push((index, done));
        }
    });
    bar.finish_and_clear();
    all.sort_by_key(|(index, _)| *index);
    let all: Vec<_> = all.into_iter().map(|(_, done)| done).collect();
    all.iter().for_each(|done| done.print_problem(channel));
    results::print_totals(&all, started.elapsed(), channel);
    all
}

/// One that cannot be written does not cost the other.
fn write_files(all: &[Done<'_>], time: Duration, args: &Args) -> Status {
    let junit = args
        .junit
        .iter()
        .map(|path| write_file(path, junit::render(all.iter().map(Done::junit_case), time)?));
    let html = args.html.iter().map(|path| {
        let mut page = Page::default();
        all.iter().for_each(|done| done.add_to(&mut page));
        write_file(path, page.finish())
    });
    let failures = junit.chain(html).filter_map(Result::err);
    failures.map(|error| Status::Broken.because(error)).max().unwrap_or(Status::Met)
}
