//! What only the command line asks of scenarios: whole files, overridden keys, and the files that a
//! cell reads.

use std::path::{Path, PathBuf};

use super::matrix::DottedKey;
use super::parse::parse;
use super::problem::Problem;
use super::shape::Kind;
use super::tree::Node;
use super::{Cell, CellWorkload, Invalid, Scenario, keys};
use crate::plan::Plan;

/// Every cell of a file, each one valid.
pub(crate) fn load(path: &Path) -> Result<Vec<Cell>, Invalid> {
    Scenario::open(path)?.cells()
}

/// The same with one dotted key set to `value`, which is YAML. A matrix axis of that key is dropped.
pub(crate) fn load_with(path: &Path, key: &str, value: &str) -> Result<Vec<Cell>, Invalid> {
    Scenario::open(path)?.cells_with(key, value)
}

/// The file's one run with no fault, against its real dependencies. Its recording need not exist.
pub(crate) fn load_to_record(path: &Path) -> Result<Cell, Invalid> {
    Scenario::open(path)?.changed_cell(0, &|root| {
        root.retain(|key| !["recording", "fault", "faults", "expect", "explore"].contains(&key));
        Ok(())
    })
}

/// Every fault, with its keys.
pub(crate) fn fault_kinds() -> &'static [Kind] {
    &keys::FAULT_KINDS
}

impl Scenario {
    pub(super) fn cells_with(mut self, key: &str, value: &str) -> Result<Vec<Cell>, Invalid> {
        let parsed = DottedKey::new(key, None).and_then(|key| Ok((key, parse_apart(value)?)));
        let (key, value) = parsed.map_err(|problem| self.file.invalid(problem))?;
        self.matrix.drop_axis(&key);
        let cell = |index| self.changed_cell(index, &|root| key.assign(root, &value));
        (0..self.matrix.cell_count()).map(cell).collect()
    }
}

impl Cell {
    pub(crate) fn plan(&self) -> &Plan {
        &self.settings.plan
    }

    /// The bodies, certificates and recording that it reads.
    pub(crate) fn files_read(&self) -> Vec<PathBuf> {
        let named = self.dependency_nodes().flat_map(|node| {
            let routes = node.items_of("routes").iter();
            let in_turn = routes.clone().flat_map(|route| route.items_of("responses"));
            routes.chain(in_turn).filter_map(|it| it.get("file")).chain(node.get("ca_file"))
        });
        let named = named.chain(self.root.get("recording"));
        named.filter_map(Node::scalar).map(|name| self.file.source.folder.join(name)).collect()
    }

    /// The words of its commands that name a file.
    pub(crate) fn files_in_commands(&self) -> Vec<PathBuf> {
        let mut programs: Vec<_> =
            self.settings.dependencies.iter().filter_map(|it| it.program()).collect();
        programs.extend(self.settings.plan.service.as_ref().map(|it| &it.0.program));
        if let CellWorkload::Command(workload) = self.workload() {
            programs.push(&workload.program);
        }
        let paths = programs.iter().flat_map(|it| it.command.iter().map(|word| it.cwd.join(word)));
        paths.filter(|path| path.is_file()).collect()
    }
}

/// A value that is no part of the file, so that no message points into the file for it.
pub(super) fn parse_apart(text: &str) -> Result<Node, Problem> {
    fn forget_places(node: &mut Node) {
        node.span = None;
        for item in node.items_mut() {
            forget_places(item);
        }
        for entry in node.entries_mut().into_iter().flatten() {
            entry.key_span = None;
            forget_places(&mut entry.value);
        }
    }
    let mut node = parse(text).map_err(|_| Problem::at(None, "the new value is not valid YAML"))?;
    forget_places(&mut node);
    Ok(node)
}
