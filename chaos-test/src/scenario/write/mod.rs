//! Writes a cell back as a scenario, with other faults and another expectation.

pub(super) mod emit;
pub(super) mod paths;
mod plan;

use std::path::Path;

use super::Cell;
use super::tree::Node;
use crate::plan::{Expect, Known, Rule};
use crate::report::exploration::paste::ScenarioWriter;

pub(super) const REPLACED: [&str; 6] =
    ["fault", "faults", "expect", "explore", "ignore", "dry_run"];

impl ScenarioWriter for Cell {
    fn scenario(&self, rules: &[Rule], expect: &Expect, seed: u64, folder: &Path) -> String {
        self.seeded(seed).standalone(rules, expect, folder)
    }

    fn known_entries(&self, entries: &[Known]) -> String {
        emit::document(&Node::list(entries.iter().map(plan::known)))
    }
}

impl Cell {
    /// The cell with the seed that a flag or the environment gave its run.
    pub(crate) fn seeded(&self, seed: u64) -> Self {
        let mut cell = self.clone();
        if seed != self.settings.plan.seed {
            cell.root.set("seed", None, Node::plain(seed));
        }
        cell
    }

    /// A whole scenario that runs from `folder`. Like any scenario, it may hold secrets.
    pub(crate) fn standalone(&self, rules: &[Rule], expect: &Expect, folder: &Path) -> String {
        let mut root = self.root.clone();
        root.retain(|key| !REPLACED.contains(&key));
        paths::relocate(&mut root, &self.file.source.folder, folder);
        match rules {
            [] => {}
            [rule] => root.set("fault", None, plan::rule(rule)),
            _ => root.set("faults", None, Node::list(rules.iter().map(plan::rule))),
        }
        root.set("expect", None, plan::expect(expect));
        emit::document(&root)
    }
}
