//! The command line.

mod output;
mod progress;
mod signals;
mod status;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use status::Status;

const EXIT_STATUSES: &str = "Exit status: 0 every expectation met, 1 one was not, 2 invalid input, \
                             3 set-up or internal failure, 130 interrupted.";

/// Prove that an AI agent, or any retry code, recovers when its dependencies fail.
#[derive(Parser)]
#[command(name = "chaos-test", bin_name = "chaos-test", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the version
    Version,
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

/// Runs the `chaos-test` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    // The panic's own message has been printed by the time it is caught.
    let status = std::panic::catch_unwind(|| dispatch(command)).unwrap_or(Status::Broken);
    match status {
        Status::Met if output::stdout_failed() => Status::Broken.into(),
        status => status.into(),
    }
}

fn dispatch(command: Command) -> Status {
    match command {
        Command::Version => print(Cli::command().render_version().trim_end()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "chaos-test", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}

fn print(text: &str) -> Status {
    output::say(text);
    Status::Met
}
