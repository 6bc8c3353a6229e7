//! The output streams of a run's programs, and the names of their logs.

/// The stdout or stderr of one program.
pub(crate) struct Stream {
    /// Its log in a run's folder.
    pub(crate) file_name: String,
    pub(crate) is_workload: bool,
    pub(crate) is_stderr: bool,
}

impl Stream {
    pub(crate) fn of_workload() -> [Self; 2] {
        Self::stdout_and_stderr("", true)
    }

    pub(crate) fn of_service() -> [Self; 2] {
        Self::stdout_and_stderr("service.", false)
    }

    /// The first dependency that a run starts has no name in its logs' file names.
    pub(crate) fn of_dependency(name: &str, is_first: bool) -> [Self; 2] {
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let prefix = if is_first { "dependency." } else { &format!("dependency.{name}.") };
        Self::stdout_and_stderr(prefix, false)
    }

    /// Its stderr.
    pub(crate) fn of_stdio_server(name: &str) -> Self {
        let [_, stderr] = Self::of_dependency(if name.is_empty() { "stdio" } else { name }, false);
        stderr
    }

    fn stdout_and_stderr(prefix: &str, is_workload: bool) -> [Self; 2] {
        [("stdout", false), ("stderr", true)].map(|(name, is_stderr)| Self {
            file_name: format!("{prefix}{name}.log"),
            is_workload,
            is_stderr,
        })
    }
}
