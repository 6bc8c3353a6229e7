//! Turns the paths on a command line into things to run.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf, absolute};

use super::output::warn;
use crate::Experiment;
use crate::report::printable;
use crate::run::artifacts::{EVENTS, SCENARIO};
use crate::run::{Context, RUN_ID, Workload, shell_word};
use crate::scenario::{self, Cell, CellWorkload, Found};

/// A scenario file, and its cells if it is valid.
pub(super) struct LoadedFile {
    pub(super) found: Found,
    pub(super) cells: Result<Vec<Cell>, String>,
    /// It was given by name, not found in a folder.
    pub(super) is_named: bool,
}

/// A path that cannot be listed is one invalid file. A file that is given twice comes once.
/// Warnings are printed.
pub(super) fn load(paths: &[PathBuf]) -> Vec<LoadedFile> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let is_named = !path.is_dir();
        let files = files_below(path).unwrap_or_else(|invalid| {
            let found = Found { name: shown(path), path: path.clone() };
            all.push(LoadedFile { found, cells: Err(invalid), is_named });
            Vec::new()
        });
        let passed_over = if is_named { Vec::new() } else { scenario::passed_over(path) };
        passed_over.iter().for_each(|warning| warn(warning));
        for found in files {
            if seen.insert(absolute(&found.path).unwrap_or_else(|_| found.path.clone())) {
                let cells = scenario::load(&found.path).map_err(|invalid| invalid.to_string());
                warn_about(cells.iter().flatten());
                all.push(LoadedFile { found, cells, is_named });
            }
        }
    }
    all
}

pub(super) fn warn_about<'a>(cells: impl IntoIterator<Item = &'a Cell>) {
    for warning in scenario::warnings(cells) {
        warn(&warning);
    }
}

fn files_below(path: &Path) -> Result<Vec<Found>, String> {
    let mut files = scenario::find(path).map_err(|invalid| invalid.to_string())?;
    files.retain(|found| !is_in_a_run_folder(&found.path, path));
    if files.is_empty() {
        return Err(format!("{} holds only the folders of earlier runs", shown(path)));
    }
    Ok(files)
}

/// Each run leaves a copy of its scenario, which must not be taken for another test.
fn is_in_a_run_folder(file: &Path, root: &Path) -> bool {
    let mut between = file.ancestors().take_while(|folder| *folder != root);
    between.any(|folder| folder.join(SCENARIO).is_file() && starts_a_run(&folder.join(EVENTS)))
}

fn starts_a_run(events: &Path) -> bool {
    let first_line =
        File::open(events).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
    first_line.is_some_and(|line| line.contains("\"RUN_STARTED\""))
}

pub(super) fn shown(path: &Path) -> String {
    printable(&path.display().to_string())
}

/// The cell's experiment, whose messages say to rerun it with this command and these flags.
pub(super) fn experiment(cell: &Cell, seed: Option<u64>, command: &str, flags: &str) -> Experiment {
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    // A draft is run again from its copy, since the command's arguments may be secrets.
    let (file, location) = match cell.draft_runs_folder() {
        Some(runs) => (format!("{}/{RUN_ID}/{SCENARIO}", word(runs)), None),
        None => (word(cell.path()), Some(cell.path().to_string_lossy().into_owned())),
    };
    let experiment = cell.experiment().context(Context {
        name: cell.test_name(cell.name()),
        rerun: Some(format!("chaos-test {command} {file}{flags}")),
        location,
        scenario: Some(cell.source().to_vec()),
    });
    match seed {
        Some(seed) => experiment.override_seed(seed),
        None => experiment,
    }
}

/// Whether the workload names a Rust function, and is not a command that lacks its brackets.
pub(super) fn is_for_cargo(cell: &Cell) -> bool {
    matches!(cell.workload(), CellWorkload::Registered(name) if !CellWorkload::looks_like_a_command(name))
}

/// The command line cannot run a Rust workload, so the error says which command can.
pub(super) fn command_of(cell: &Cell, found: &Found) -> Result<Workload, String> {
    match cell.workload() {
        CellWorkload::Command(command) => Ok(Workload::Command(command.clone())),
        CellWorkload::Registered(_) if !is_for_cargo(cell) => {
            Err(cell.unknown_workload(&[]).to_string())
        }
        CellWorkload::Registered(name) => Err(printable(&format!(
            "the workload `{name}` of {} is a Rust function; run it with: {}",
            found.path.display(),
            cargo_command(cell, found)
        ))),
    }
}

fn cargo_command(cell: &Cell, found: &Found) -> String {
    let Some((package, target, file_name)) = suite_of(&found.path) else {
        return format!("cargo test -- {}", shell_word(&cell.test_name(&found.name)));
    };
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let manifest = package.strip_prefix(&here).unwrap_or(&package).join("Cargo.toml");
    let manifest = match package == here {
        true => String::new(),
        false => format!(" --manifest-path {}", shell_word(&manifest.to_string_lossy())),
    };
    // An exploration in shards is several tests, which share this as the start of their names.
    let exact = if cell.exploration().is_some() { "" } else { " --exact" };
    let test = cell.test_name(&file_name);
    format!("cargo test{manifest} --test {} --{exact} {}", shell_word(&target), shell_word(&test))
}

/// The package and test target whose `Suite::new("folder")` holds the file, and its name there.
fn suite_of(file: &Path) -> Option<(PathBuf, String, String)> {
    let file = file.canonicalize().ok()?;
    let package = file.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?;
    let mut entries: Vec<_> =
        package.join("tests").read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries.iter().find_map(|entry| {
        let source = if entry.is_dir() { entry.join("main.rs") } else { entry.clone() };
        let is_rust = source.extension().is_some_and(|extension| extension == "rs");
        let source = is_rust.then(|| std::fs::read_to_string(source).ok())??;
        let (_, argument) = source.split_once("Suite::new(")?;
        let folder = argument.trim_start().strip_prefix('"')?.split('"').next()?;
        let below =
            file.strip_prefix(package.join(folder).canonicalize().ok()?).ok()?.with_extension("");
        let parts: Vec<_> = below.iter().map(|part| part.to_string_lossy()).collect();
        let target = entry.file_stem()?.to_string_lossy().into_owned();
        Some((package.to_owned(), target, parts.join("::")))
    })
}
