//! The `chaos-test` command.

fn main() -> std::process::ExitCode {
    chaos_test::cli_main()
}
