use std::path::Path;
use std::process::Command;

use crate::outsider::{Outsider, cargo, output_of, repository};

const CRATES: [&str; 2] = ["chaos-test", "chaos-test-macros"];

/// Packages both crates, and gives the folder of each once it is unpacked.
fn unpack_packages(into: &Path) -> [String; 2] {
    // The test builds them itself, and with more features than cargo's own check would.
    let mut package = cargo(&repository(), "package --locked --allow-dirty --no-verify");
    output_of(package.args(CRATES.map(|name| format!("-p{name}"))).arg("--target-dir").arg(into));
    CRATES.map(|name| {
        let name = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        output_of(Command::new("tar").arg(format!("-xzfpackage/{name}.crate")).current_dir(into));
        for file in ["README.md", "LICENSE"] {
            assert!(into.join(&name).join(file).is_file(), "{name} lacks {file}");
        }
        into.join(name).display().to_string()
    })
}

#[test]
fn an_outside_crate_runs_the_readme_and_the_binary_installs() {
    let unpacked = tempfile::tempdir().unwrap();
    let [library, macros] = unpack_packages(unpacked.path());
    // This stands in for the registry, where the library's package looks for the macros.
    let patch = format!("patch.crates-io.chaos-test-macros.path = {macros:?}");

    let outsider = Outsider::new();
    outsider.write(".cargo/config.toml", &patch);
    output_of(outsider.cargo("add --path").arg(repository().join("examples")));
    output_of(outsider.cargo("add --dev --path").arg(&library));
    outsider.assert_its_tests_pass();
    outsider.assert_an_rmcp_client_is_explored_over_stdio();
    outsider.assert_a_fault_that_never_fires_fails();
    outsider.assert_the_binary_installs_and_judges(&["--path", &library, "--config", &patch]);
}
