use std::path::PathBuf;
use std::time::Duration;

/// A program to run, with no shell. `${CHAOS_TEST_*}` in `command` and `env` is not yet expanded.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Program {
    pub(crate) command: Vec<String>,
    pub(crate) cwd: PathBuf,
    /// Added to the parent's environment.
    pub(crate) env: Vec<(String, String)>,
}

/// A workload that is a program.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct CommandWorkload {
    pub(crate) program: Program,
    pub(crate) name: Option<String>,
    /// One more variable that gets the first dependency's proxy URL.
    pub(crate) proxy_url_env: Option<String>,
}

/// A dependency that the harness starts before the workload and stops after it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ManagedProcess {
    pub(crate) program: Program,
    /// Ready on any 2xx or 3xx here. Without it, ready once the port accepts.
    pub(crate) readiness_path: Option<String>,
    pub(crate) readiness_timeout: Duration,
}
