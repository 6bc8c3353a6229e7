//! Today's `chaos-test` command, under a name by which this package's tests can find it.

fn main() -> std::process::ExitCode {
    chaos_test::cli_main()
}
