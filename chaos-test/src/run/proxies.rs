//! Sets up each dependency of a run, and the proxy in front of it.
//!
//! Every proxy has its address before any program starts, since a program may be told them all.

use std::io;
use std::sync::Arc;

use super::Dependency;
use super::programs::Programs;
use super::setup_error::{SetupError, proxy_failed};
use super::stdio_server::STDIO_URL;
use crate::log::Milestone;
use crate::mock::{Handlers, MockHost, MockSource, RunningModel};
use crate::plan::{CommandWorkload, ManagedProcess, Reason, Scheme, Transport, Upstream};
use crate::proxy::{Bridge, KeptPorts, Proxy, Recorder, Route, StdioServer};
use crate::recording::{Replay, SecretRules};
use crate::tls::Tls;
use crate::workload::process::{ProxyAddress, Variables};
use crate::workload::worker::OwnedRuntime;

/// Stands in the events for a mock that has no server.
const IN_PROCESS_URL: &str = "http://in-process";

pub(super) struct Proxies<'a> {
    pub(super) proxy: Arc<Proxy>,
    /// In the order of the plan's dependencies, as are `mock_hosts` and `upstreams`.
    pub(super) addresses: Vec<ProxyAddress>,
    pub(super) mock_hosts: Vec<Option<MockHost>>,
    /// The scripted models, each with the index of its dependency.
    pub(super) models: Vec<(usize, Arc<RunningModel>)>,
    /// Each one's URL, and what is to be started there.
    upstreams: Vec<(String, Option<Managed>)>,
    bridges: Vec<(usize, Bridge, Dependency)>,
    /// Set in a replay, where a request's secrets are taken out before it is matched.
    secret_rules: SecretRules,
    pub(super) programs: &'a mut Programs,
}

type Managed = (ManagedProcess, Upstream, Option<Tls>);

impl<'a> Proxies<'a> {
    pub(super) fn new(
        recorder: &Arc<Recorder>,
        programs: &'a mut Programs,
        command: Option<&CommandWorkload>,
    ) -> Self {
        let rules = |_| SecretRules::new(&recorder.plan, command.map(|it| &it.program));
        let secret_rules = recorder.plan.recording.as_ref().map(rules).unwrap_or_default();
        let (addresses, mock_hosts, models, upstreams, bridges) = Default::default();
        let proxy = Arc::new(Proxy::new(Arc::clone(recorder)));
        Self { proxy, addresses, mock_hosts, models, upstreams, bridges, secret_rules, programs }
    }

    /// To be called for each dependency in turn.
    pub(super) fn listen(
        &mut self,
        dependency: Dependency,
        is_command: bool,
        ports: Option<&KeptPorts>,
        runtime: &OwnedRuntime,
    ) -> Result<(), SetupError> {
        let index = self.addresses.len();
        if let Some(calls) = &dependency.replay
            && let Some(log) = self.proxy.recorder.lock().interception()
        {
            log.usage.unused += calls.count();
        }
        let scheme = match self.proxy.recorder.plan.dependencies[index].transport {
            Transport::Http => "http",
            Transport::Tcp => "tcp",
            Transport::Stdio => return self.install_bridge(dependency).map_err(proxy_failed),
        };
        let capture = dependency.capture.clone();
        let (mut route, mock_host, managed) = self.route(dependency, is_command)?;
        route.capture = capture;
        let upstream_url = route.address().map_or(IN_PROCESS_URL.to_owned(), ToString::to_string);
        let _entered = runtime.get().enter();
        let addr = self.proxy.listen(route, ports).map_err(proxy_failed)?;
        self.addresses.push(ProxyAddress::Port { url: format!("{scheme}://{addr}"), addr });
        self.mock_hosts.push(mock_host);
        self.upstreams.push((upstream_url, managed));
        Ok(())
    }

    fn install_bridge(&mut self, dependency: Dependency) -> io::Result<()> {
        let bridge = Bridge::install(self.programs.private_folder()?)?;
        let (index, executable) = (self.addresses.len(), bridge.executable().to_owned());
        self.addresses.push(ProxyAddress::Command(executable));
        self.mock_hosts.push(None);
        self.upstreams.push((STDIO_URL.to_owned(), None));
        self.bridges.push((index, bridge, dependency));
        Ok(())
    }

    fn route(
        &mut self,
        dependency: Dependency,
        is_command: bool,
    ) -> Result<(Route, Option<MockHost>, Option<Managed>), SetupError> {
        let index = self.addresses.len();
        if let Some(calls) = dependency.replay {
            return Ok((
                Route::replay(index, Replay::new(calls, self.secret_rules.clone())),
                None,
                None,
            ));
        }
        if dependency.takes_any_host() {
            let tls = Tls::new(dependency.ca_file.as_deref());
            if let (Err(error), Some(_)) = (&tls, &dependency.ca_file) {
                return Err(error.clone().into());
            }
            return Ok((Route::any_host(index, tls), None, None));
        }
        let Some(upstream) = dependency.address(self.programs.free_port_for(&dependency)?)? else {
            let handlers = Handlers::new(dependency.mocks)?;
            self.models.extend(handlers.models.iter().map(|model| (index, Arc::clone(model))));
            // A command cannot reach `mock_server()`, so its mocks need no wiremock server.
            if is_command && let Some(responder) = handlers.in_process() {
                return Ok((Route::in_process(index, responder), None, None));
            }
            let host = MockHost::start(handlers).map_err(mock_failed)?;
            return Ok((
                Route::mock_server(index, host.address(), host.stand_in()),
                Some(host),
                None,
            ));
        };
        let is_https = upstream.scheme == Scheme::Https;
        let tls = is_https.then(|| Tls::new(dependency.ca_file.as_deref())).transpose()?;
        let managed = dependency.managed.map(|managed| (managed, upstream.clone(), tls.clone()));
        Ok((Route::upstream(index, upstream, tls), None, managed))
    }

    pub(super) fn serve_stdio(&mut self, runtime: &OwnedRuntime) -> Result<(), SetupError> {
        let (recorder, _entered) = (&self.proxy.recorder, runtime.get().enter());
        for (index, bridge, Dependency { server, mocks, replay, capture, .. }) in
            self.bridges.drain(..)
        {
            let server = match (server, replay) {
                (Some(program), _) => {
                    let variables = Variables::of_run(&recorder.plan, &self.addresses)
                        .in_network(&recorder.network);
                    StdioServer::Program(
                        self.programs.add_stdio_server(index, program, variables),
                        capture,
                    )
                }
                (None, Some(calls)) => {
                    StdioServer::Replay(Box::new(Replay::new(calls, self.secret_rules.clone())))
                }
                (None, None) => {
                    let script = MockSource::only_mcp_server(&mocks.unwrap_or_default())?;
                    StdioServer::Scripted(Box::new(script.over_stdio()))
                }
            };
            bridge.serve(recorder, index, server).map_err(proxy_failed)?;
        }
        Ok(())
    }

    /// Returns once every managed dependency is ready.
    pub(super) fn start_managed(&mut self) -> Result<(), SetupError> {
        let recorder = &self.proxy.recorder;
        recorder.lock().is_setting_up = true;
        for (dependency, (upstream_url, managed)) in self.upstreams.drain(..).enumerate() {
            if let Some((managed, upstream, tls)) = managed {
                let variables = Variables::of_run(&recorder.plan, &self.addresses);
                (self.programs).start_dependency(
                    dependency,
                    &managed,
                    &upstream,
                    tls.as_ref(),
                    variables,
                )?;
            }
            let proxy_url =
                self.addresses[dependency].port().map_or(STDIO_URL, |it| it.0).to_owned();
            let started = Milestone::InjectorStarted { dependency, proxy_url, upstream_url };
            recorder.lock().milestone(started);
        }
        recorder.lock().is_setting_up = false;
        Ok(())
    }
}

fn mock_failed(cause: io::Error) -> SetupError {
    let message = format!("the mock server could not start: {cause}");
    SetupError::Failed(Reason::DependencyStartFailed, message)
}
