//! The commands that describe the tool.

use crate::support::Sandbox;

#[test]
fn both_ways_to_ask_for_the_version_agree() {
    let expected = format!("chaos-test {}\n", env!("CARGO_PKG_VERSION"));
    for asked in ["version", "--version"] {
        assert_eq!(Sandbox::new().run(&[asked]).exits(0).stdout, expected);
    }
}

#[test]
fn completions_cover_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Sandbox::new().run(&["completions", shell]).exits(0).says("breaking-point");
    }
}

#[test]
fn a_wrong_command_line_exits_2() {
    Sandbox::new().run(&[]).exits(2).complains("Usage: chaos-test");
    Sandbox::new().run(&["verison"]).exits(2).complains("'version'");
    Sandbox::new().run(&["completions", "dos"]).exits(2).complains("bash");
}

#[test]
fn the_catalogue_lists_and_explains_faults() {
    let sandbox = Sandbox::new();
    sandbox.run(&["faults"]).exits(0).says("http_latency (latency) ").says("\nhttp2_goaway ");
    sandbox.run(&["faults", "http_error"]).exits(0).says("\n  retry_after ");
    sandbox.run(&["faults", "http_eror"]).exits(2).complains("did you mean `http_error`?");
}

#[test]
fn the_schema_is_json() {
    let schema = Sandbox::new().run(&["schema"]).exits(0).json();
    assert!(schema["properties"]["workload"].is_object());
}
