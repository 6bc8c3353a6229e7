//! Scenario files: the only user of YAML.
//!
//! A file is parsed once, to a `tree` that knows where each value stands. The `matrix` makes one
//! tree of it for each cell. That is checked against the table in `keys`, and then `read` into plan data.

mod cell;
mod check;
#[cfg(feature = "cli")]
mod command_line;
#[cfg(feature = "cli")]
pub(crate) mod draft;
pub(crate) mod duration;
mod experiment;
mod find;
#[cfg(all(fuzzing, feature = "cli"))]
pub(crate) mod fuzzing;
mod invalid;
mod keys;
mod limits;
mod matrix;
mod parse;
mod problem;
mod read;
mod scalar;
#[cfg(feature = "cli")]
mod schema;
mod secrets;
mod shape;
mod slips;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::path::Path;
use std::sync::Arc;

pub(crate) use cell::{Cell, test_name};
#[cfg(feature = "cli")]
pub(crate) use command_line::{fault_kinds, load, load_to_record, load_with};
pub(crate) use find::{Found, find, find_named};
pub(crate) use invalid::Invalid;
use matrix::Matrix;
use problem::Problem;
pub(crate) use read::CellWorkload;
use read::Files;
pub(crate) use slips::warnings;
use source::Source;
use tree::Node;
#[cfg(feature = "cli")]
pub(crate) use {find::has_its_extension, schema::schema, shape::Kind};

/// Whether the file holds a scenario, valid or not, whatever it is named.
pub(crate) fn reads_as_one(path: &Path) -> bool {
    Scenario::open(path).is_ok_and(|Scenario { file, .. }| {
        let has = |key| file.root.entry(key).is_some();
        // A report has a `workload` too.
        (has("workload") || file.root.get("matrix").and_then(|it| it.entry("workload")).is_some())
            && !has("run_id")
    })
}

/// A warning for each scenario below a folder that [`find`] leaves out for its name.
pub(crate) fn passed_over(folder: &Path) -> Vec<String> {
    let files = find::json_files(folder).into_iter().filter(|found| reads_as_one(&found.path));
    let warning = |found: Found| {
        let message = "this looks like a scenario, but a folder runs only `.yaml` and `.yml` files";
        Problem::at(None, message)
            .help("rename it to end in `.yaml`; JSON is valid YAML")
            .into_warning()
            .in_text(&found.path, "")
            .to_string()
    };
    files.map(warning).collect()
}

/// A file that parses. Its cells are checked one by one, when they are asked for.
pub(crate) struct Scenario {
    file: Arc<Parsed>,
    matrix: Matrix,
    files: Files,
}

struct Parsed {
    source: Source,
    root: Node,
}

impl Parsed {
    fn invalid(&self, mut problem: Problem) -> Invalid {
        // The user wrote none of a draft's lines.
        problem.span = problem.span.filter(|_| self.source.draft_runs_folder.is_none());
        problem.in_tree(&self.source.path, &self.source.text, &self.root)
    }
}

impl Scenario {
    pub(crate) fn open(path: &Path) -> Result<Self, Invalid> {
        Self::of(Source::read(path)?)
    }

    fn of(source: Source) -> Result<Self, Invalid> {
        let root = parse::parse(&source.text)
            .map_err(|problem| problem.in_text(&source.path, &source.text))?;
        let file = Arc::new(Parsed { source, root });
        if !file.root.is_map() {
            let is_empty = file.root.is_null();
            let message =
                if is_empty { "the file is empty" } else { "a scenario must be a map of keys" };
            let problem = file.root.problem(message).help("the smallest is `workload: lookup`");
            return Err(file.invalid(problem));
        }
        let matrix = Matrix::of(&file.root).map_err(|problem| file.invalid(problem))?;
        Ok(Self { files: Files::beside(&file.source.folder), file, matrix })
    }

    /// The labels of each cell, in the order of their indexes.
    pub(crate) fn labels(&self) -> impl Iterator<Item = Vec<String>> {
        (0..self.matrix.cell_count()).map(|index| self.matrix.labels(index))
    }

    pub(crate) fn cell(&self, index: usize) -> Result<Cell, Invalid> {
        self.changed_cell(index, &|_| Ok(()))
    }

    /// `change` edits the cell's tree before it is checked.
    fn changed_cell(
        &self,
        index: usize,
        change: &dyn Fn(&mut Node) -> Result<(), Problem>,
    ) -> Result<Cell, Invalid> {
        let labels = self.matrix.labels(index);
        let read = self.matrix.apply(&self.file.root, index).and_then(|mut root| {
            change(&mut root)?;
            check::check(&root)?;
            let settings = read::settings(&root, &self.files)?;
            let cell = Cell { file: self.file.clone(), labels: labels.clone(), root, settings };
            let validated = cell.experiment().for_its_first_run().and_then(|it| it.validate());
            validated.map_err(|error| cell.root.plan_problem(&error))?;
            Ok(cell)
        });
        read.map_err(|mut problem| {
            if !labels.is_empty() {
                problem = problem.note(format!("in the matrix cell `{}`", labels.join("::")));
            }
            self.file.invalid(problem)
        })
    }

    #[cfg(any(test, feature = "cli"))]
    fn cells(&self) -> Result<Vec<Cell>, Invalid> {
        (0..self.matrix.cell_count()).map(|index| self.cell(index)).collect()
    }
}
