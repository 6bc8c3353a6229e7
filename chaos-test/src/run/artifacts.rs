//! The folder that a run leaves under `cargo test`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::{Context, environment};
use crate::plan::Error;
use crate::report::Report;
use crate::report::json::Artifacts;

const LONGEST_FOLDER_NAME: usize = 120;

impl Context {
    /// Writes the run's files if its expectation was not met, or if that is asked for always.
    ///
    /// A folder that cannot be written costs no verdict: the message says so instead.
    pub(crate) fn save(&self, report: &mut Report) -> Result<(), Error> {
        if environment::always_write_artifacts()? || !report.expectation_met() {
            let folder = environment::artifact_root().join(folder_name(&self.name));
            let written = self
                .write(report, &folder)
                .map_err(|cause| format!("{}: {cause}", folder.display()));
            report.heading.folder = Some(written.map(|()| folder));
        }
        Ok(())
    }

    fn write(&self, report: &Report, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut artifacts = Artifacts {
            events: Some("events.jsonl".to_owned()),
            report: Some("report.json".to_owned()),
            ..Artifacts::default()
        };
        if let Some(scenario) = &self.scenario {
            fs::write(
                folder.join(artifacts.scenario.insert("scenario.yaml".to_owned())),
                scenario,
            )?;
        }
        let mut events = BufWriter::new(File::create(folder.join("events.jsonl"))?);
        report.events().try_for_each(|event| events.write_all(event.to_line().as_bytes()))?;
        events.flush()?;
        let draft = folder.join(format!(".{}.json", report.heading.run_id));
        fs::write(&draft, report.to_file(artifacts).to_text())?;
        fs::rename(draft, folder.join("report.json"))
    }
}

/// `survives.throttled`, and `survives.throttled-2` for the same test's second run.
fn folder_name(test: &str) -> String {
    static USES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let safe = |character: char| {
        if character.is_alphanumeric() || "._-".contains(character) { character } else { '_' }
    };
    let dotted = test.replace("::", ".");
    let mut name = String::new();
    for character in dotted.trim_start_matches('.').chars().map(safe) {
        if name.len() < LONGEST_FOLDER_NAME {
            name.push(character);
        }
    }
    let mut uses = USES.lock().unwrap_or_else(PoisonError::into_inner);
    let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
    if *count == 1 { name } else { format!("{name}-{count}") }
}
