//! Follows a run under `cargo test`, whose folder is written only once the verdict is known.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::Watcher;
#[cfg(feature = "scenarios")]
use crate::workload::process::{Captured, Owner, Sink, Stream};

/// Keeps each program's output under the name of its log.
#[derive(Default)]
pub(super) struct Keeper(Mutex<BTreeMap<String, Vec<u8>>>);

impl Keeper {
    pub(super) fn take_logs(&self) -> BTreeMap<String, Vec<u8>> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[cfg(not(feature = "scenarios"))]
impl Watcher for Keeper {}

#[cfg(feature = "scenarios")]
impl Watcher for Keeper {
    /// A command's prints are shown on failure, as those of a Rust workload are.
    fn sink(&self, stream: &Stream) -> Sink {
        use std::io::Write;

        let echo: fn(&str) = match stream.is_stderr {
            true => |line| _ = writeln!(std::io::stderr(), "{line}"),
            false => |line| _ = writeln!(std::io::stdout(), "{line}"),
        };
        Sink { file: None, echo: (stream.owner == Owner::Workload).then(|| Box::new(echo) as _) }
    }

    fn closed(&self, stream: &Stream, captured: &Captured) {
        let mut logs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        logs.insert(stream.file_name(), captured.bytes());
    }
}

#[cfg(all(test, unix, feature = "scenarios"))]
mod tests {
    use crate::Experiment;
    use crate::plan::{CommandWorkload, Program};
    use crate::run::Workload;

    #[test]
    fn a_command_that_fails_in_a_test_leaves_its_logs() {
        let run = |script: &str| {
            let command = ["sh", "-c", script].map(str::to_owned).to_vec();
            let program = Program { command, cwd: ".".into(), env: Vec::new() };
            let workload = CommandWorkload { program, name: None, proxy_url_env: None };
            Experiment::new().run_workload(&Workload::Command(workload)).unwrap()
        };
        let folder = run("echo out; echo err >&2; exit 1").heading.folder.unwrap().unwrap();
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        assert_eq!([read("stdout.log"), read("stderr.log")], ["out\n", "err\n"]);
        assert!(read("report.json").contains(r#""stderr": "stderr.log""#));
    }
}
