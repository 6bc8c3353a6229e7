//! A dependency as a test declares it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::mock::{IntoMocks, MockSource};
use crate::plan::error::require;
use crate::plan::{
    Error, Host, ManagedProcess, PlannedDependency, Program, Scheme, Transport, Upstream,
};
use crate::recording::{Capture, Index};

/// Stands for a free port in the address of a dependency that the harness starts.
const FREE_PORT: &str = "${CHAOS_TEST_PORT}";

/// A service that the workload needs, with a proxy of its own in front of it.
///
/// With neither mocks nor an upstream, it answers every request with `200 {}`.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let experiment = Experiment::new()
///     .dependency(Dependency::new("llm").mock(llm::openai([Reply::text("hello")])))
///     .dependency(Dependency::new("shop").upstream("http://127.0.0.1:8080/api"));
/// ```
#[must_use]
pub struct Dependency {
    pub(crate) name: String,
    pub(crate) mocks: Option<Vec<MockSource>>,
    pub(crate) upstream: Option<String>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) keep_host: bool,
    pub(crate) managed: Option<ManagedProcess>,
    pub(crate) is_stdio: bool,
    /// A real stdio server. Its command is empty until `command` gives one.
    pub(crate) server: Option<Program>,
    pub(crate) host: Option<Result<Host, Error>>,
    /// The recorded calls that answer in place of a real server.
    pub(super) replay: Option<Arc<Index>>,
    /// Takes its calls while a recording is made.
    pub(super) capture: Option<Capture>,
}

impl Dependency {
    /// The name by which [`Chaos::url_of`](crate::Chaos::url_of) and targets know it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            mocks: None,
            upstream: None,
            ca_file: None,
            keep_host: false,
            managed: None,
            is_stdio: false,
            server: None,
            host: None,
            replay: None,
            capture: None,
        }
    }

    /// Mounts mocks on its wiremock server. A request that none matches gets 404.
    pub fn mock(mut self, mocks: impl IntoMocks) -> Self {
        self.mocks.get_or_insert_default().extend(mocks.into_sources().0);
        self
    }

    /// Like [`mock`](Self::mock), for a workload that is run more than once.
    pub fn mock_with<M: IntoMocks>(mut self, make: impl Fn() -> M + Send + Sync + 'static) -> Self {
        self.mocks.get_or_insert_default().push(MockSource::from_fn(make));
        self
    }

    /// Forwards to a real service: `http://`, `https://` (with the `tls` feature) or `tcp://`.
    ///
    /// The URL's path is put before each forwarded path. Targets do not include it.
    pub fn upstream(mut self, url: impl Into<String>) -> Self {
        self.upstream = Some(url.into());
        self
    }

    /// Trusts the certificates in this PEM file, besides the system's, for an `https://` upstream.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_file = Some(path.into());
        self
    }

    /// Sends the upstream the client's `Host`, and not its own.
    ///
    /// The links that it builds from `Host` then lead through the proxy, and a signature that
    /// covers `Host` holds. A server that picks its site by `Host` needs this off, as it is by default.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let store = Dependency::new("store").upstream("http://127.0.0.1:9000").keep_host(true);
    /// ```
    pub fn keep_host(mut self, keep_host: bool) -> Self {
        self.keep_host = keep_host;
        self
    }

    /// Lets a client reach it by its real URL, through [`Chaos::proxy_url`](crate::Chaos::proxy_url).
    ///
    /// It is a name such as `api.example.com`, perhaps with a port. It needs the `tls` feature.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let model = Dependency::new("llm").mock(llm::openai([Reply::text("hello")])).host("api.openai.com");
    /// ```
    pub fn host(mut self, host: impl AsRef<str>) -> Self {
        let problem = "it needs chaos-test's `tls` feature";
        let is_possible = require(cfg!(feature = "tls"), "host", problem);
        self.host = Some(is_possible.and_then(|()| Host::parse(host.as_ref())));
        self
    }

    /// Serves its [`mcp::server`](crate::mcp::server) over stdio, and not over HTTP.
    ///
    /// The client starts [`Chaos::command_of`](crate::Chaos::command_of) as its server. Each start
    /// is a fresh server, and ends with the run. It needs a Unix system.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let tools = Dependency::new("tools").mock(mcp::server([MockTool::new("refund", "paid")])).stdio();
    /// ```
    pub fn stdio(mut self) -> Self {
        self.is_stdio = true;
        self
    }

    /// Makes it a real MCP server over [stdio](Self::stdio): a program and its arguments, with no shell.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let files = Dependency::new("files").command(["python", "server.py"]).env([("ROOT", "/data")]);
    /// ```
    pub fn command(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.server_mut().command = command.into_iter().map(Into::into).collect();
        self.stdio()
    }

    /// The folder that its [`command`](Self::command) runs in: the test's own, by default.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.server_mut().cwd = folder.into();
        self
    }

    /// Adds to the environment of its [`command`](Self::command), which is otherwise the test's own.
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.server_mut().env.extend(variables);
        self
    }

    fn server_mut(&mut self) -> &mut Program {
        self.server.get_or_insert(Program { command: Vec::new(), cwd: ".".into(), env: Vec::new() })
    }

    pub(super) fn takes_any_host(&self) -> bool {
        matches!(self.host, Some(Ok(Host::Any)))
    }

    /// Whether a real server answers it.
    pub(crate) fn is_real(&self) -> bool {
        self.upstream.is_some() || self.server.is_some() || self.takes_any_host()
    }

    /// The program that the harness starts for it, if any.
    pub(crate) fn program(&self) -> Option<&Program> {
        self.managed.as_ref().map(|managed| &managed.program).or(self.server.as_ref())
    }

    #[cfg(feature = "scenarios")]
    pub(crate) fn managed(mut self, process: ManagedProcess) -> Self {
        self.managed = Some(process);
        self
    }

    pub(super) fn wants_a_free_port(&self) -> bool {
        self.managed.is_some() && self.upstream.as_ref().is_some_and(|url| url.contains(FREE_PORT))
    }

    /// Its upstream, with `free_port` in the place of [`FREE_PORT`].
    pub(crate) fn address(&self, free_port: u16) -> Result<Option<Upstream>, Error> {
        let parse = |url: &str| match self.managed {
            Some(_) => Upstream::parse(&url.replace(FREE_PORT, &free_port.to_string())),
            None => Upstream::parse(url),
        };
        let upstream = self.upstream.as_deref().map(parse).transpose()?;
        Ok(upstream.map(|upstream| Upstream { keeps_host: self.keep_host, ..upstream }))
    }

    pub(crate) fn validate(&self) -> Result<PlannedDependency, Error> {
        let scheme = self.address(1)?.map(|upstream| upstream.scheme);
        let problem = "a dependency has mocks or an upstream, not both; add another dependency";
        require(scheme.is_none() || self.mocks.is_none(), "upstream", problem)?;
        let is_https = scheme == Some(Scheme::Https);
        require(
            self.ca_file.is_none() || is_https || self.takes_any_host(),
            "ca_file",
            "it is for an https:// upstream",
        )?;
        let has_a_host = is_https || scheme == Some(Scheme::Http);
        let problem = "it is for an http:// or https:// upstream";
        require(!self.keep_host || has_a_host, "keep_host", problem)?;
        self.mocks.iter().flatten().try_for_each(MockSource::validate)?;
        let transport = match scheme {
            _ if self.is_stdio || self.server.is_some() => self.validate_stdio()?,
            Some(Scheme::Tcp) => Transport::Tcp,
            _ => Transport::Http,
        };
        let host = self.validate_host(transport)?;
        Ok(PlannedDependency { name: self.name.clone(), transport, host, is_real: self.is_real() })
    }

    fn validate_host(&self, transport: Transport) -> Result<Option<Host>, Error> {
        let Some(host) = self.host.clone().transpose()? else { return Ok(None) };
        require(transport == Transport::Http, "host", "only an HTTP dependency has one")?;
        let doubles_a_path =
            |it: &Upstream| !it.base_path.is_empty() && host.distance(it).is_some();
        let problem =
            "the client sends that host its whole path, so give the upstream's URL with none";
        require(!self.address(1)?.as_ref().is_some_and(doubles_a_path), "host", problem)?;
        Ok(Some(host))
    }

    fn validate_stdio(&self) -> Result<Transport, Error> {
        require(self.is_stdio, "command", "`cwd` and `env` belong to it, and there is none")?;
        require(
            self.upstream.is_none(),
            "upstream",
            "a stdio server has no URL; give its `command`",
        )?;
        match &self.server {
            Some(program) => {
                let problem =
                    "a dependency has mocks or a command, not both; add another dependency";
                require(self.mocks.is_none(), "command", problem)?;
                program.validate()?;
            }
            None if self.replay.is_some() => {}
            None => _ = MockSource::only_mcp_server(self.mocks.as_deref().unwrap_or_default())?,
        }
        Ok(Transport::Stdio)
    }

    /// None if it holds a mock that can serve only one run.
    pub(crate) fn try_clone(&self) -> Option<Self> {
        let mocks = match &self.mocks {
            Some(mocks) => Some(mocks.iter().map(MockSource::try_clone).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self {
            name: self.name.clone(),
            mocks,
            upstream: self.upstream.clone(),
            ca_file: self.ca_file.clone(),
            keep_host: self.keep_host,
            managed: self.managed.clone(),
            is_stdio: self.is_stdio,
            server: self.server.clone(),
            host: self.host.clone(),
            replay: self.replay.clone(),
            capture: self.capture.clone(),
        })
    }
}

impl fmt::Debug for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dependency").field("name", &self.name).finish_non_exhaustive()
    }
}
