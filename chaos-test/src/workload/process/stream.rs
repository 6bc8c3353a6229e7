//! Names for the programs of a run, and for their logs.

use std::fmt;

/// The program that a stream belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Workload,
    Dependency {
        /// Empty for the unnamed one.
        name: String,
        /// The first dependency that a run starts has no name in its logs' file names.
        first: bool,
    },
}

/// The stdout or stderr of one program.
pub(crate) struct Stream {
    pub(crate) owner: Owner,
    pub(crate) is_stderr: bool,
}

impl Owner {
    /// Its stdout and stderr.
    pub(crate) fn streams(&self) -> [Stream; 2] {
        [false, true].map(|is_stderr| Stream { owner: self.clone(), is_stderr })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload => f.write_str("the workload"),
            Self::Dependency { name, .. } if name.is_empty() => f.write_str("the dependency"),
            Self::Dependency { name, .. } => write!(f, "the dependency `{name}`"),
        }
    }
}

impl Stream {
    /// Its log in a run's folder.
    pub(crate) fn file_name(&self) -> String {
        let log = if self.is_stderr { "stderr.log" } else { "stdout.log" };
        match &self.owner {
            Owner::Workload => log.to_owned(),
            Owner::Dependency { first: true, .. } => format!("dependency.{log}"),
            Owner::Dependency { name, .. } => {
                let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
                format!("dependency.{name}.{log}")
            }
        }
    }
}
