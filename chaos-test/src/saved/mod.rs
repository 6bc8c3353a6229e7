//! Reads a saved `report.json`, strictly: our schema 4, and Agent Chaos's 1 to 3.

mod agent_chaos;
mod consistency;
mod legacy;
mod strict;
mod summary;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::value::RawValue;
use strict::{Fields, strictly};
pub(crate) use summary::Summary;

use crate::report::json::{ReportFile, SCHEMA_VERSION, Window};

/// Far above the report of a run at the default `max_requests`.
const LARGEST_REPORT: u64 = 1 << 30;

/// A valid report. One of an older schema keeps its `schema_version`, and has no rules or calls.
pub(crate) struct Saved {
    pub(crate) file: ReportFile,
    /// The code as written, which may be one that only Agent Chaos has.
    pub(crate) reason_code: String,
}

impl Saved {
    /// The error completes a sentence that starts with the file's name.
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        match File::open(path)
            .and_then(|file| file.take(LARGEST_REPORT + 1).read_to_end(&mut bytes))
        {
            Ok(length) if length as u64 <= LARGEST_REPORT => Self::parse(&bytes),
            Ok(_) => Err("cannot be read: it is larger than 1 GiB".to_owned()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err("does not exist".into()),
            Err(cause) => Err(format!("cannot be read: {cause}")),
        }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: &RawValue =
            serde_json::from_slice(json).map_err(|cause| format!("is not JSON: {cause}"))?;
        Self::of(json.get()).map_err(|problem| format!("is not a valid report: {problem}"))
    }

    fn of(json: &str) -> Result<Self, String> {
        let fields: Fields<'_> = serde_json::from_str(json).or(Err("it is not a JSON object"))?;
        let field = |key: &str| fields.get(key).map(|value| value.get());
        // Agent Chaos takes a report with no version for its first schema.
        let version = field("schema_version").unwrap_or("1").parse();
        let reason_code = field("reason_code").and_then(|code| serde_json::from_str(code).ok());
        let file = match version {
            Ok(SCHEMA_VERSION) => strictly(json, "")?,
            Ok(older @ 1..SCHEMA_VERSION) => legacy::upgrade(fields, older)?,
            _ => return Err(format!("`schema_version` must be 1 to {SCHEMA_VERSION}")),
        };
        let saved = Self { file, reason_code: reason_code.unwrap_or_default() };
        consistency::check(&saved)?;
        Ok(saved)
    }

    pub(crate) fn summary(&self) -> Summary<'_> {
        Summary { file: &self.file, reason_code: &self.reason_code }
    }
}

type Checked = Result<(), String>;

fn require(holds: bool, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

fn all_differ<'a>(mut ids: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    ids.all(|id| seen.insert(id))
}

fn window_size(window: Window) -> u64 {
    window.end_occurrence.saturating_sub(window.start_occurrence).saturating_add(1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored() -> Value {
        serde_json::from_str(include_str!("../../tests/cli/stored/report-4/report.json")).unwrap()
    }

    #[test]
    fn no_field_of_a_stored_report_is_lost() {
        for text in [
            include_str!("../../tests/cli/stored/report-4/report.json"),
            include_str!("../../tests/cli/stored/report-4-extended/keys.json"),
            include_str!("../../tests/cli/stored/report-4-extended/faults.json"),
            include_str!("../../tests/cli/stored/report-4-extended/explore.json"),
            include_str!("../../tests/cli/stored/report-4-extended/cut-short.json"),
        ] {
            let read = serde_json::to_value(Saved::of(text).unwrap().file).unwrap();
            assert_eq!(read, serde_json::from_str::<Value>(text).unwrap());
        }
    }

    #[test]
    fn a_name_must_be_written_as_text() {
        for (key, name) in [("result", "FAILED"), ("clock", "real")] {
            let mut report = stored();
            report[key] = json!({ name: null });
            assert_eq!(
                Saved::of(&report.to_string()).err(),
                Some(format!("expected text in `{key}`"))
            );
        }
    }

    #[test]
    fn a_missing_null_is_named_by_its_path() {
        let mut report = stored();
        report["calls"][0]["attempts"][2].as_object_mut().unwrap().remove("fault");
        let problem = Saved::of(&report.to_string()).err().unwrap();
        assert_eq!(problem, "missing field `calls[0].attempts[2].fault`");
    }

    #[test]
    fn a_key_may_hold_escapes() {
        let mut report = stored();
        report["rules"][0]["parameters"]["a\"\n"] = json!("b\"");
        assert_eq!(Saved::of(&report.to_string()).err(), None);
    }

    #[test]
    fn an_older_schema_has_no_negative_control() {
        let mut report = stored();
        report["schema_version"] = json!(3);
        report.as_object_mut().unwrap().remove("expectation_met");
        assert_eq!(
            Saved::of(&report.to_string()).err().unwrap(),
            "schema 3 has no field `fails_with`"
        );
    }
}
