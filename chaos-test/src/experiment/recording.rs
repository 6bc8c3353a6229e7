//! Records an experiment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Experiment;
use crate::plan::{Clock, Error, Expect, Plan, Timing};
use crate::report::printable;
use crate::run::{Dependency, OutputCollector, Recorded, Watcher, Workload};

impl Experiment {
    /// Runs it once with no fault, and writes its real dependencies' traffic to `path`. A command's
    /// other hosts are recorded too, since a replay could not reach them. `ca_file` is for those.
    #[track_caller]
    pub(crate) fn record(
        &self,
        workload: &Workload,
        path: &Path,
        ca_file: Option<PathBuf>,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Recorded, Error> {
        let copies = match &self.remake {
            Some(remake) => Some(remake()),
            None => self.declared().map(Dependency::try_clone).collect(),
        };
        let problem = "a recording takes one more run, and a wiremock Mock serves one; use `mock_with(|| ..)`";
        let plan = Plan {
            recording: None,
            rules: Vec::new(),
            expect: Expect::survives(),
            // A real server would refuse a signature or a token that is dated ahead.
            clock: if self.plan.timing() == Timing::Traced { Clock::Real } else { self.plan.clock },
            ..self.plan.clone()
        };
        let mut plain = Self {
            plan,
            named: copies.ok_or_else(|| Error::invalid("mock", problem))?,
            params: self.params.clone(),
            context: self.context.clone(),
            misuse: self.misuse.clone(),
            ..Self::default()
        };
        if cfg!(feature = "tls") && matches!(workload, Workload::Command(_)) {
            plain = plain.dependency(Dependency::for_any_host(ca_file)).allow_network(true);
        }
        plain.into_setup()?.record(workload, path, watcher)
    }

    /// Does what `CHAOS_TEST_RECORD` asks for.
    #[track_caller]
    pub(super) fn record_if_asked(&self, workload: &Workload) -> Result<(), Error> {
        let is_asked = self.is_to_be_recorded()?;
        let Some(path) = self.plan.recording.as_ref().filter(|_| is_asked) else { return Ok(()) };
        let Recorded { report, traffic } =
            self.record(workload, path, None, Arc::new(OutputCollector::default()))?;
        let failed =
            |problem| Error::failed(format!("nothing was recorded, since {problem}\n\n{report}"));
        for warning in traffic.map_err(failed)?.warnings {
            eprintln!("chaos-test: warning: {}", printable(&warning));
        }
        eprintln!(
            "chaos-test: wrote {}, which holds prompts and replies; read it before you commit it",
            path.display()
        );
        Ok(())
    }
}
