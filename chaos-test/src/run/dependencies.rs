//! Gives each run of an experiment its own dependencies.

use std::sync::{Arc, Mutex};

use super::Dependency;
use crate::lock::lock;
use crate::plan::Error;

pub(crate) struct Dependencies {
    first: Mutex<Option<Vec<Dependency>>>,
    remake: Option<Arc<Remake>>,
}

pub(crate) type Remake = dyn Fn() -> Vec<Dependency> + Send + Sync;

impl Dependencies {
    /// Without `remake`, later runs get copies, if the mocks allow that.
    pub(crate) fn new(first: Vec<Dependency>, remake: Option<Arc<Remake>>) -> Self {
        let copy =
            |all: &[Dependency]| all.iter().map(Dependency::try_clone).collect::<Option<Vec<_>>>();
        let remake = remake.or_else(|| {
            let originals = copy(&first)?;
            Some(Arc::new(move || copy(&originals).expect("they were copied before")))
        });
        Self { first: Mutex::new(Some(first)), remake }
    }

    /// `purpose` names what needs several runs, such as `matches_baseline`.
    pub(crate) fn require_repeatable(&self, purpose: &str) -> Result<(), Error> {
        self.remake.as_ref().map(drop).ok_or_else(|| not_repeatable(purpose))
    }

    pub(super) fn next(&self) -> Result<Vec<Dependency>, Error> {
        let first = lock(&self.first).take();
        first.or_else(|| self.remake.as_ref().map(|it| it())).ok_or_else(|| not_repeatable("this"))
    }
}

fn not_repeatable(purpose: &str) -> Error {
    let problem = format!(
        "{purpose} runs the workload more than once, and a wiremock Mock serves one run; use `mock_with(|| ..)`"
    );
    Error::invalid("mock", problem)
}
