//! Lists the tests that a folder holds: one for each shard of each cell of each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::plan::Shard;
use crate::scenario::{self, Cell, Found, Invalid, Scenario};

pub(super) struct SuiteTest {
    pub(super) name: String,
    path: PathBuf,
    /// A bad file or cell is a test too, which fails.
    pub(super) case: Result<ShardedCell, Invalid>,
}

pub(super) struct ShardedCell {
    pub(super) cell: Cell,
    pub(super) shard: Option<Shard>,
}

pub(super) fn all(folder: &Path) -> Result<Vec<SuiteTest>, Invalid> {
    Ok(tests_in(&scenario::find(folder)?, |_| true))
}

/// Reads only the files and cells that the name leads to, since nextest asks once for each test.
pub(super) fn named(folder: &Path, name: &str) -> Result<Option<SuiteTest>, Invalid> {
    let leads_to_it = |start: &str| {
        name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let mut tests = tests_in(&scenario::find_named(folder, name), leads_to_it);
    if tests.iter().all(|test| test.name != name) {
        tests = tests_in(&scenario::find(folder)?, leads_to_it);
    }
    // A file that has gone bad no longer has cells, and asking for one of them must not pass.
    let exact = tests.iter().position(|test| test.name == name);
    let found = exact
        .or_else(|| tests.iter().position(|test| test.case.is_err() && leads_to_it(&test.name)));
    Ok(found.map(|index| SuiteTest { name: name.to_owned(), ..tests.swap_remove(index) }))
}

fn tests_in(files: &[Found], wanted: impl Fn(&str) -> bool) -> Vec<SuiteTest> {
    let mut tests = Vec::new();
    for file in files.iter().filter(|file| wanted(&file.name)) {
        let test = |name, case| SuiteTest { name, path: file.path.clone(), case };
        let scenario = match Scenario::open(&file.path) {
            Ok(scenario) => scenario,
            Err(invalid) => {
                tests.push(test(file.name.clone(), Err(invalid)));
                continue;
            }
        };
        let names = scenario.labels().map(|labels| scenario::test_name(&file.name, &labels));
        for (index, name) in names.enumerate().filter(|(_, name)| wanted(name)) {
            match scenario.cell(index) {
                Ok(cell) => {
                    tests.extend(shards(name, cell).map(|(name, case)| test(name, Ok(case))))
                }
                Err(invalid) => tests.push(test(name, Err(invalid))),
            }
        }
    }
    without_duplicates(tests)
}

fn shards(name: String, cell: Cell) -> impl Iterator<Item = (String, ShardedCell)> {
    let count = cell.exploration().map_or(1, |exploration| exploration.shards);
    (1..=count).map(move |index| {
        let shard = (count > 1).then_some(Shard { index, count });
        let name =
            shard.map_or_else(|| name.clone(), |_| format!("{name}::shard_{index}_of_{count}"));
        (name, ShardedCell { cell: cell.clone(), shard })
    })
}

/// Tests of one name become one test, which fails.
fn without_duplicates(tests: Vec<SuiteTest>) -> Vec<SuiteTest> {
    let (mut unique, mut places) = (Vec::<SuiteTest>::new(), HashMap::new());
    for test in tests {
        let place = *places.entry(test.name.clone()).or_insert(unique.len());
        let Some(first) = unique.get_mut(place) else {
            unique.push(test);
            continue;
        };
        let (name, other) = (&test.name, test.path.display());
        let message =
            format!("two tests are named `{name}`, from this file and from {other}; rename one");
        first.case = Err(Invalid::about(&first.path, message));
    }
    unique
}
