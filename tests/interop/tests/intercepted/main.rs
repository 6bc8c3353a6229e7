//! Clients that others wrote keep their real URLs, with only loopback in reach.

mod clients;
#[path = "../explored/offline.rs"]
mod offline;
mod recorded;
mod tls_server;

use std::process::Command;
use std::{env, fs};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/intercepted");
const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools");

/// Gives all that it printed. `offline` has given this process a folder of its own.
#[track_caller]
fn chaos_test(
    arguments: &str,
    command: &[&str],
    variables: &[(&str, &str)],
    status: i32,
) -> String {
    let is_installed = fs::exists(format!("{TOOLS}/intercepted/installed")).unwrap();
    assert!(is_installed, "the clients are missing: run tests/interop/setup/intercepted.sh");
    let output = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"))
        .args(arguments.split(' '))
        .args(command)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}
