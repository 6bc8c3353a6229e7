//! These see the last commit, not the working tree.

use std::process::Command;

use crate::archive;
use crate::outsider::{Outsider, output_of, repository};

#[test]
fn an_outside_crate_runs_the_readme_and_its_archive_and_the_binary_installs() {
    let url = format!("file://{}", repository().display());
    let head = output_of(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(repository()));
    let source = |package| [package, "--git", &url, "--rev", head.trim()];

    let outsider = Outsider::new();
    output_of(outsider.cargo("add").args(source("support-agent")));
    output_of(outsider.cargo("add --dev").args(source("chaos-test")));
    outsider.assert_its_tests_pass();
    assert_eq!(
        archive::passes_in_two_partitions(&outsider),
        ["shop::reset", "survives_throttling"]
    );
    outsider.assert_a_fault_that_never_fires_fails();
    outsider.assert_the_binary_installs_and_judges(&source("chaos-test"));
}
