//! `chaos-test inspect`: a saved report's summary.

use std::path::PathBuf;

use super::output::say;
use super::status::Status;
use crate::report::printable;
use crate::report::saved::Saved;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run folder, or a report.json of ours or of Agent Chaos
    path: PathBuf,
}

pub(super) fn run(args: Args) -> Status {
    let path = if args.path.is_dir() { args.path.join("report.json") } else { args.path };
    let shown = printable(&path.display().to_string());
    let saved = match Saved::read(&path) {
        Ok(saved) => saved,
        Err(problem) => return Status::Invalid.because(format_args!("{shown} {problem}")),
    };
    say(format_args!("{}\n", saved.summary()));
    for diagnostic in &saved.file.diagnostics {
        say(format_args!("- {}", printable(diagnostic)));
    }
    say(format_args!("Report: {shown}"));
    Status::Met
}
