//! A clean debug build of a user's first test, against the same with wiremock, tokio and reqwest.

use std::fs;
use std::path::Path;

use crate::measure::{Targets, interleaved, seconds};
use crate::programs::{cargo, output_of};

const WITH_WIREMOCK: &str = "#[tokio::test]
async fn first() { reqwest::get(wiremock::MockServer::start().await.uri()).await.unwrap(); }";
const WITH_CHAOS_TEST: &str = "#[chaos_test::chaos_test]
async fn first(chaos: chaos_test::Chaos) { reqwest::get(chaos.url()).await.unwrap(); }";

fn clean_build(dependency: &str, test: &str) -> f64 {
    let project = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = \"first\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[dev-dependencies]\n\
         reqwest = {{ version = \"0.13\", default-features = false }}\n\
         tokio = {{ version = \"1\", features = [\"macros\", \"rt\"] }}\n{dependency}\n"
    );
    fs::write(project.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(project.path().join("lib.rs"), format!("#![cfg(test)]\n{test}")).unwrap();
    let cargo = |arguments: &[&str]| {
        let mut command = cargo();
        command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_BUILD_BUILD_DIR");
        // Only a path dependency would be built incrementally, and users do not have one.
        output_of(command.env("CARGO_INCREMENTAL", "0").args(arguments).current_dir(&project))
    };
    cargo(&["fetch"]);
    seconds(|| cargo(&["test", "--no-run"]))
}

pub fn run(targets: &mut Targets) {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../chaos-test");
    let ours = |features: bool| {
        format!("chaos-test = {{ path = {library:?}, default-features = {features} }}")
    };
    let [bare, full, light] = interleaved(
        3,
        [
            &mut || clean_build("wiremock = \"0.6\"", WITH_WIREMOCK),
            &mut || clean_build(&ours(true), WITH_CHAOS_TEST),
            &mut || clean_build(&ours(false), WITH_CHAOS_TEST),
        ],
    );
    let ratio = full / bare;
    targets.report(ratio <= 1.8, format!("clean build: {full:.0} s, wiremock alone {bare:.0} s: {ratio:.2}x (target: at most 1.8x)"));
    println!("        with no default features: {light:.0} s: {:.2}x", light / bare);
}
