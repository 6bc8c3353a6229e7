//! Hands the tests to libtest-mimic.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use libtest_mimic::{Failed, FormatSetting, Trial};

use super::catalogue::{self, SuiteTest};
use super::child;
use super::flags::Flags;
use crate::plan::secs;
use crate::scenario::{self, Cell, Invalid};

/// Stands in for each test that the filters leave out, so that libtest-mimic counts it.
const FILTERED_OUT: &str = "\0";

/// What a test that passed has to show, once all have run.
enum PassNote {
    Output(String),
    Caveat(String),
}

pub(super) fn run(folder: &Path, flags: &Flags) -> Result<ExitCode, Invalid> {
    let tests = match flags.exact_names() {
        None => catalogue::all(folder)?,
        Some(names) => {
            let names = std::collections::BTreeSet::from_iter(names);
            let found =
                names.into_iter().filter_map(|name| catalogue::named(folder, name).transpose());
            found.collect::<Result<_, _>>()?
        }
    };
    if !flags.mimic.list {
        warn(&tests, folder, flags);
    }
    let (sender, notes) = mpsc::channel();
    let trials = tests.into_iter().map(|test| match flags.selects(&test.name) {
        true => trial(test, folder, flags, sender.clone()),
        false => Trial::test(FILTERED_OUT, || Ok(())),
    });
    let mut arguments = flags.mimic.clone();
    arguments.skip.push(FILTERED_OUT.to_owned());
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    for note in notes.try_iter() {
        let _ = match note {
            PassNote::Output(text) => writeln!(std::io::stdout(), "{text}"),
            PassNote::Caveat(text) => writeln!(std::io::stderr(), "{text}"),
        };
    }
    Ok(conclusion.exit_code())
}

fn warn(tests: &[SuiteTest], folder: &Path, flags: &Flags) {
    let selected = tests.iter().filter(|test| flags.selects(&test.name));
    let mut warnings = scenario::warnings(selected.flat_map(|test| &test.cell));
    if flags.exact_names().is_none() {
        warnings.extend(scenario::passed_over(folder));
    }
    for warning in warnings {
        _ = writeln!(std::io::stderr(), "{warning}");
    }
}

fn trial(test: SuiteTest, folder: &Path, flags: &Flags, notes: mpsc::Sender<PassNote>) -> Trial {
    let cell = match test.cell {
        Ok(cell) => cell,
        Err(invalid) => return Trial::test(test.name, move || Err(invalid.into())),
    };
    let (name, folder, time_limit) = (test.name.clone(), folder.to_owned(), time_limit(&cell));
    let is_json = flags.mimic.format == Some(FormatSetting::Json);
    let (capture, show_output) =
        (is_json || !flags.mimic.nocapture, flags.mimic.show_output && !is_json);
    let run = move || {
        let (result, output) =
            child::run(&folder, &name, capture, time_limit).map_err(|cause| {
                format!("error: cannot run the test in a process of its own: {cause}")
            })?;
        let note = match result {
            Err(message) if output.is_empty() => return Err(Failed::from(message)),
            Err(message) => return Err(format!("{}\n\n{message}", output.trim_end()).into()),
            Ok(_) if show_output && !output.is_empty() => {
                PassNote::Output(format!("---- {name} stdout ----\n{output}"))
            }
            // The child has printed it too, but into the capture.
            Ok(Some(caveat)) if capture => PassNote::Caveat(caveat),
            Ok(_) => return Ok(()),
        };
        _ = notes.send(note);
        Ok(())
    };
    Trial::test(test.name, run).with_ignored_flag(cell.ignore().is_some())
}

/// When to kill a child: far beyond the deadline that it keeps itself. An exploration has no such
/// bound, and neither has a server that it starts, which may wait its turn for a port.
fn time_limit(cell: &Cell) -> Option<Duration> {
    /// One to record, three with no fault to learn what varies, and two with the faults.
    const MOST_RUNS: u32 = 6;
    let bounded = cell.exploration().is_none() && !cell.starts_a_server();
    bounded.then(|| cell.timeout() * MOST_RUNS + secs(60))
}
