//! The programs that a scenario runs: its workload, and the dependencies that it starts.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::Plan;
use super::error::{Error, require};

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

/// What follows `CHAOS_TEST_URL_` and `CHAOS_TEST_ADDR_` for a named dependency.
pub(crate) fn variable_suffix(dependency: &str) -> String {
    dependency.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

impl CommandWorkload {
    /// A variable that means no dependency, or two, would send traffic where no check looks.
    pub(crate) fn validate(&self, plan: &Plan) -> Result<(), Error> {
        let mut suffixes = BTreeSet::new();
        for suffix in plan.dependency_names().map(variable_suffix) {
            let problem =
                format!("two names give the one variable CHAOS_TEST_URL_{suffix}; rename one");
            require(suffixes.insert(suffix), "dependencies", &problem)?;
        }
        let Program { command, env, .. } = &self.program;
        command.iter().try_for_each(|word| known_variables("command", word, &suffixes))?;
        env.iter().try_for_each(|(_, value)| known_variables("env", value, &suffixes))
    }
}

fn known_variables(key: &'static str, text: &str, known: &BTreeSet<String>) -> Result<(), Error> {
    let is_unknown = |suffix: &&str| *suffix == variable_suffix(suffix) && !known.contains(*suffix);
    for prefix in ["${CHAOS_TEST_URL_", "${CHAOS_TEST_ADDR_"] {
        let mut used = text.split(prefix).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let Some(unknown) = used.find(is_unknown) else { continue };
        let valid: Vec<_> = known.iter().map(|suffix| format!("{prefix}{suffix}}}")).collect();
        let lead = if valid.is_empty() { "none is named" } else { "there are " };
        let problem =
            format!("{prefix}{unknown}}} means no dependency; {lead}{}", valid.join(", "));
        return Err(Error::invalid(key, problem));
    }
    Ok(())
}
