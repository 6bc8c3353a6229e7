use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// `agent.sh ATTEMPTS [PATH]`: asks until it gets a 200. It needs bash and no HTTP client.
const AGENT: &str = r#"
for attempt in $(seq "$1"); do
    exec 3<>"/dev/tcp/${CHAOS_TEST_ADDR/://}"
    printf 'POST %s HTTP/1.1\r\nhost: a\r\nconnection: close\r\nauthorization: Bearer %s\r\ncontent-length: %s\r\n\r\n%s' \
        "${2:-/customer/7}" "$TOKEN" "${#BODY}" "$BODY" >&3
    reply=$(cat <&3)
    echo "got ${reply:9:3}"
    [ "${reply:9:3}" = 200 ] && exit 0
done
echo "gave up" >&2
exit 1
"#;

/// A scenario whose agent makes up to that many attempts, against one 503.
pub fn against_a_503(attempts: u64) -> String {
    format!(
        "workload: {{ command: [bash, agent.sh, {attempts}] }}\n\
         fault: {{ type: http_error, status_code: 503 }}\n"
    )
}

/// A scenario whose workload is this shell script, which may hold no single quote.
pub fn shell(script: &str) -> String {
    format!("workload: {{ command: [sh, -c, '{script}'] }}\n")
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A folder to run the binary in.
pub struct Sandbox(TempDir);

/// What one invocation did.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap()).with("agent.sh", AGENT)
    }

    /// With `s.yaml` in it.
    pub fn of(scenario: impl AsRef<[u8]>) -> Self {
        Self::new().with("s.yaml", scenario)
    }

    pub fn with(self, relative: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), contents).unwrap();
        self
    }

    /// Empty if there is no such file.
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn run_folders(&self) -> Vec<PathBuf> {
        let entries = self.path(".chaos-test/runs").read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// A file of the only run.
    #[track_caller]
    pub fn artifact(&self, name: &str) -> String {
        let [folder] = self.run_folders().try_into().unwrap();
        std::fs::read_to_string(folder.join(name)).unwrap()
    }

    /// The only run's report, which `inspect` must accept.
    #[track_caller]
    pub fn report(&self) -> Value {
        self.run(&["inspect", self.run_folders()[0].to_str().unwrap()]).exits(0);
        serde_json::from_str(&self.artifact("report.json")).unwrap()
    }

    #[track_caller]
    pub fn event_types(&self) -> Vec<String> {
        let events = json_lines(&self.artifact("events.jsonl"));
        assert!(events.iter().zip(1..).all(|(event, sequence)| event["sequence"] == sequence));
        events.iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Through a program such as `nohup`, which is given the command to run.
    pub fn spawn_under(&self, wrapper: &[&str], arguments: &[&str]) -> Child {
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(env!("CARGO_BIN_EXE_chaos-test")).args(arguments);
        command.current_dir(self.path("")).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chaos-test"));
        command.args(arguments).current_dir(self.path(""));
        command.env_remove("CHAOS_TEST_SEED").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in stdout:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in stderr:\n{}\n{}",
            self.stderr,
            self.stdout
        );
        self
    }
}
