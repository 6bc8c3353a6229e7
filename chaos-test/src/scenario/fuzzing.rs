//! How `crate::fuzzing` reaches this module's private parts.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::source::Source;
use super::tree::Node;
use super::write::REPLACED;
use super::{Cell, Invalid, Scenario};
use crate::plan::Expect;

/// Where the file is taken to be.
pub(crate) fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fuzz").join("files")
}

/// The first and the last cell, but none that names a file outside the folder.
pub(crate) fn outer_cells(bytes: &[u8]) -> Result<Vec<Cell>, Invalid> {
    let source = Source::decode(Path::new("fuzzed.yaml"), folder(), bytes.to_vec())?;
    let scenario = Scenario::of(source)?;
    let mut indexes = vec![0, scenario.matrix.cell_count() - 1];
    indexes.dedup();
    indexes.retain(|index| {
        !scenario.matrix.apply(&scenario.file.root, *index).is_ok_and(|root| reads_outside(&root))
    });
    indexes.into_iter().map(|index| scenario.cell(index)).collect()
}

fn reads_outside(node: &Node) -> bool {
    let paths =
        ["file", "ca_file", "recording"].into_iter().filter_map(|key| node.get(key)?.scalar());
    let mut parts = paths.flat_map(|path| Path::new(path).components());
    parts.any(|part| !matches!(part, Component::Normal(_))) || node.children().any(reads_outside)
}

/// All that writing a cell carries over as it is.
pub(crate) fn settings_as_json(cell: &Cell) -> String {
    let mut root = cell.root.clone();
    root.retain(|key| !REPLACED.contains(&key));
    root.json_text()
}

pub(crate) fn read_duration(text: &str) -> Option<Duration> {
    Node::string(text).duration().ok()
}

/// The expectation after a trip through a scenario file.
pub(crate) fn written_and_read(expect: &Expect) -> Expect {
    let read = |text: &str| match outer_cells(text.as_bytes()) {
        Ok(mut cells) => cells.remove(0),
        Err(invalid) => panic!("{invalid}\n{text}"),
    };
    read(&read("workload: lookup").standalone(&[], expect, &folder())).settings.plan.expect
}
