//! `chaos-test faults`: the catalogue.

use clap::builder::styling::Style;

use super::output::{Channel, say};
use super::status::Status;
use crate::scenario::{Kind, fault_kinds};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Explain the keys of this fault
    #[arg(value_parser = known)]
    name: Option<String>,
}

pub(super) fn run(args: Args) -> Status {
    match fault_kinds().iter().find(|kind| Some(kind.name) == args.name.as_deref()) {
        Some(kind) => explain(kind),
        None => list(),
    }
    Status::Met
}

/// Checks a fault's name for clap.
pub(super) fn known(name: &str) -> Result<String, String> {
    let likeness = |kind: &&Kind| (strsim::jaro_winkler(name, kind.name) * 100.0) as u8;
    let hint = match fault_kinds().iter().max_by_key(likeness) {
        _ if fault_kinds().iter().any(|kind| kind.name == name) => return Ok(name.to_owned()),
        Some(nearest) if likeness(&nearest) >= 80 => format!("did you mean `{}`?", nearest.name),
        _ => "`chaos-test faults` lists them".to_owned(),
    };
    Err(format!("there is no such fault; {hint}"))
}

fn list() {
    let width = fault_kinds().iter().map(|kind| signature(kind).len()).max().unwrap_or(0);
    for kind in fault_kinds() {
        let head = format!("{:width$}  ", signature(kind));
        Channel::Stdout.styled(Style::new().bold(), head, kind.meaning);
    }
    say("\nRequired keys are in parentheses. `chaos-test faults NAME` explains every key.");
}

/// The name, and one spelling of each required key.
fn signature(kind: &Kind) -> String {
    let mut required: Vec<_> = kind.keys.iter().filter(|key| key.required).collect();
    required.dedup_by_key(|key| key.group.unwrap_or(key.name));
    let names: Vec<_> = required.iter().map(|key| key.name).collect();
    match names.is_empty() {
        true => kind.name.to_owned(),
        false => format!("{} ({})", kind.name, names.join(", ")),
    }
}

fn explain(kind: &Kind) {
    Channel::Stdout.styled(Style::new().bold(), signature(kind), "");
    say(kind.meaning);
    let width = kind.keys.iter().map(|key| key.name.len()).max().unwrap_or(0);
    for key in kind.keys {
        say(format_args!("  {:width$}  {}", key.name, key.meaning));
    }
}
