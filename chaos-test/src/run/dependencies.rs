use std::sync::{Arc, Mutex, PoisonError};

use super::Dependency;
use crate::plan::Error;

/// Gives each run its own dependencies.
pub(crate) struct Dependencies {
    first: Mutex<Option<Vec<Dependency>>>,
    again: Option<Arc<Remake>>,
}

pub(crate) type Remake = dyn Fn() -> Vec<Dependency> + Send + Sync;

impl Dependencies {
    /// Without `remake`, later runs get copies, if the mocks allow that.
    pub(crate) fn new(first: Vec<Dependency>, remake: Option<Arc<Remake>>) -> Self {
        let copy =
            |all: &[Dependency]| all.iter().map(Dependency::try_clone).collect::<Option<Vec<_>>>();
        let again = remake.or_else(|| {
            let pattern = copy(&first)?;
            Some(Arc::new(move || copy(&pattern).expect("they were copied before")))
        });
        Self { first: Mutex::new(Some(first)), again }
    }

    /// `purpose` names what needs several runs, such as `matches_baseline`.
    pub(crate) fn require_repeatable(&self, purpose: &str) -> Result<(), Error> {
        self.again.as_ref().map(drop).ok_or_else(|| not_repeatable(purpose))
    }

    pub(super) fn next(&self) -> Result<Vec<Dependency>, Error> {
        let first = self.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        first
            .or_else(|| self.again.as_ref().map(|again| again()))
            .ok_or_else(|| not_repeatable("this"))
    }
}

fn not_repeatable(purpose: &str) -> Error {
    let problem = format!(
        "{purpose} runs the workload more than once, and a wiremock Mock serves one run; use `mock_with(|| ..)`"
    );
    Error::invalid("mock", problem)
}
