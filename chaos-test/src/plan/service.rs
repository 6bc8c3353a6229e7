//! The program under test, when it is a server.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::error::Error;
use super::{ManagedProcess, Plan, Program, secs};

/// An agent's framework can take many seconds to load, and longer beside other runs.
pub(crate) const SERVICE_READINESS_TIMEOUT: Duration = secs(30);

/// An agent that is a server. It is started afresh for each run, and the workload drives it at
/// [`Chaos::service_url`](crate::Chaos::service_url).
///
/// The faults strike its calls to the dependencies, and never the requests that it gets. It must
/// listen on 127.0.0.1 at `$CHAOS_TEST_PORT`, and it finds its dependencies at `$CHAOS_TEST_URL` and
/// `$CHAOS_TEST_URL_<NAME>`. Written as `${NAME}`, these are expanded in its command and in `env`.
///
/// It is not in the prelude, where its name would clash with many a crate's own.
///
/// ```no_run
/// use chaos_test::Service;
/// use chaos_test::prelude::*;
///
/// let agent = Service::new(["python", "app.py", "--port", "${CHAOS_TEST_PORT}"])
///     .env("SHOP_URL", "${CHAOS_TEST_URL}")
///     .readiness_path("/health");
/// Experiment::new()
///     .service(agent)
///     .fault(Fault::http_error(503))
///     .run(async |chaos: Chaos| {
///         reqwest::get(chaos.service_url() + "/ask").await?.error_for_status()?.text().await
///     })?
///     .assert();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Service(pub(crate) ManagedProcess);

impl Service {
    /// The program and its arguments. No shell is involved.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self(ManagedProcess {
            program: Program { command, cwd: ".".into(), env: Vec::new() },
            readiness_path: None,
            readiness_timeout: SERVICE_READINESS_TIMEOUT,
        })
    }

    /// The folder to run in: the test's own, by default.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.program.cwd = folder.into();
        self
    }

    /// Adds a variable to the environment that it inherits.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.program.env.push((name.into(), value.into()));
        self
    }

    /// It is ready on any 2xx or 3xx from this path. By default, once its port accepts.
    pub fn readiness_path(mut self, path: impl Into<String>) -> Self {
        self.0.readiness_path = Some(path.into());
        self
    }

    /// How long it may take to be ready, unless a fault has struck it: 30 s, by default.
    pub fn readiness_timeout(mut self, timeout: Duration) -> Self {
        self.0.readiness_timeout = timeout;
        self
    }

    pub(crate) fn validate(&self, plan: &Plan) -> Result<(), Error> {
        self.0.validate()?;
        plan.validate_variables(&self.0.program)
    }
}

/// Its arguments and its environment may be secrets.
impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}
