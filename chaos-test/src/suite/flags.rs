//! The test binary's arguments. `cargo test` hands every binary the same ones, and libtest-mimic
//! knows only some of them.

use std::ffi::OsString;

use libtest_mimic::Arguments;

/// Flags of libtest that change nothing here.
const IGNORED: [&str; 6] = [
    "--report-time",
    "--ensure-time",
    "--shuffle",
    "--exclude-should-panic",
    "--force-run-in-process",
    "--fail-fast",
];
/// Flags whose value may be the next argument.
const WITH_VALUE: [&str; 6] =
    ["--test-threads", "--logfile", "--skip", "--color", "--format", "-Z"];

pub(super) struct Flags {
    /// With no filter and no skips, which are applied here.
    pub(super) mimic: Arguments,
    filters: Vec<String>,
    skips: Vec<String>,
}

impl Flags {
    /// Prints and exits on `--help` or an unknown flag.
    pub(super) fn parse(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let mut arguments =
            arguments.into_iter().map(|argument| argument.to_string_lossy().into_owned());
        let (mut known, mut filters) = (Vec::from_iter(arguments.next()), Vec::new());
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--" => filters.extend(arguments.by_ref()),
                "--shuffle-seed" => drop(arguments.next()),
                flag if IGNORED.contains(&flag) || flag.starts_with("--shuffle-seed=") => {}
                flag if WITH_VALUE.contains(&flag) => {
                    known.extend([Some(argument), arguments.next()].into_iter().flatten())
                }
                flag if flag.starts_with('-') => {
                    let flag = flag.replace("--no-capture", "--nocapture");
                    if !known.contains(&flag) {
                        known.push(flag);
                    }
                }
                _ => filters.push(argument),
            }
        }
        // `cargo test -q` adds `--quiet`, and libtest lets `--format` win.
        if known.iter().any(|flag| flag.starts_with("--format")) {
            known.retain(|flag| flag != "--quiet" && flag != "-q");
        }
        let mut mimic = Arguments::from_iter(known);
        let variable = |name| std::env::var(name).ok();
        mimic.nocapture |= variable("RUST_TEST_NOCAPTURE").is_some_and(|value| value != "0");
        let threads = mimic.test_threads.or_else(|| variable("RUST_TEST_THREADS")?.parse().ok());
        // With no thread it would wait for ever.
        mimic.test_threads = threads.map(|threads| threads.max(1));
        Self { skips: std::mem::take(&mut mimic.skip), mimic, filters }
    }

    /// The names asked for with `--exact`.
    pub(super) fn exact_names(&self) -> Option<&[String]> {
        (self.mimic.exact && !self.filters.is_empty()).then_some(&self.filters)
    }

    pub(super) fn selects(&self, name: &str) -> bool {
        let matches =
            |filter: &String| if self.mimic.exact { name == filter } else { name.contains(filter) };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skips.iter().any(matches)
    }
}
