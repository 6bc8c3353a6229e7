//! Makes a recording: one run with no fault, against the real dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Dependencies, Dependency, Setup, Watcher, Workload};
use crate::plan::{Error, Host, Transport};
use crate::recording::{self, Captures, SecretRules, Traffic};
use crate::report::Report;

pub(crate) struct Recorded {
    pub(crate) report: Report,
    /// What was written, or why nothing was.
    pub(crate) traffic: Result<Traffic, String>,
}

impl Dependency {
    /// It forwards to every host, and trusts the certificates of that file too.
    pub(crate) fn for_any_host(ca_file: Option<PathBuf>) -> Self {
        Self { host: Some(Ok(Host::Any)), ca_file, ..Self::new(Host::Any.to_string()) }
    }

    pub(crate) fn can_be_recorded(&self) -> bool {
        self.validate().is_ok_and(|it| it.is_real && it.transport != Transport::Tcp)
    }
}

impl Setup {
    /// The plan must have no rule. An earlier recording at `path` stays as it is unless the workload succeeds.
    pub(crate) fn record(
        self,
        workload: &Workload,
        path: &Path,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Recorded, Error> {
        recording::require_replaceable(path)?;
        let (captures, mut dependencies) = (Captures::default(), self.dependencies.next()?);
        for dependency in dependencies.iter_mut().filter(|it| it.can_be_recorded()) {
            let name = Some(dependency.name.clone()).filter(|_| !dependency.takes_any_host());
            dependency.capture = Some(captures.of(name));
        }
        let plan = self.plan;
        let command = if let Workload::Command(it) = workload { Some(&it.program) } else { None };
        let rules = SecretRules::new(
            &plan,
            dependencies.iter().filter_map(Dependency::program).chain(command),
        );
        let setup = Self { plan, dependencies: Dependencies::new(dependencies, None), ..self };
        let report = setup.run_watched(workload, setup.heading(workload), watcher)?;
        let traffic = match obstacle(&report) {
            Some(problem) => Err(problem.to_owned()),
            None => captures.finish(&rules),
        };
        let traffic = traffic.and_then(|traffic| match traffic.counts().is_empty() {
            true if traffic.warnings.is_empty() => {
                Err("no call came through the harness; the client may be ignoring the proxy"
                    .to_owned())
            }
            true => Err("no real server answered a call".to_owned()),
            false => Ok(traffic),
        });
        traffic.iter().try_for_each(|traffic| recording::save(path, traffic))?;
        Ok(Recorded { report, traffic })
    }
}

/// How the workload retried is not at issue here, only whether its traffic is all there.
fn obstacle(report: &Report) -> Option<&'static str> {
    let log = &report.log;
    if log.output(&report.plan).is_none() || log.stop.is_some() {
        Some("the workload did not succeed")
    } else if report.findings().iter().any(|finding| finding.reason().voids_the_experiment()) {
        Some("some of the workload's calls were not served")
    } else {
        None
    }
}
