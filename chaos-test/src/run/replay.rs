//! Puts a recording in the place of a test's real dependencies.

use super::Dependency;
use crate::plan::error::require;
use crate::plan::{Error, Plan, Transport};
use crate::recording::{RecordedDependency, Recording};

/// Those that were declared, and then one for each other recorded host. A mock stays a mock.
pub(crate) fn replayed(declared: Vec<Dependency>, recording: &Recording) -> Vec<Dependency> {
    let mut unclaimed: Vec<_> = recording.dependencies.iter().collect();
    let mut replay = |dependency: Dependency| {
        let host = dependency.host.as_ref().and_then(|host| host.as_ref().ok());
        let is_its = |it: &&RecordedDependency| {
            it.name == dependency.name || host.is_some() && it.host.as_ref() == host
        };
        let own = unclaimed.iter().position(is_its).map(|at| unclaimed.remove(at));
        let is_tcp = dependency.validate().is_ok_and(|it| it.transport == Transport::Tcp);
        if dependency.mocks.is_some() || is_tcp || own.is_none() && !dependency.is_real() {
            return dependency;
        }
        let Dependency { name, host, is_stdio, .. } = dependency;
        let replay = Some(own.map(|it| it.calls.clone()).unwrap_or_default());
        let host = host.or(own.and_then(|it| it.host.clone().map(Ok)));
        let is_stdio = is_stdio || own.is_some_and(|it| it.is_stdio);
        Dependency { host, is_stdio, replay, ..Dependency::new(name) }
    };
    let declared: Vec<_> = declared.into_iter().map(&mut replay).collect();
    let others = unclaimed.into_iter().map(|it| Dependency {
        host: it.host.clone().filter(|_| !it.is_stdio).map(Ok),
        is_stdio: it.is_stdio,
        replay: Some(it.calls.clone()),
        ..Dependency::new(&it.name)
    });
    declared.into_iter().chain(others).collect()
}

/// The plan's dependencies must be the replayed ones.
pub(crate) fn validate_replay(plan: &Plan, recording: &Recording) -> Result<(), Error> {
    let needs_tls = recording.dependencies.iter().any(|it| it.needs_tls);
    let problem = "it holds https:// URLs, which need chaos-test's `tls` feature";
    require(cfg!(feature = "tls") || !needs_tls, "recording", problem)?;
    let is_offline = plan.dependencies.iter().all(|it| !it.is_real);
    let problem = "a replay never reaches the network, and a TCP dependency cannot be recorded; \
                   to use the real one, set allow_network";
    require(is_offline || plan.allow_network == Some(true), "recording", problem)
}
