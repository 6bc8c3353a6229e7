//! `chaos-test record`: one real run, written to a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::output::{note, say, warn};
use super::scenarios::{self, shown};
use super::signals;
use super::status::Status;
use crate::plan::label::counted;
use crate::plan::secs;
use crate::report::printable;
use crate::run::{Context, OutputCollector, Recorded, interrupt};
use crate::scenario::draft::Draft;
use crate::scenario::{self, Cell, Found};

/// A real model can take minutes over what a replay answers at once.
const USUAL_TIMEOUT: Duration = secs(600);

#[derive(clap::Args)]
#[command(override_usage = "chaos-test record [OPTIONS] -o <FILE> -- <COMMAND>...\n       \
                            chaos-test record [OPTIONS] -o <FILE> <SCENARIO>")]
pub(super) struct Args {
    /// A scenario, whose real dependencies and other hosts are recorded
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    scenario: Option<PathBuf>,
    /// The recording to write, or to replace
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// One more secret to keep out, or a path such as `/inbox/*`; repeats
    #[arg(long, value_name = "TEXT")]
    redact: Vec<String>,
    /// A PEM file of more certificates to trust for the command's hosts
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// How long the run may take [default: 10m, or a scenario's longer one]
    #[arg(long, value_name = "DURATION", value_parser = super::explore::budget)]
    timeout: Option<Duration>,
    /// The program to record and its arguments. Every host that it calls is recorded
    #[arg(last = true)]
    command: Vec<String>,
}

pub(super) fn run(args: Args) -> Status {
    signals::watch();
    let status = args.record().unwrap_or_else(|(status, problem)| status.because(problem));
    if interrupt::is_raised() { Status::Interrupted } else { status }
}

impl Args {
    fn cell(&self) -> Result<Cell, scenario::Invalid> {
        match &self.scenario {
            Some(path) => scenario::load_to_record(path),
            None => {
                Draft { command: self.command.clone(), ..Draft::default() }.read(Path::new("."))
            }
        }
    }

    fn record(&self) -> Result<Status, (Status, String)> {
        let cell = self.cell().map_err(|invalid| (Status::Invalid, invalid.to_string()))?;
        scenarios::warn_about([&cell]);
        let found = Found { name: cell.name().to_owned(), path: cell.path().to_owned() };
        let workload = scenarios::command_of(&cell, &found).map_err(|problem| {
            (Status::Invalid, format!("{problem}, and with CHAOS_TEST_RECORD=1"))
        })?;
        let context = Context { name: cell.name().to_owned(), ..Default::default() };
        let timeout = self.timeout.unwrap_or(cell.timeout().max(USUAL_TIMEOUT));
        let experiment = cell.experiment().context(context).timeout(timeout).redact(&self.redact);
        let Recorded { report, traffic } = experiment
            .record(
                &workload,
                &self.output,
                self.ca_file.clone(),
                Arc::new(OutputCollector::default()),
            )
            .map_err(|error| (Status::of_error(&error), printable(&error.to_string())))?;
        let traffic = match traffic {
            Ok(traffic) => traffic,
            Err(problem) => {
                if !report.expectation_met() {
                    say(format_args!("\n{report}\n"));
                }
                let is_broken = report.reason().is_setup_failure();
                let status = if is_broken { Status::Broken } else { Status::Unmet };
                return Err((status, format!("nothing was recorded, since {problem}")));
            }
        };
        say(format_args!("\nwrote {}", shown(&self.output)));
        for (name, count) in traffic.counts() {
            let name = if name.is_empty() { "the dependency".to_owned() } else { printable(&name) };
            say(format_args!("  {name}: {}", counted(count, "call", "calls")));
        }
        traffic.warnings.iter().for_each(|warning| warn(&printable(warning)));
        note(
            "known credentials were taken out, but prompts and replies are in it; read it before you commit it",
        );
        Ok(Status::Met)
    }
}
