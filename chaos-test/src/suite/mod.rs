//! A folder of scenario files as tests: the only user of libtest-mimic.

mod catalogue;
mod child;
mod flags;
mod package;
mod trials;

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use child::{ChildTask, TestResult};
use flags::Flags;

use crate::run::{Chaos, Context, Workload};
use crate::scenario::{CellWorkload, Invalid};
use crate::workload::WorkloadOutput;

/// The status with which libtest fails.
const FAILURE: u8 = 101;

/// Runs each scenario file below a folder as a test.
///
/// A file is named by its path without the extension, with `::` between folders, and a `matrix`
/// makes one test of each cell. Filters, `--list`, `--ignored` and cargo-nextest work as usual. A
/// bad file fails its own test only.
///
/// Each test runs in a child process, which runs `main` again. What it prints is shown if it fails.
///
/// ```toml
/// [[test]]
/// name = "scenarios"
/// harness = false
/// ```
///
/// ```no_run
/// // tests/scenarios.rs
/// use chaos_test::prelude::*;
///
/// async fn lookup(chaos: Chaos) -> anyhow::Result<()> {
///     reqwest::get(format!("{}/customer/7", chaos.url())).await?.error_for_status()?;
///     Ok(())
/// }
///
/// fn main() -> std::process::ExitCode {
///     Suite::new("tests/scenarios").workload("lookup", lookup).run()
/// }
/// ```
#[must_use = "a suite does nothing until `run`"]
pub struct Suite {
    folder: PathBuf,
    main_file: &'static Path,
    workloads: BTreeMap<String, Workload>,
    registered_twice: Option<String>,
}

impl Suite {
    /// The `.yaml` and `.yml` files below this folder. A relative one starts at the package root.
    #[track_caller]
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let (folder, main_file) = (folder.into(), Path::new(Location::caller().file()));
        Self { folder, main_file, workloads: BTreeMap::new(), registered_twice: None }
    }

    /// Registers an async function for the scenarios that say `workload: <name>`.
    pub fn workload<O: WorkloadOutput>(
        self,
        name: impl Into<String>,
        workload: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
    ) -> Self {
        self.register(name.into(), Workload::from_async(workload))
    }

    /// Registers a plain function for the scenarios that say `workload: <name>`.
    pub fn workload_blocking<O: WorkloadOutput>(
        self,
        name: impl Into<String>,
        workload: impl Fn(Chaos) -> O + Send + Sync + 'static,
    ) -> Self {
        self.register(name.into(), Workload::from_blocking(workload))
    }

    fn register(mut self, name: String, workload: Workload) -> Self {
        if self.workloads.insert(name.clone(), workload).is_some() {
            self.registered_twice.get_or_insert(name);
        }
        self
    }

    /// Runs the tests that the command line picks. Return the result from `main`.
    ///
    /// An empty or missing folder is a failure, and so is a name that was registered twice.
    #[must_use = "return it from `main`, or failed tests will not fail the run"]
    pub fn run(self) -> ExitCode {
        let arguments: Vec<_> = std::env::args_os().collect();
        let folder = package::resolve(&self.folder);
        let result = match (ChildTask::from_arguments(&arguments), &self.registered_twice) {
            (Some(task), _) if task.folder == folder => task.run_and_exit(|| {
                self.run_test(&folder, &task.test).unwrap_or_else(|bad| Err(bad.to_string()))
            }),
            // This child was started for another suite of the same `main`.
            (Some(_), _) => Ok(ExitCode::SUCCESS),
            (None, Some(name)) => Err(Invalid::about(
                self.main_file,
                format!("the workload `{name}` is registered twice"),
            )),
            (None, None) => trials::run(&folder, &Flags::parse(arguments)),
        };
        result.unwrap_or_else(|invalid| {
            eprintln!("{invalid}");
            ExitCode::from(FAILURE)
        })
    }

    fn run_test(&self, folder: &Path, name: &str) -> Result<TestResult, Invalid> {
        let gone = || Invalid::about(folder, format!("the folder no longer holds `{name}`"));
        let test = catalogue::named(folder, name)?.ok_or_else(gone)?;
        let cell = test.cell?;
        let workload = match cell.workload() {
            CellWorkload::Command(command) => &Workload::Command(command.clone()),
            CellWorkload::Registered(name) => {
                let known: Vec<_> = self.workloads.keys().map(String::as_str).collect();
                self.workloads.get(name).ok_or_else(|| cell.unknown_workload(&known))?
            }
        };
        let context = Context {
            name: name.to_owned(),
            location: Some(cell.path().display().to_string()),
            rerun: Some(package::rerun(self.main_file, name)),
            scenario: Some(cell.source().to_vec()),
        };
        let mut experiment = cell.experiment().context(context);
        if let Some((exploration, shard)) = cell.exploration().zip(test.shard) {
            experiment =
                experiment.explore(exploration.explore.clone().shard(shard.index, shard.count));
        }
        let report = experiment.run_workload(workload).map_err(|error| cell.invalid(&error))?;
        Ok(if report.expectation_met() { Ok(report.caveat()) } else { Err(report.to_string()) })
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite")
            .field("folder", &self.folder)
            .field("workloads", &self.workloads.keys())
            .finish_non_exhaustive()
    }
}
