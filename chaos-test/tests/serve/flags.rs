//! Toxiproxy's own command line works.

use serde_json::{Value, json};

use crate::process::Serve;
use crate::support::program;

#[test]
fn a_flag_takes_one_dash() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let proxies = json!([{ "name": "db", "listen": "127.0.0.1:0", "upstream": "127.0.0.1:1" }]);
    std::fs::write(&config, proxies.to_string()).unwrap();
    let config = format!("-config={}", config.path().display());
    let flags =
        ["-host", "127.0.0.1", &config, "-seed", "-7", "-proxy-metrics", "-runtime-metrics=false"];
    let serve = Serve::start(program(), &flags);
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let listed: Value =
        client.get(format!("{}/proxies", serve.url)).send().unwrap().json().unwrap();
    assert_eq!(listed["db"]["upstream"], "127.0.0.1:1");
}

#[test]
fn a_misspelt_flag_is_an_error_and_no_call_for_help() {
    let run = |flags: &[&str]| program().args(["-v", "serve"]).args(flags).output().unwrap();
    assert_eq!(run(&["-hots", "127.0.0.1"]).status.code(), Some(2));
    assert!(run(&["-version"]).stdout.starts_with(b"chaos-test "));
    assert!(run(&["-h"]).status.success());
}
