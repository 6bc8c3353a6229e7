//! Reads a saved `report.json`, strictly: our schema 4, and Agent Chaos's 1 to 3.

mod consistency;
mod legacy;
mod summary;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use summary::Summary;

use super::json::{ReportFile, SCHEMA_VERSION};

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
        let bytes = contents(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => "does not exist".to_owned(),
            _ => format!("cannot be read: {cause}"),
        })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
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
        let file = exactly(&fields.into(), "")?;
        let saved = Self { file, reason_code: reason_code.unwrap_or_default() };
        consistency::check(&saved)?;
        Ok(saved)
    }

    pub(crate) fn summary(&self) -> Summary<'_> {
        Summary { file: &self.file, reason_code: &self.reason_code }
    }
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_REPORT + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > LARGEST_REPORT {
        true => Err(io::Error::other("it is larger than 1 GiB")),
        false => Ok(bytes),
    }
}

/// Serde takes an absent field for a null one, and a list for a struct. Writing the result out
/// again shows both up.
fn exactly<T: Serialize + DeserializeOwned>(json: &Value, path: &str) -> Result<T, String> {
    let typed = T::deserialize(json).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.split(", expected one of").next().unwrap_or_default();
        if path.is_empty() { cause.to_owned() } else { format!("in `{path}`, {cause}") }
    })?;
    let written = serde_json::to_value(&typed).map_err(|cause| cause.to_string())?;
    match first_missing(&written, json) {
        Some(field) => {
            Err(format!("missing field `{}`", (path.to_owned() + &field).trim_start_matches('.')))
        }
        None => Ok(typed),
    }
}

fn first_missing(full: &Value, given: &Value) -> Option<String> {
    match full {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            let below =
                given.get(key).map_or(Some(String::new()), |given| first_missing(value, given));
            below.map(|below| format!(".{key}{below}"))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            first_missing(item, given.get(index)?).map(|below| format!("[{index}]{below}"))
        }),
        _ => None,
    }
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}
