//! `chaos-test init`: a first scenario, and the schema that an editor completes it from.

use std::path::Path;

use super::files::{self, Created};
use super::output::{Channel, GOOD, NOTABLE, say};
use super::status::Status;
use crate::scenario;

const SCENARIO: &str = "scenario.yaml";
const SCHEMA: &str = "scenario.schema.json";

pub(super) fn run() -> Status {
    let written = write(SCENARIO, include_str!("init.yaml"))
        .and_then(|is_ours| write(SCHEMA, &scenario::schema()).map(|_| is_ours));
    match written {
        Ok(true) => say(format_args!("\nPut your command in it, then: chaos-test run {SCENARIO}")),
        Ok(false) => {}
        Err(status) => return status,
    }
    Status::Met
}

/// Whether the file now holds that text.
fn write(name: &str, text: &str) -> Result<bool, Status> {
    let created = files::create(Path::new(name), text).map_err(|it| Status::Broken.because(it))?;
    match created {
        Created::Now => Channel::Stdout.styled(GOOD, "wrote ", name),
        _ => Channel::Stdout.styled(NOTABLE, "kept  ", format_args!("{name}, which was there")),
    }
    Ok(created != Created::NameIsTaken)
}
