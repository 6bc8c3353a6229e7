//! `chaos-test validate`: checks files and runs nothing.

use std::path::PathBuf;

use super::output::{Channel, GOOD};
use super::scenarios::{self, Loaded, shown};
use super::status::Status;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> Status {
    scenarios::load(&args.paths).iter().map(check).max().unwrap_or(Status::Met)
}

fn check(Loaded { found, cells, .. }: &Loaded) -> Status {
    let cells = match cells {
        Ok(cells) => cells,
        Err(invalid) => return Status::Invalid.because(invalid),
    };
    for cell in cells.iter().filter(|cell| !scenarios::is_for_cargo(cell)) {
        if let Err(invalid) = scenarios::command_of(cell, found) {
            return Status::Invalid.because(invalid);
        }
    }
    let count = if cells.len() > 1 { format!(" ({} cells)", cells.len()) } else { String::new() };
    Channel::Stdout.styled(GOOD, "valid", format_args!(" {}{count}", shown(&found.path)));
    Status::Met
}
