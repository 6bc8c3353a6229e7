//! A suite that is built on one machine and run on others.

use std::fs;

use crate::outsider::{Outsider, SCENARIO_PATH, cargo, output_of};

/// The tests that pass when the crate is archived, and run from a copy in another folder.
pub fn passes_in_two_partitions(outsider: &Outsider) -> Vec<String> {
    output_of(&mut outsider.cargo("nextest archive --archive-file tests.tar.zst"));
    let elsewhere = tempfile::tempdir().unwrap();
    for file in ["tests.tar.zst", "Cargo.toml", SCENARIO_PATH] {
        fs::create_dir_all(elsewhere.path().join(file).parent().unwrap()).unwrap();
        fs::copy(outsider.path().join(file), elsewhere.path().join(file)).unwrap();
    }
    let partition = |part| {
        let run = "nextest run --archive-file tests.tar.zst --workspace-remap . --no-tests pass";
        let output =
            output_of(cargo(elsewhere.path(), run).arg(format!("--partition=hash:{part}/2")));
        let passes = output.lines().filter(|line| line.trim_start().starts_with("PASS"));
        passes.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut passed = [partition(1), partition(2)].concat();
    passed.sort();
    passed
}
