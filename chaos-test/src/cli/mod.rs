//! The command line: one module for each command, and the output and signals that they share.

mod breaking_point;
mod estimate;
mod explore;
mod faults;
mod files;
mod heartbeat;
mod init;
mod inspect;
mod judged;
mod no_file;
mod output;
mod overwrite;
mod printer;
mod progress;
mod record;
mod run;
mod scenarios;
mod serve;
mod signals;
mod status;
mod ticker;
mod validate;
mod verbose;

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
    /// Print what the harness decides, and why, to stderr
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenario files and folders, or a command
    Run(run::Args),
    /// Run a command or a scenario once for real, and write its traffic to a file
    Record(record::Args),
    /// Write a first scenario and its schema in this folder
    Init,
    /// Check scenario files, and run nothing
    Validate(validate::Args),
    /// Print the summary of a saved report
    Inspect(inspect::Args),
    /// Try every fault at every call, and save the plans that fail
    Explore(explore::Args),
    /// Find the least value of a key at which a scenario fails
    BreakingPoint(breaking_point::Args),
    /// Work out what retries cost
    Estimate(estimate::Args),
    /// Speak Toxiproxy's API
    Serve(serve::Args),
    /// List the faults, or explain one
    Faults(faults::Args),
    /// Print the JSON Schema of a scenario file, for editors
    Schema,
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
    let Cli { command, verbose } = Cli::parse_from(serve::with_two_dashes(std::env::args_os()));
    let _printer = verbose.then(verbose::start);
    // The panic's own message has been printed by the time it is caught.
    let status = std::panic::catch_unwind(|| dispatch(command)).unwrap_or(Status::Broken);
    let is_output_lost = status == Status::Met && output::stdout_failed();
    ExitCode::from(if is_output_lost { Status::Broken } else { status } as u8)
}

fn dispatch(command: Command) -> Status {
    match command {
        Command::Run(args) => run::run(args),
        Command::Record(args) => record::run(args),
        Command::Init => init::run(),
        Command::Validate(args) => validate::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Explore(args) => explore::run(args),
        Command::BreakingPoint(args) => breaking_point::run(args),
        Command::Estimate(args) => estimate::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Faults(args) => faults::run(args),
        Command::Schema => print(crate::scenario::schema().trim_end()),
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
