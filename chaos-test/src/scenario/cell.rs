//! One runnable scenario: a file, or one cell of its matrix.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::problem::unknown;
use super::read::{CellWorkload, ExploreKeys, Settings};
use super::tree::Node;
use super::{Invalid, Parsed};
use crate::plan::Error;

#[derive(Clone)]
pub(crate) struct Cell {
    pub(super) file: Arc<Parsed>,
    pub(super) labels: Vec<String>,
    /// The file's tree with this cell's values in it.
    pub(super) root: Node,
    pub(super) settings: Settings,
}

/// `file::500::once`.
pub(crate) fn test_name(file_name: &str, labels: &[String]) -> String {
    labels.iter().fold(file_name.to_owned(), |name, label| name + "::" + label)
}

impl Cell {
    pub(crate) fn path(&self) -> &Path {
        &self.file.source.path
    }

    /// The file's exact bytes.
    pub(crate) fn source(&self) -> &[u8] {
        &self.file.source.bytes
    }

    /// A suite names its tests before it reads their cells, so only the command line asks.
    #[cfg_attr(not(any(test, feature = "cli")), expect(dead_code))]
    pub(crate) fn test_name(&self, file_name: &str) -> String {
        test_name(file_name, &self.labels)
    }

    /// The `name` key or the file's stem, without labels.
    #[cfg_attr(not(any(test, feature = "cli")), expect(dead_code))]
    pub(crate) fn name(&self) -> &str {
        self.settings.name.as_deref().unwrap_or(&self.file.source.stem)
    }

    pub(crate) fn ignore(&self) -> Option<&str> {
        self.settings.ignore.as_deref()
    }

    pub(crate) fn workload(&self) -> &CellWorkload {
        &self.settings.workload
    }

    #[cfg(any(test, feature = "cli"))]
    pub(crate) fn rules(&self) -> &[crate::plan::Rule] {
        &self.settings.plan.rules
    }

    /// `None` if the file has no `expect`.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn expect(&self) -> Option<&crate::plan::Expect> {
        self.root.get("expect").map(|_| &self.settings.plan.expect)
    }

    pub(crate) fn exploration(&self) -> Option<&ExploreKeys> {
        self.settings.exploration.as_ref()
    }

    /// The deadline of one run of the workload.
    pub(crate) fn timeout(&self) -> Duration {
        self.settings.plan.timeout
    }

    /// Whether it has a service, or a dependency that is a program.
    pub(crate) fn starts_a_server(&self) -> bool {
        self.settings.plan.service.is_some()
            || self.settings.dependencies.iter().any(|dependency| dependency.program().is_some())
    }

    pub(super) fn dependency_nodes(&self) -> impl Iterator<Item = &Node> {
        let named = self.root.entries_of("dependencies").iter().map(|entry| &entry.value);
        named.chain(self.root.get("dependency"))
    }

    /// An error from running the cell, at its key if the file has it.
    pub(crate) fn invalid(&self, error: &Error) -> Invalid {
        let has_the_key = |map: &&Node| error.key().is_some_and(|key| map.entry(key).is_some());
        let map = self.root.get("explore").filter(has_the_key).unwrap_or(&self.root);
        self.file.invalid(Node { span: None, ..map.clone() }.plan_problem(error))
    }

    /// The error for a workload that is none of those registered.
    pub(crate) fn unknown_workload(&self, registered: &[&str]) -> Invalid {
        let node = self.root.get("workload").unwrap_or(&self.root);
        let name = node.scalar().unwrap_or_default();
        // The rest would be a command's arguments, which may be secrets.
        let first_word = name.split_whitespace().next().unwrap_or_default();
        let problem = unknown(node.span, "workload", first_word, registered);
        self.file.invalid(if CellWorkload::looks_like_a_command(name) {
            problem.help("a command is written `workload: { command: [python, agent.py] }`")
        } else if registered.is_empty() {
            problem.help("register it with `Suite::workload`")
        } else {
            problem
        })
    }
}
