//! Servers that live as long as a test.

use std::fs::Permissions;
use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::INSTALL;

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

pub struct Database {
    pub url: String,
    child: Child,
    _folder: TempDir,
}

impl Database {
    pub fn postgres() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let versions = std::fs::read_dir("/usr/lib/postgresql").expect(INSTALL);
        let programs = versions.map(|version| version.unwrap().path().join("bin")).max();
        let (programs, path) = (programs.expect(INSTALL), folder.path().to_owned());
        let program = |name| {
            let mut command = Command::new(programs.join(name));
            if path.metadata().unwrap().uid() == 0 {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(&path).env("LC_ALL", "C").args(["-D", "data"]);
            command
        };
        let created = program("initdb").args(["-A", "trust", "-U", "test", "--no-sync"]).output();
        assert!(created.as_ref().expect(INSTALL).status.success(), "{created:?}");
        Self::start(folder, "ready to accept connections", |port| {
            let mut command = program("postgres");
            command.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", port]);
            command
        })
    }

    pub fn redis() -> Self {
        Self::start(tempfile::tempdir().unwrap(), "Ready to accept connections", |port| {
            let mut command = Command::new("redis-server");
            command.args(["--bind", "127.0.0.1", "--save", "", "--port", port]);
            command
        })
    }

    /// Tries again if something else takes the port first.
    fn start(folder: TempDir, ready: &str, command: impl Fn(&str) -> Command) -> Self {
        let mut log = String::new();
        for _ in 0..5 {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let (output, input) = io::pipe().unwrap();
            let mut child = (command(&address.port().to_string()).current_dir(&folder))
                .stdin(Stdio::null())
                .stdout(input.try_clone().unwrap())
                .stderr(input)
                .spawn()
                .expect(INSTALL);
            let mut output = BufReader::new(output);
            while output.read_line(&mut log).unwrap() > 0 {
                if log.contains(ready) {
                    std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
                    return Self { url: format!("tcp://{address}"), child, _folder: folder };
                }
            }
            child.wait().unwrap();
        }
        panic!("the server did not start:\n{log}");
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // Unlike SIGKILL, this lets PostgreSQL end its children and free its shared memory.
        _ = Command::new("sh").arg("-c").arg(format!("kill -INT {}", self.child.id())).status();
        _ = self.child.wait();
    }
}

/// A server on a runtime of its own.
pub struct InProcess {
    pub url: String,
    _runtime: Runtime,
}

impl InProcess {
    pub fn start<F>(serve: impl FnOnce(tokio::net::TcpListener) -> F) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(serve(listener));
        Self { url, _runtime: runtime }
    }
}
