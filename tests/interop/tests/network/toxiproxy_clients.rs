use std::path::{Path, PathBuf};
use std::process::Command;

use crate::INSTALL;
use crate::process::Serve;

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn drives_the_server(mut interpreter: Command, script: &str) {
    let serve = Serve::start(Command::new(env!("CARGO_BIN_EXE_chaos-test-interop")), &[]);
    interpreter.arg(here("tests/network").join(script)).arg(&serve.url).env("NO_PROXY", "*");
    let output = interpreter.output().expect(INSTALL);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && output.stdout == b"done\n", "{stderr}");
}

#[test]
fn toxiproxy_python_works_unchanged() {
    drives_the_server(Command::new(here(".tools/network/python/bin/python")), "client.py");
}

#[test]
fn toxiproxy_node_client_works_unchanged() {
    let modules = here(".tools/network/node_modules");
    assert!(modules.exists(), "{INSTALL}");
    let mut node = Command::new("node");
    node.env("NODE_PATH", modules);
    drives_the_server(node, "client.cjs");
}
