//! Holds programs' output in memory, since a test's folder is written only once it has a verdict.

use std::io::{self, Write};
use std::sync::Mutex;

use super::Watcher;
use super::artifacts::Logs;
use crate::lock::lock;
use crate::workload::process::{Captured, Sink, Stream};

#[derive(Default)]
pub(crate) struct OutputCollector(pub(super) Mutex<Logs>);

impl Watcher for OutputCollector {
    /// A command's prints are shown on failure, as those of a Rust workload are.
    fn sink(&self, stream: &Stream) -> Sink {
        let echo: fn(&str) = match stream.is_stderr {
            true => |line| _ = writeln!(io::stderr(), "{line}"),
            false => |line| _ = writeln!(io::stdout(), "{line}"),
        };
        Sink { echo: stream.is_workload.then(|| std::sync::Arc::new(echo) as _), ..Sink::default() }
    }

    fn closed(&self, stream: &Stream, captured: &Captured) {
        lock(&self.0).insert(stream.file_name.clone(), captured.bytes());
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
