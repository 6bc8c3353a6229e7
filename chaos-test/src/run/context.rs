//! Names the test that a run belongs to, and gives each run its id.

use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::report::Heading;

/// In a [`Context::rerun`], this stands for the run's id. No path or name holds a NUL.
pub(crate) const RUN_ID: &str = "\0";

#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    /// The test's name, such as `survives::throttled`.
    pub(crate) name: String,
    /// `file:line`.
    pub(crate) location: Option<String>,
    /// A command that runs this test alone.
    pub(crate) rerun: Option<String>,
    /// The exact bytes of the scenario file, to be copied into the run's folder.
    pub(crate) scenario: Option<Vec<u8>>,
}

impl Context {
    /// libtest names each test's thread after it.
    #[track_caller]
    pub(crate) fn of_caller() -> Self {
        let (thread, caller) = (std::thread::current(), Location::caller());
        Self {
            name: thread.name().filter(|name| *name != "main").unwrap_or("experiment").to_owned(),
            location: Some(format!("{}:{}", caller.file(), caller.line())),
            ..Self::default()
        }
    }

    /// For a run that starts now.
    pub(crate) fn heading(&self, workload_name: &str) -> Heading {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let started_at = SystemTime::now();
        let time =
            humantime::format_rfc3339_seconds(started_at).to_string().replace(['-', ':'], "");
        let run = (started_at, std::process::id(), RUNS.fetch_add(1, Ordering::Relaxed));
        let unique = RandomState::new().hash_one(run) as u32;
        let run_id = format!("{time}-{unique:08x}");
        Heading {
            rerun: self.rerun.as_ref().map(|command| command.replace(RUN_ID, &run_id)),
            run_id,
            started_at,
            name: self.name.clone(),
            workload_name: workload_name.to_owned(),
            location: self.location.clone(),
            folder: None,
        }
    }
}

/// `text` as one word of a shell command, for a [`Context::rerun`].
#[cfg(feature = "scenarios")]
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
