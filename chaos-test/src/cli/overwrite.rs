//! Keeps an output flag from replacing a file of the user's, as `--junit *.yaml` would.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::scenarios::shown;
use crate::saved::Saved;
use crate::scenario::{self, Cell};

/// A page or a JUnit file of ours has one of these at its start.
const OUTPUT_MARKS: [&str; 2] = ["<html lang=\"en\"><head><meta charset=\"utf-8\">", "<testsuites"];

/// Such a file may be another tool's output. A program may read any other without naming it, as
/// `python -m` and `sh -c` do.
const OUTPUT_EXTENSIONS: [&str; 3] = ["xml", "html", "htm"];

/// Where these lead is the caller's choice, and may be a log that has lines already.
const STREAMS: [&str; 3] = ["/dev/stdout", "/dev/stderr", "/dev/fd"];

/// The files that a command reads.
#[derive(Default)]
pub(super) struct Inputs(Vec<PathBuf>);

impl Inputs {
    pub(super) fn add(&mut self, path: &Path) {
        self.0.push(resolved(path));
    }

    pub(super) fn add_cell(&mut self, cell: &Cell) {
        self.add(cell.path());
        cell.files_read().iter().for_each(|path| self.add(path));
        // A program's argument may also name a file to write.
        let arguments = cell.files_in_commands();
        arguments.iter().filter(|path| !is_an_output(path)).for_each(|path| self.add(path));
    }

    /// `outputs` has each flag with its value. The error names the first that would lose a file.
    pub(super) fn refuse_overwrites(
        &self,
        outputs: &[(&str, Option<&PathBuf>)],
    ) -> Result<(), String> {
        let mut taken = Vec::new();
        for (flag, given) in outputs.iter().filter_map(|(flag, path)| Some((flag, (*path)?))) {
            let (path, name) = (resolved(given), shown(given));
            // Writing to a device or a pipe loses nothing, and reading it might never end.
            if path.exists() && !path.is_file() || STREAMS.iter().any(|it| given.starts_with(it)) {
                continue;
            }
            if let Some(what) = self.loss_at(&path) {
                return Err(format!(
                    "`{flag}` would overwrite {name}, which is {what}; give it a name of its own"
                ));
            }
            if let Some((other, _)) = taken.iter().find(|(_, theirs)| *theirs == path) {
                return Err(format!("`{other}` and `{flag}` both name {name}"));
            }
            taken.push((flag, path));
        }
        Ok(())
    }

    fn loss_at(&self, path: &Path) -> Option<&'static str> {
        if !path.is_file() {
            return None;
        }
        let is_yaml = scenario::has_its_extension(path) && !is_an_output(path);
        if is_yaml || scenario::reads_as_one(path) {
            Some("a scenario")
        } else if self.0.iter().any(|input| input == path) {
            Some("an input")
        } else if Saved::read(path).is_ok() {
            Some("a saved report")
        } else {
            let extension = path.extension().unwrap_or_default();
            let is_source = !OUTPUT_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it));
            let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
            (is_source && has_content && !is_an_output(path)).then_some("a source or data file")
        }
    }
}

/// Where a write would land, once the folders that are missing have been made.
fn resolved(path: &Path) -> PathBuf {
    let mut real = Path::new(".").canonicalize().unwrap_or_default();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

fn is_an_output(path: &Path) -> bool {
    let mut start = Vec::new();
    _ = File::open(path).and_then(|file| file.take(80).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    start.starts_with('<') && OUTPUT_MARKS.iter().any(|own| start.contains(own))
}
