//! The other programs that benchmarks start.

use std::process::{Command, Stdio};

/// The `chaos-test` binary of this build.
pub fn chaos_test() -> Command {
    Command::new(std::env::current_exe().unwrap().with_file_name("chaos-test"))
}

pub fn cargo() -> Command {
    Command::new(env!("CARGO"))
}

/// Runs a command that must succeed, and gives all that it printed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} ended with {}:\n{text}", output.status);
    text
}
