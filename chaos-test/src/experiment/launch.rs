//! Runs an experiment, or explores it.

use super::Experiment;
use crate::plan::Error;
use crate::report::Report;
use crate::run::{Workload, announce};

impl Experiment {
    /// Runs, judges, and leaves the run's folder as `cargo test` users expect it.
    #[track_caller]
    pub(crate) fn run_workload(self, workload: &Workload) -> Result<Report, Error> {
        self.record_if_asked(workload)?;
        if self.explore.is_none() {
            return self.into_setup()?.run_and_save(workload).inspect(announce);
        }
        let search = self.into_search()?;
        let mut report = search.run(workload, &|_, _, _| {})?;
        search.setup.context.save(&mut report)?;
        search.save(&mut report);
        announce(&report);
        Ok(report)
    }
}
