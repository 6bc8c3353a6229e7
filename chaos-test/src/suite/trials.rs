//! Hands the tests to libtest-mimic.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use libtest_mimic::{Failed, FormatSetting, Trial};

use super::catalogue::{self, Test};
use super::child::{Finished, Launch};
use super::flags::Flags;
use crate::plan::secs;
use crate::scenario::{Cell, Invalid};

/// Stands in for each test that the filters leave out, so that libtest-mimic counts it.
const FILTERED_OUT: &str = "\0";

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
    let (successes, printed) = mpsc::channel();
    let trials = tests.into_iter().map(|test| match flags.selects(&test.name) {
        true => trial(test, folder, flags, successes.clone()),
        false => Trial::test(FILTERED_OUT, || Ok(())),
    });
    let mut arguments = flags.mimic.clone();
    arguments.skip.push(FILTERED_OUT.to_owned());
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    for output in printed.try_iter() {
        let _ = writeln!(std::io::stdout(), "{output}");
    }
    Ok(conclusion.exit_code())
}

fn trial(test: Test, folder: &Path, flags: &Flags, successes: mpsc::Sender<String>) -> Trial {
    let cell = match test.case {
        Ok(case) => case.cell,
        Err(invalid) => return Trial::test(test.name, move || Err(invalid.into())),
    };
    let (name, folder, patience) = (test.name.clone(), folder.to_owned(), patience(&cell));
    let is_json = flags.mimic.format == Some(FormatSetting::Json);
    let (capture, show_output) =
        (is_json || !flags.mimic.nocapture, flags.mimic.show_output && !is_json);
    let run = move || {
        let Finished { result, output } =
            Launch { folder: &folder, test: &name, capture, patience }.run();
        match result {
            Err(message) if output.is_empty() => Err(Failed::from(message)),
            Err(message) => Err(format!("{}\n\n{}", output.trim_end(), message).into()),
            Ok(()) if show_output && !output.is_empty() => {
                let _ = successes.send(format!("---- {name} stdout ----\n{output}"));
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    };
    Trial::test(test.name, run).with_ignored_flag(cell.ignore().is_some())
}

/// Far beyond the deadline that the child keeps itself. A search has no such bound, and neither
/// has a managed dependency, which may wait its turn for a port.
fn patience(cell: &Cell) -> Option<Duration> {
    const RUNS_WITH_BASELINES: u32 = 3;
    let bounded = cell.exploration().is_none() && !cell.starts_a_dependency();
    bounded.then(|| cell.timeout() * RUNS_WITH_BASELINES + secs(60))
}
