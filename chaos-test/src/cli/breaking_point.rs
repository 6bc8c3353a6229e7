//! `chaos-test breaking-point`: the least value of one key at which a scenario fails.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::Serialize;

use super::output::{Channel, say_json};
use super::scenarios::{self, command_of, shown};
use super::signals;
use super::status::Status;
use crate::run::{Setup, Workload, interrupt};
use crate::scenario::{self, Found};
use crate::search::{BreakingPoint, bisect};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file
    file: PathBuf,
    /// The dotted key to vary, such as fault.burst_count
    #[arg(long, value_name = "KEY")]
    param: String,
    /// The values to search, both ends included: 1..20, or 100ms..5000ms for a duration
    #[arg(long, value_name = "LOW..HIGH", value_parser = SeverityRange::parse)]
    range: SeverityRange,
    /// Override the scenario's seed
    #[arg(long)]
    seed: Option<u64>,
}

#[derive(Clone)]
struct SeverityRange {
    values: RangeInclusive<u64>,
    /// Follows each value in the scenario.
    unit: String,
}

impl SeverityRange {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let end = |text: &str| {
            let number = text.trim_end_matches(char::is_alphabetic);
            Some((number.parse::<u64>().ok()?, text[number.len()..].to_owned()))
        };
        let ends = text.split_once("..=").or(text.split_once(".."));
        match ends.and_then(|(low, high)| end(low).zip(end(high))) {
            None => Err("write two whole numbers, such as 1..20"),
            Some(((_, unit), (_, other))) if unit != other => Err("give both ends the same unit"),
            Some(((low, _), (high, _))) if low > high => Err("the lower end comes first"),
            Some(((low, unit), (high, _))) => Ok(Self { values: low..=high, unit }),
        }
    }
}

#[derive(Serialize)]
struct JsonAnswer<'a> {
    param: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    unit: &'a str,
    breaking_point: Option<u64>,
    trials: &'a [(u64, bool)],
    assumption: &'a str,
}

pub(super) fn run(args: Args) -> Status {
    let (values, unit) = (&args.range.values, &args.range.unit);
    // A key or an end that the file cannot take is refused before anything runs.
    if let Err(invalid) = args.prepare(*values.start()).and(args.prepare(*values.end())) {
        return Status::Invalid.because(invalid);
    }
    let cells = scenario::load_with(&args.file, &args.param, &format!("{}{unit}", values.start()));
    scenarios::warn_about(cells.iter().flatten());
    signals::watch();
    let found = bisect(values.clone(), |severity| {
        let (setup, workload) =
            args.prepare(severity).map_err(|invalid| crate::Error::invalid("range", invalid))?;
        let report = setup.run(&workload)?;
        let (verdict, reason) = (report.verdict(), report.reason());
        Channel::Stderr
            .line(format_args!("{} = {severity}{unit}: {verdict} [{reason}]", args.param));
        Ok(report)
    });
    match found {
        Ok(BreakingPoint { severity, ref trials }) => {
            let (param, assumption) = (&args.param, BreakingPoint::ASSUMPTION);
            let answer = JsonAnswer { param, unit, breaking_point: severity, trials, assumption };
            say_json(&serde_json::to_string(&answer).expect("an answer is plain data"));
            Status::Met
        }
        Err(error) if interrupt::is_raised() => Status::Interrupted.because(error),
        Err(error) => Status::of_error(&error).because(error),
    }
}

impl Args {
    fn prepare(&self, severity: u64) -> Result<(Setup, Workload), String> {
        let file = shown(&self.file);
        let value = format!("{severity}{}", self.range.unit);
        let cells = scenario::load_with(&self.file, &self.param, &value)
            .map_err(|invalid| invalid.to_string())?;
        let [cell] = cells.as_slice() else {
            return Err(format!("{file} has {} matrix cells, and a search takes one", cells.len()));
        };
        if cell.exploration().is_some() || cell.rules().is_empty() {
            return Err(file + " has no `fault` whose breaking point could be searched for");
        }
        let name = self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let workload = command_of(cell, &Found { name, path: self.file.clone() })?;
        let experiment = scenarios::experiment(cell, self.seed, "run", "");
        Ok((experiment.into_setup().map_err(|error| error.to_string())?, workload))
    }
}
