//! Reads a saved `report.json`, strictly: our schema 4, and Agent Chaos's 1 to 3.

mod agent_chaos;
mod consistency;
mod legacy;
mod summary;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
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
        let json = serde_json::from_slice(json).map_err(|cause| format!("is not JSON: {cause}"))?;
        Self::of(json).map_err(|problem| format!("is not a valid report: {problem}"))
    }

    fn of(json: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = json else { return Err("it is not a JSON object".into()) };
        // Agent Chaos takes a report with no version for its first schema.
        let version = fields.entry("schema_version").or_insert(1.into());
        let version = version.as_u64().filter(|found| (1..=SCHEMA_VERSION.into()).contains(found));
        let version = version.ok_or(format!("`schema_version` must be 1 to {SCHEMA_VERSION}"))?;
        let reason_code = fields.get("reason_code").and_then(Value::as_str).map(str::to_owned);
        if version < SCHEMA_VERSION.into() {
            legacy::upgrade(&mut fields, version)?;
        }
        let file = strictly(&fields.into(), "")?;
        let saved = Self { file, reason_code: reason_code.unwrap_or_default() };
        consistency::check(&saved)?;
        Ok(saved)
    }

    pub(crate) fn summary(&self) -> Summary<'_> {
        Summary { file: &self.file, reason_code: &self.reason_code }
    }
}

/// Deserialises strictly. Serde accepts a missing field as null, a list as a struct, and
/// `{"NAME": null}` as a unit variant, so the result is serialised again and compared.
fn strictly<T: Serialize + DeserializeOwned>(json: &Value, path: &str) -> Result<T, String> {
    let typed = T::deserialize(json).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.split(", expected one of").next().unwrap_or_default();
        if path.is_empty() { cause.to_owned() } else { format!("in `{path}`, {cause}") }
    })?;
    let written = serde_json::to_value(&typed).map_err(|cause| cause.to_string())?;
    let Some((problem, field)) = first_mismatch(&written, json) else { return Ok(typed) };
    Err(format!("{problem} `{}`", (path.to_owned() + &field).trim_start_matches('.')))
}

/// What is wrong, and the path to it.
fn first_mismatch(full: &Value, given: &Value) -> Option<(&'static str, String)> {
    match full {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            let missing = Some(("missing field", String::new()));
            let (problem, below) =
                given.get(key).map_or(missing, |given| first_mismatch(value, given))?;
            Some((problem, format!(".{key}{below}")))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let (problem, below) = first_mismatch(item, given.get(index)?)?;
            Some((problem, format!("[{index}]{below}")))
        }),
        Value::String(_) if !given.is_string() => Some(("expected text in", String::new())),
        _ => None,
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
    use serde_json::json;

    use super::*;

    fn stored() -> Value {
        serde_json::from_str(include_str!("../../tests/cli/stored/report-4/report.json")).unwrap()
    }

    #[test]
    fn a_name_must_be_written_as_text() {
        for (key, name) in [("result", "FAILED"), ("clock", "real")] {
            let mut report = stored();
            report[key] = json!({ name: null });
            assert_eq!(Saved::of(report).err(), Some(format!("expected text in `{key}`")));
        }
    }

    #[test]
    fn an_older_schema_has_no_negative_control() {
        let mut report = stored();
        report["schema_version"] = json!(3);
        report.as_object_mut().unwrap().remove("expectation_met");
        assert_eq!(Saved::of(report).err().unwrap(), "schema 3 has no field `fails_with`");
    }
}
