//! The package whose test binary this is. It is looked up at run time, since a nextest archive
//! runs far from where it was built.

use std::env;
use std::path::{Path, PathBuf};

use crate::run::{environment, shell_word};

/// Relative to the working folder where it can be, as messages show it.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let root = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let is_here = |root: &PathBuf| root.canonicalize().ok() == Path::new(".").canonicalize().ok();
    root.filter(|root| !is_here(root)).unwrap_or_default().join(path)
}

/// The command that runs one test again. `main_file` is where the suite was made.
pub(super) fn rerun(main_file: &Path, test: &str) -> String {
    let artifacts = environment::artifact_root();
    let binary = artifacts.file_name().unwrap_or_default().to_string_lossy();
    // A binary's name has underscores where its target's may have hyphens.
    let mut stems = main_file.ancestors().filter_map(|part| part.file_stem()?.to_str());
    let target = stems.find(|stem| stem.replace('-', "_") == binary).unwrap_or(&binary);
    // Source files are named from the workspace's root, which a member's root is not.
    let member = env::var("CARGO_PKG_NAME").ok().filter(|_| !resolve(main_file).exists());
    let package = member.map(|name| format!("-p {name} ")).unwrap_or_default();
    let end_of_flags = if test.starts_with('-') { "-- " } else { "" };
    format!("cargo test {package}--test {target} -- --exact {end_of_flags}{}", shell_word(test))
}
