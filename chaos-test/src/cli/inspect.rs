//! `chaos-test inspect`: a saved report's summary.

use std::path::PathBuf;

use super::files::write_file;
use super::output::say;
use super::overwrite::Inputs;
use super::scenarios::shown;
use super::status::Status;
use crate::report::html::Page;
use crate::report::printable;
use crate::run::artifacts::{EVENTS, REPORT};
use crate::saved::Saved;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run folder, or a report.json of ours or of Agent Chaos
    path: PathBuf,
    /// Write the report as a web page too
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> Status {
    let path = if args.path.is_dir() { args.path.join(REPORT) } else { args.path };
    let shown = shown(&path);
    let saved = match Saved::read(&path) {
        Ok(saved) => saved,
        Err(problem) => return Status::Invalid.because(format_args!("{shown} {problem}")),
    };
    if let Some(Ok(page)) = args.html.as_ref().map(|html| html.canonicalize())
        && path.canonicalize().is_ok_and(|report| report == page)
    {
        return Status::Invalid.because("`--html` names the report itself");
    }
    let mut inputs = Inputs::default();
    inputs.add(&path);
    inputs.add(&path.with_file_name(EVENTS));
    if let Err(problem) = inputs.refuse_overwrites(&[("--html", args.html.as_ref())]) {
        return Status::Invalid.because(problem);
    }
    say(format_args!("{}\n", saved.summary()));
    for diagnostic in &saved.file.diagnostics {
        say(format_args!("- {}", printable(diagnostic)));
    }
    say(format_args!("Report: {shown}"));
    let Some(html) = args.html else { return Status::Met };
    let mut page = Page::default();
    page.run_with_code(&saved.file, &saved.reason_code);
    write_file(&html, page.finish())
}
