//! One client in each of several languages, for the tests here and for the benchmarks.
//!
//! Each takes a URL, a timeout and a first wait in seconds, and `obey` or `ignore` for hints. It makes
//! up to five attempts, and doubles its wait. A timeout of 0 is none.

use std::path::Path;
use std::process::Command;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/tests/clock/clients");
pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/.tools");

/// The command that starts it. One that has to be compiled is put in `folder`.
pub fn client(name: &str, folder: &Path) -> Vec<String> {
    let (source, built) = (|file| format!("{SOURCES}/{file}"), folder.join("client"));
    let built = built.to_str().unwrap();
    let words = |words: &[&str]| Vec::from_iter(words.iter().map(|it| it.to_string()));
    let compile = |command: &mut Command| {
        let output = command.output().expect("a compiler is missing: run tests/interop/setup/*.sh");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    match name {
        "node" => words(&[&format!("{TOOLS}/intercepted/bin/node"), &source("client.mjs")]),
        "shell" => words(&["sh", &source("client.sh")]),
        "static" => {
            let flags = ["--edition=2024", "-O", "-Ctarget-feature=+crt-static", "-o", built];
            compile(Command::new("rustc").args(flags).arg(source("client.rs")));
            words(&[built])
        }
        "go" => {
            let mut go = Command::new(format!("{TOOLS}/clock/bin/go"));
            go.envs([("GOTOOLCHAIN", "local"), ("GOPROXY", "off"), ("CGO_ENABLED", "0")]);
            go.env("GOCACHE", format!("{TOOLS}/clock/cache")).env("XDG_CONFIG_HOME", folder);
            compile(go.args(["build", "-o", built, &source("client.go")]));
            words(&[built])
        }
        "java" => {
            compile(Command::new("javac").arg("-d").arg(folder).arg(source("Client.java")));
            words(&["java", "-cp", folder.to_str().unwrap(), "Client"])
        }
        style => words(&[&format!("{TOOLS}/agents/bin/python"), &source("client.py"), style]),
    }
}
