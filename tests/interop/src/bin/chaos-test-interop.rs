//! The `chaos-test` command again, because cargo gives a test only its own package's binaries.

fn main() -> std::process::ExitCode {
    chaos_test::cli_main()
}
