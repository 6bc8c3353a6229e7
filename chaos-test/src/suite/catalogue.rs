//! Lists the tests that a folder holds: one for each shard of each cell of each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::plan::Shard;
use crate::scenario::{self, Cell, Found, Invalid, Scenario};

pub(super) struct SuiteTest {
    pub(super) name: String,
    path: PathBuf,
    /// A bad file or cell is a test too, which fails.
    pub(super) cell: Result<Cell, Invalid>,
    pub(super) shard: Option<Shard>,
}

pub(super) fn all(folder: &Path) -> Result<Vec<SuiteTest>, Invalid> {
    Ok(tests_in(&scenario::find(folder)?, &|_| true))
}

/// Reads only the files and cells that the name leads to, since nextest asks once for each test.
pub(super) fn named(folder: &Path, name: &str) -> Result<Option<SuiteTest>, Invalid> {
    let leads_to_it = |start: &str| {
        name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let mut tests = tests_in(&scenario::find_named(folder, name), &leads_to_it);
    if tests.iter().all(|test| test.name != name) {
        tests = tests_in(&scenario::find(folder)?, &leads_to_it);
    }
    // A file that has gone bad no longer has cells, and asking for one of them must not pass.
    let exact = tests.iter().position(|test| test.name == name);
    let found = exact
        .or_else(|| tests.iter().position(|test| test.cell.is_err() && leads_to_it(&test.name)));
    Ok(found.map(|index| SuiteTest { name: name.to_owned(), ..tests.swap_remove(index) }))
}

fn tests_in(files: &[Found], wanted: &dyn Fn(&str) -> bool) -> Vec<SuiteTest> {
    let mut tests = Vec::new();
    for file in files.iter().filter(|file| wanted(&file.name)) {
        let test = |name, cell, shard| SuiteTest { name, path: file.path.clone(), cell, shard };
        let scenario = match Scenario::open(&file.path) {
            Ok(scenario) => scenario,
            Err(invalid) => {
                tests.push(test(file.name.clone(), Err(invalid), None));
                continue;
            }
        };
        let names = scenario.labels().map(|labels| scenario::test_name(&file.name, &labels));
        for (index, name) in names.enumerate().filter(|(_, name)| wanted(name)) {
            let cell = scenario.cell(index);
            match cell.as_ref().ok().and_then(Cell::exploration).map(|explore| explore.shards) {
                Some(count @ 2..) => tests.extend((1..=count).map(|index| {
                    let name = format!("{name}::shard_{index}_of_{count}");
                    test(name, cell.clone(), Some(Shard { index, count }))
                })),
                _ => tests.push(test(name, cell, None)),
            }
        }
    }
    without_duplicates(tests)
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
        first.cell = Err(Invalid::about(&first.path, message));
    }
    unique
}
