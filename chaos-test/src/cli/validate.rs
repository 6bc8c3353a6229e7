//! `chaos-test validate`: checks files and runs nothing.

use std::path::PathBuf;

use super::output::{Channel, GOOD};
use super::scenarios::{self, LoadedFile, shown};
use super::status::Status;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> Status {
    let files = scenarios::load(&args.paths);
    let problems = files.iter().filter_map(|file| check(file).err());
    problems.map(|problem| Status::Invalid.because(problem)).max().unwrap_or(Status::Met)
}

fn check(LoadedFile { found, cells, .. }: &LoadedFile) -> Result<(), String> {
    let cells = cells.as_ref().map_err(String::clone)?;
    for cell in cells.iter().filter(|cell| !scenarios::is_for_cargo(cell)) {
        scenarios::command_of(cell, found)?;
    }
    let count = if cells.len() > 1 { format!(" ({} cells)", cells.len()) } else { String::new() };
    Channel::Stdout.styled(GOOD, "valid", format_args!(" {}{count}", shown(&found.path)));
    Ok(())
}
