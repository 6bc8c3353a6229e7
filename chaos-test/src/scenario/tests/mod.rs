mod dependencies;
mod errors;
mod files;
mod matrix;
mod plans;
mod secrets;
mod standalone;

use std::path::Path;

use super::source::Source;
use super::{Cell, CellWorkload, Invalid, Scenario};
use crate::mock::Handlers;
use crate::plan::Program;

fn open(bytes: impl AsRef<[u8]>) -> Result<Scenario, Invalid> {
    let (path, folder) = (Path::new("case.yaml"), "/project/scenarios".into());
    Scenario::of(Source::decode(path, folder, bytes.as_ref().to_vec())?)
}

#[track_caller]
fn cells(bytes: impl AsRef<[u8]>) -> Vec<Cell> {
    open(bytes).and_then(|scenario| scenario.cells()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn cell(bytes: impl AsRef<[u8]>) -> Cell {
    let mut cells = cells(bytes);
    assert_eq!(cells.len(), 1);
    cells.remove(0)
}

/// The scenario of these keys and a workload.
#[track_caller]
fn with(keys: &str) -> Cell {
    cell(format!("workload: lookup\n{keys}"))
}

#[track_caller]
fn error(bytes: impl AsRef<[u8]>) -> String {
    match open(&bytes).and_then(|scenario| scenario.cells()) {
        Ok(_) => panic!("accepted:\n{}", String::from_utf8_lossy(bytes.as_ref())),
        Err(error) => error.to_string(),
    }
}

/// `place` is `line:column`.
#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, place: &str, words: &str) {
    let error = error(bytes);
    let located = error.contains(&format!("case.yaml:{place}\n"));
    assert!(located && error.contains(words), "wanted {words:?} at {place}, got:\n{error}");
}

/// The body with which the first dependency answers a GET.
fn route_body(cell: &Cell, path: &str) -> bytes::Bytes {
    let mocks = cell.settings.dependencies[0].try_clone().unwrap().mocks;
    let responder = Handlers::new(mocks).unwrap().in_process().unwrap();
    let request = http::Request::get(path).body(bytes::Bytes::new()).unwrap();
    responder.respond(&request).unwrap().into_body()
}

fn program(cell: &Cell) -> &Program {
    match cell.workload() {
        CellWorkload::Command(command) => &command.program,
        CellWorkload::Registered(name) => panic!("{name} is no command"),
    }
}
