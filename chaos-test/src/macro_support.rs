//! What `#[chaos_test]` expands to. None of it is public API.

use std::path::Path;

use crate::Experiment;
use crate::run::{Chaos, Context, Workload};
use crate::workload::WorkloadOutput;

/// Where a test is, as the compiler knows it.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The test's path, starting with its crate.
    pub path: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub package: Option<&'static str>,
    pub binary: Option<&'static str>,
    pub is_integration_test: bool,
    pub is_ignored: bool,
}

#[allow(missing_debug_implementations)]
pub struct Body(Workload);

pub fn asynchronous<O: WorkloadOutput>(
    body: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
) -> Body {
    Body(Workload::from_async(body))
}

pub fn blocking<O: WorkloadOutput>(body: impl Fn(Chaos) -> O + Send + Sync + 'static) -> Body {
    Body(Workload::from_blocking(body))
}

#[track_caller]
pub fn run(site: Site, experiment: impl Fn() -> Experiment + Send + Sync + 'static, body: Body) {
    match Experiment::repeatable(experiment).context(site.context()).run_workload(&body.0) {
        Ok(report) => report.assert(),
        Err(error) => panic!("\nerror: {error}\n  --> {}:{}\n", site.file, site.line),
    }
}

impl Site {
    fn context(self) -> Context {
        let (crate_name, name) = self.path.split_once("::").unwrap_or(("", self.path));
        let file = Path::new(self.file);
        let target = match (self.is_integration_test, self.binary) {
            (true, _) => {
                // A crate's name has underscores where its target's may have hyphens.
                let mut stems = file.ancestors().filter_map(|part| part.file_stem()?.to_str());
                format!(
                    "--test {}",
                    stems.find(|stem| stem.replace('-', "_") == crate_name).unwrap_or(crate_name)
                )
            }
            (false, Some(binary)) => format!("--bin {binary}"),
            (false, None) => "--lib".to_owned(),
        };
        // Files are named from the workspace's root, so a longer path means a member. That
        // member may itself be in a folder named `tests`.
        let is_member = !(file.starts_with("src")
            || (file.starts_with("tests") && !file.starts_with("tests/tests")));
        let package = self
            .package
            .filter(|_| is_member)
            .map(|package| format!("-p {package} "))
            .unwrap_or_default();
        let ignored = if self.is_ignored { "--include-ignored " } else { "" };
        Context {
            name: name.to_owned(),
            location: Some(format!("{}:{}", self.file, self.line)),
            rerun: Some(format!("cargo test {package}{target} -- {ignored}--exact {name}")),
            ..Context::default()
        }
    }
}

#[cfg(test)]
mod tests {
    #[chaos_test_macros::chaos_test(crate = crate, matrix(r#type = [7]))]
    fn a_raw_parameter_can_name_a_test(r#type: u8) {
        assert_eq!(r#type, 7);
    }
}
