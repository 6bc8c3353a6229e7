//! The workload's handle on its run.

use std::fmt;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wiremock::MockServer;

use super::interception::Interception;
use crate::judge::pairing_so_far;
use crate::mock::MockHost;
use crate::plan::{Call, CommandWorkload, Error, Rule, Target};
use crate::proxy::{CallError, Proxy};
use crate::tracer::Tracer;
use crate::workload::process::{ProxyAddress, Variables};

/// A workload's handle on its run: where the proxies are, and what has passed through them.
///
/// It is cheap to clone, `Send` and `'static`. A mistake in using it, such as an unknown
/// dependency's name, panics and makes the run an [`Error`] rather than a verdict.
///
/// ```
/// use chaos_test::prelude::*;
///
/// Experiment::new().run(async |chaos: Chaos| {
///     reqwest::get(format!("{}/health", chaos.url())).await?;
///     assert_eq!(chaos.calls_to("GET /health").len(), 1);
///     anyhow::Ok(())
/// })?.assert();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Chaos(pub(super) Arc<RunState>);

pub(super) struct RunState {
    pub(super) proxy: Arc<Proxy>,
    /// In the order of the plan's dependencies, as is `mock_hosts`.
    pub(super) addresses: Vec<ProxyAddress>,
    pub(super) mock_hosts: Vec<Option<MockHost>>,
    pub(super) interception: Option<Interception>,
    pub(super) service_url: Option<String>,
    pub(super) tracer: Option<Tracer>,
    pub(super) params: Value,
}

impl RunState {
    /// Names the addresses at which a program reaches the harness.
    pub(super) fn tell_the_tracer(&self) {
        let Some(tracer) = &self.tracer else { return };
        let mut ports = Vec::from_iter(self.interception.as_ref().map(|it| it.address.port()));
        let mut folders = Vec::new();
        for address in &self.addresses {
            match address {
                ProxyAddress::Port { addr, .. } => ports.push(addr.port()),
                ProxyAddress::Command(bridge) => folders.extend(bridge.parent().map(Into::into)),
            }
        }
        tracer.expect_connections(&ports, &folders);
    }

    /// What the program under test is told: a command workload, or a service.
    pub(super) fn agent_variables(
        &self,
        command: Option<&CommandWorkload>,
        run_id: &str,
    ) -> Variables {
        let (recorder, service_url) = (&self.proxy.recorder, self.service_url.as_deref());
        let variables = Variables::of_run(&recorder.plan, &self.addresses)
            .for_agent(command.and_then(|it| it.proxy_url_env.as_deref()), run_id)
            .with_service(service_url)
            .with_defaults(&recorder.plan.recorded_keys)
            .in_network(&recorder.network)
            .traced_by(self.tracer.clone());
        match &self.interception {
            Some(it) => it.add_to(variables, &recorder.plan, &self.addresses, service_url),
            None => variables,
        }
    }
}

impl Chaos {
    /// The base URL of the first dependency's proxy, with no trailing slash. One over stdio has no
    /// URL, and is passed over.
    #[track_caller]
    pub fn url(&self) -> String {
        self.port_of(self.first_with_a_port()).0.to_owned()
    }

    /// The base URL of this dependency's proxy.
    #[track_caller]
    pub fn url_of(&self, dependency: &str) -> String {
        self.port_of(self.index_of(dependency)).0.to_owned()
    }

    /// The address of the first dependency's proxy.
    #[track_caller]
    pub fn addr(&self) -> SocketAddr {
        self.port_of(self.first_with_a_port()).1
    }

    /// The address of this dependency's proxy.
    #[track_caller]
    pub fn addr_of(&self, dependency: &str) -> SocketAddr {
        self.port_of(self.index_of(dependency)).1
    }

    /// What the client is to start as this [stdio](crate::Dependency::stdio) dependency's server.
    ///
    /// It takes no arguments, so [`get_program`](Command::get_program) is all that a client's
    /// configuration needs. It can be started any number of times.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    /// use std::{io::Write, process::Stdio};
    ///
    /// let tools = Dependency::new("tools").mock(mcp::server([MockTool::new("refund", "paid")])).stdio();
    /// Experiment::new().dependency(tools).run_blocking(|chaos| {
    ///     let mut server = chaos.command_of("tools").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    ///     let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "refund" } });
    ///     writeln!(server.stdin.take().unwrap(), "{call}")?;
    ///     assert!(String::from_utf8(server.wait_with_output()?.stdout)?.contains("paid"));
    ///     anyhow::Ok(())
    /// })?.assert();
    /// # anyhow::Ok(())
    /// ```
    #[track_caller]
    pub fn command_of(&self, dependency: &str) -> Command {
        self.or_panic(match &self.0.addresses[self.index_of(dependency)] {
            ProxyAddress::Command(path) => Ok(Command::new(path)),
            ProxyAddress::Port { .. } => {
                let problem = format!("{dependency:?} has a URL; give it `stdio()` or a `command`");
                Err(Error::invalid("dependency", problem))
            }
        })
    }

    /// The forward proxy, through which a client reaches each dependency by its
    /// [host](crate::Dependency::host).
    #[track_caller]
    pub fn proxy_url(&self) -> String {
        format!("http://{}", self.interception().address)
    }

    /// The certificate of this run's authority, which a client of [`proxy_url`](Self::proxy_url)
    /// must trust.
    #[track_caller]
    pub fn ca_pem(&self) -> String {
        let missing = || Error::invalid("host", "an authority needs chaos-test's `tls` feature");
        self.or_panic(self.interception().ca_pem.clone().ok_or_else(missing))
    }

    #[track_caller]
    fn interception(&self) -> &Interception {
        let problem = "no dependency has one, so there is no forward proxy; use `url`";
        self.or_panic(self.0.interception.as_ref().ok_or_else(|| Error::invalid("host", problem)))
    }

    /// The base URL of the test's [`Service`](crate::Service), with no trailing slash.
    #[track_caller]
    pub fn service_url(&self) -> String {
        let missing = || Error::invalid("service", "this test has none, so it has no URL");
        self.or_panic(self.0.service_url.clone().ok_or_else(missing))
    }

    /// The wiremock server behind the first dependency, to mount mocks on or read requests from.
    ///
    /// Its own `uri()` bypasses the proxy: give the client [`url`](Self::url).
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// use wiremock::{Mock, ResponseTemplate, matchers};
    ///
    /// Experiment::new().run(async |chaos: Chaos| {
    ///     let created = Mock::given(matchers::any()).respond_with(ResponseTemplate::new(201));
    ///     chaos.mock_server().register(created).await;
    ///     assert_eq!(reqwest::get(chaos.url()).await?.status(), 201);
    ///     anyhow::Ok(())
    /// })?.assert();
    /// # anyhow::Ok(())
    /// ```
    #[track_caller]
    pub fn mock_server(&self) -> &MockServer {
        self.server_behind(self.first_with_a_port())
    }

    /// The wiremock server behind this dependency.
    #[track_caller]
    pub fn mock_server_of(&self, dependency: &str) -> &MockServer {
        self.server_behind(self.index_of(dependency))
    }

    /// Keeps the virtual clock still until `work` ends, for I/O that bypasses the proxy. Without
    /// this, a timeout around that I/O fires at once. On the real clock it only awaits `work`.
    ///
    /// No virtual timer can end meanwhile, so `work` must not sleep or wait out a fault.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// Experiment::new().clock(Clock::Virtual).run(async |chaos: Chaos| {
    ///     let direct = reqwest::Client::new().get(chaos.mock_server().uri()).timeout(secs(5));
    ///     chaos.hold_clock(direct.send()).await.map(drop)
    /// })?.assert();
    /// # Ok::<(), Error>(())
    /// ```
    pub async fn hold_clock<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.proxy.recorder.clock.hold_during(work).await
    }

    /// Switches a rule on until the guard is dropped. Its schedule counts from now, and it is
    /// judged like any other rule.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// Experiment::new().expect(Expect::recovers()).run(async |chaos: Chaos| {
    ///     let outage = chaos.inject(Rule::new(Fault::http_error(503)).schedule(1..));
    ///     assert_eq!(reqwest::get(chaos.url()).await?.status(), 503);
    ///     drop(outage);
    ///     assert_eq!(reqwest::get(chaos.url()).await?.status(), 200);
    ///     anyhow::Ok(())
    /// })?.assert();
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn inject(&self, rule: impl Into<Rule>) -> Injection {
        let (rule, proxy) = (rule.into(), &self.0.proxy);
        self.or_panic(proxy.recorder.plan.validate_rule(&rule));
        Injection { rule: proxy.switch_on(rule), proxy: Arc::clone(proxy) }
    }

    /// The calls so far, in the order of their first attempts.
    pub fn calls(&self) -> Vec<Call> {
        let recorder = &self.0.proxy.recorder;
        recorder.read(|log| log.calls(&recorder.plan, &pairing_so_far(&recorder.plan, log)))
    }

    /// The calls so far that match `target`.
    ///
    /// A target that looks into JSON needs the bodies, of which a run keeps the first 16 MiB.
    #[track_caller]
    pub fn calls_to(&self, target: impl Into<Target>) -> Vec<Call> {
        let (target, recorder) = (target.into(), &self.0.proxy.recorder);
        self.or_panic(target.validate().and_then(|()| recorder.plan.validate_reach(&target)));
        let calls = recorder.read(|log| {
            log.calls_to(&recorder.plan, &pairing_so_far(&recorder.plan, log), &target)
        });
        let problem = "it looks into a body that was too large to keep; match the path or a header";
        self.or_panic(calls.ok_or_else(|| Error::invalid("target", problem)))
    }

    /// The `params` of the scenario that is running this workload.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// // A scenario says `params: { retries: 5 }`.
    /// #[derive(Default, serde::Deserialize)]
    /// #[serde(default)]
    /// struct Params {
    ///     retries: u32,
    /// }
    ///
    /// // With no scenario, it gets the defaults.
    /// Experiment::new().run_blocking(|chaos| assert_eq!(chaos.params::<Params>().retries, 0))?.assert();
    /// # anyhow::Ok(())
    /// ```
    #[track_caller]
    pub fn params<T: DeserializeOwned>(&self) -> T {
        // With no `params`, a struct whose fields all have defaults is as good as `None`.
        let parsed = T::deserialize(&self.0.params).or_else(|cause| match self.0.params {
            Value::Null => T::deserialize(Value::Object(Default::default())),
            _ => Err(cause),
        });
        let wanted = std::any::type_name::<T>();
        self.or_panic(parsed.map_err(|cause| {
            Error::invalid("params", format!("they do not fit {wanted}: {cause}"))
        }))
    }

    /// Runs a fallible future that is no network call, under the rules that target
    /// [`Target::call`]. All futures of one name are the same call.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    ///
    /// let experiment = Experiment::new().fault(Fault::http_error(503)).target(Target::call("search"));
    /// experiment.run(async |chaos: Chaos| {
    ///     let search = || chaos.call("search", async { "42".parse::<u32>() });
    ///     match search().await {
    ///         Err(CallError::Injected { status: Some(503), .. }) => search().await,
    ///         other => other,
    ///     }
    /// })?.assert();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn call<T, E, F>(
        &self,
        name: &str,
        future: F,
    ) -> impl Future<Output = Result<T, CallError<E>>> + use<T, E, F>
    where
        F: Future<Output = Result<T, E>>,
    {
        let (proxy, name) = (Arc::clone(&self.0.proxy), name.to_owned());
        async move { proxy.call(&name, future).await }
    }

    #[track_caller]
    fn index_of(&self, name: &str) -> usize {
        let plan = &self.0.proxy.recorder.plan;
        let unknown = || Error::invalid("dependency", plan.no_such_dependency(name));
        self.or_panic(plan.dependency_named(name).ok_or_else(unknown))
    }

    fn first_with_a_port(&self) -> usize {
        self.0.addresses.iter().position(|address| address.port().is_some()).unwrap_or(0)
    }

    #[track_caller]
    fn port_of(&self, dependency: usize) -> (&str, SocketAddr) {
        let problem = "one over stdio has no URL and no mock server; use `command_of`";
        let port = self.0.addresses[dependency].port();
        self.or_panic(port.ok_or_else(|| Error::invalid("dependency", problem)))
    }

    #[track_caller]
    fn server_behind(&self, dependency: usize) -> &MockServer {
        self.port_of(dependency);
        let problem = "this dependency has an upstream or a recording, and so no mock server";
        let host = self.0.mock_hosts[dependency].as_ref();
        self.or_panic(host.ok_or_else(|| Error::invalid("upstream", problem))).share()
    }

    /// Makes a misuse the run's error, so that catching the panic cannot hide it.
    #[track_caller]
    fn or_panic<T>(&self, result: Result<T, Error>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => {
                self.0.proxy.recorder.lock().refuse(error.clone());
                panic!("{error}")
            }
        }
    }
}

impl fmt::Debug for Chaos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chaos").finish_non_exhaustive()
    }
}

/// Keeps a rule switched on. See [`Chaos::inject`].
#[must_use = "the rule is switched off when this is dropped; bind it, as in `let _outage = ..`"]
pub struct Injection {
    proxy: Arc<Proxy>,
    rule: Option<usize>,
}

impl Drop for Injection {
    fn drop(&mut self) {
        if let Some(rule) = self.rule {
            self.proxy.switch_off(rule);
        }
    }
}

impl fmt::Debug for Injection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Injection").finish_non_exhaustive()
    }
}
