//! The programs that a scenario runs: its workload, its service, and the dependencies that it starts.

use std::path::PathBuf;
use std::time::Duration;

use super::error::{Error, positive_duration, require};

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

/// A server that the harness starts before the workload and stops after it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ManagedProcess {
    pub(crate) program: Program,
    /// Ready on any 2xx or 3xx here. Without it, ready once the port accepts.
    pub(crate) readiness_path: Option<String>,
    pub(crate) readiness_timeout: Duration,
}

impl Program {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let Self { command, env, .. } = self;
        let is_named = command.first().is_some_and(|program| !program.is_empty());
        require(is_named, "command", "its first item must name a program")?;
        require(!command.iter().any(|part| part.contains('\0')), "command", "may not hold a NUL")?;
        let bad_name = env.iter().any(|(name, _)| name.is_empty() || name.contains(['=', '\0']));
        require(!bad_name, "env", "a name may not be empty or hold `=`; write `NAME: value`")?;
        require(!env.iter().any(|(_, value)| value.contains('\0')), "env", "may not hold a NUL")
    }

    /// Each line of its arguments and variables. Any of them may be a secret.
    pub(crate) fn given_text(&self) -> impl Iterator<Item = String> {
        let given = self.command.iter().skip(1).chain(self.env.iter().map(|(_, value)| value));
        given.flat_map(|text| text.lines()).map(str::to_owned)
    }
}

impl ManagedProcess {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.program.validate()?;
        let is_rooted = self.readiness_path.as_ref().is_none_or(|path| path.starts_with('/'));
        require(is_rooted, "path", "must start with `/`")?;
        positive_duration("timeout", self.readiness_timeout)
    }
}
