//! `run` and `explore` with `-- COMMAND..` in place of a scenario file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::files::{self, Created};
use super::output::note;
use super::overwrite::Inputs;
use super::scenarios::{LoadedFile, shown, warn_about};
use super::status::Status;
use crate::scenario::draft::{COMMAND_LINE, Draft, base_url_variable, model_types};
use crate::scenario::{self, Cell, Found};
use crate::{Clock, Experiment, tracer};

pub(super) const HEADING: &str = "With no file";

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Give the command a scripted model, and point that provider's SDK at it; repeats
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(model_types()), help_heading = HEADING)]
    model: Vec<String>,
    /// Answer the command from this recording, or HAR file
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    recording: Option<PathBuf>,
    /// Let a command reach the network, where it would be kept to the harness
    #[arg(long)]
    allow_network: bool,
    /// The clock to wait on, in place of the scenario's. With no file it is virtual where it can be
    #[arg(long, value_parser = PossibleValuesParser::new(Clock::ALL.map(Clock::name)).map(clock_named))]
    clock: Option<Clock>,
    /// Also write the scenario that the flags amount to
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    save: Option<PathBuf>,
    /// The program to test and its arguments, in place of a scenario
    #[arg(last = true, help_heading = HEADING)]
    command: Vec<String>,
}

fn clock_named(name: String) -> Clock {
    if name == Clock::Virtual.name() { Clock::Virtual } else { Clock::Real }
}

fn best_clock() -> Clock {
    let Some(why) = tracer::obstacle() else { return Clock::Virtual };
    note(format!("waits take real time, as the command cannot have the virtual clock: {why}"));
    Clock::Real
}

/// What a command line asks to run.
pub(super) enum Subject {
    Files(Vec<PathBuf>),
    Command(Box<Draft>),
}

impl Flags {
    /// Scenarios may follow `--` too, as they may in any command.
    pub(super) fn subject(
        &self,
        paths: &[PathBuf],
        fault: Option<&str>,
    ) -> Result<Subject, String> {
        let names_scenarios = |word: &String| {
            let path = Path::new(word);
            path.is_dir()
                || scenario::has_its_extension(path)
                || path.is_file() && scenario::reads_as_one(path)
        };
        let flags = [
            ("--model", !self.model.is_empty()),
            ("--recording", self.recording.is_some()),
            ("--fault", fault.is_some()),
            ("--save", self.save.is_some()),
        ];
        let flag = flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag));
        match (self.command.iter().all(names_scenarios), flag) {
            (true, Some(flag)) => Err(format!(
                "`{flag}` is for a command in place of a scenario; \
                 give the command after `--`, as in `-- python agent.py`"
            )),
            (true, None) => {
                let more = self.command.iter().map(PathBuf::from);
                Ok(Subject::Files(paths.iter().cloned().chain(more).collect()))
            }
            (false, _) if !paths.is_empty() => {
                Err("give either a scenario or a command after `--`, not both".to_owned())
            }
            (false, _) => Ok(Subject::Command(Box::new(Draft {
                command: self.command.clone(),
                models: self.model.clone(),
                recording: self.recording.clone(),
                allow_network: self.allow_network,
                clock: self.clock.unwrap_or_else(best_clock),
                fault: fault.map(str::to_owned),
                ..Draft::default()
            }))),
        }
    }

    /// Refuses an output flag that would lose a file, and then carries out `--save`.
    pub(super) fn check_outputs_and_save<'a>(
        &self,
        inputs: &Inputs,
        outputs: &[(&str, Option<&PathBuf>)],
        cells: impl IntoIterator<Item = &'a Cell>,
    ) -> Result<(), Status> {
        // No file that exists is replaced, so only a new one can clash with another output.
        let new = self.save.as_ref().filter(|path| !path.exists());
        let checked = inputs.refuse_overwrites(&[outputs, &[("--save", new)]].concat());
        checked.map_err(|problem| Status::Invalid.because(problem))?;
        match self.save.as_ref().zip(cells.into_iter().next()) {
            Some((path, cell)) => save(path, cell),
            None => Ok(()),
        }
    }

    /// Applies `--clock` and `--allow-network`, which a scenario file takes too.
    pub(super) fn applied_to(&self, experiment: Experiment) -> Experiment {
        let experiment = self.clock.into_iter().fold(experiment, Experiment::clock);
        if self.allow_network { experiment.allow_network(true) } else { experiment }
    }

    /// The same flags, for a command that runs it again.
    pub(super) fn rerun_flags(&self) -> String {
        let clock = self.clock.map(|it| format!(" --clock {}", it.name())).unwrap_or_default();
        format!("{clock}{}", if self.allow_network { " --allow-network" } else { "" })
    }

    /// Says how a command that called nothing can reach the harness.
    pub(super) fn explain_no_calls(&self) {
        let models = BTreeSet::from_iter(&self.model);
        let variables: Vec<_> = models.iter().filter_map(|it| base_url_variable(it)).collect();
        let lead = match variables.is_empty() {
            true if self.recording.is_some() => {
                "the command never called a recorded host; its client must honour $HTTPS_PROXY"
                    .to_owned()
            }
            true => "the command never called the mock at $CHAOS_TEST_URL".to_owned(),
            false => format!(
                "the command never called a scripted model; its client must take its base URL \
                 from ${}",
                variables.join(" or $")
            ),
        };
        let ways = "\n  --recording FILE replays the hosts of a run that `chaos-test record` has recorded\
                    \n  --model NAME     gives it a scripted model through that SDK's own variables: \
                    openai, anthropic or gemini\
                    \n  $CHAOS_TEST_URL  is the first mock's URL; as an argument, quote it: \
                    '${CHAOS_TEST_URL}'\
                    \n  --save FILE      writes a scenario, to which you can add routes, tools and \
                    real services";
        note(lead + ways);
    }
}

/// The draft as if it were a file that was given by name. Warnings are printed.
pub(super) fn load(draft: &Draft, runs: &Path) -> LoadedFile {
    let cell = draft.read(runs).map_err(|invalid| invalid.to_string());
    warn_about(&cell);
    let name = cell.as_ref().map_or(COMMAND_LINE, Cell::name).to_owned();
    let found = Found { name, path: COMMAND_LINE.into() };
    LoadedFile { found, cells: cell.map(|cell| vec![cell]), is_named: true }
}

fn save(path: &Path, cell: &Cell) -> Result<(), Status> {
    // What goes to a device or a pipe is in no folder.
    let is_special = path.exists() && !path.is_file();
    let folder = path.parent().filter(|_| !is_special).unwrap_or(Path::new("."));
    match files::create(path, &cell.text_in(folder)).map_err(|it| Status::Broken.because(it))? {
        Created::Now | Created::Before => Ok(()),
        Created::NameIsTaken => Err(Status::Invalid.because(format!(
            "`--save` would overwrite {}; give it a name of its own",
            shown(path)
        ))),
    }
}
