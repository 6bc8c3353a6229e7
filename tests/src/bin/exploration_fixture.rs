//! The programs that the tests of exploration start. `FIXTURE_ROLE` says which one this is.

#[path = "../../tests/exploration/agent.rs"]
#[allow(dead_code, reason = "the scenario has its own mocks")]
mod agent;

use std::env;
use std::process::ExitCode;

use chaos_test::prelude::*;

fn main() -> ExitCode {
    match env::var("FIXTURE_ROLE").as_deref() {
        Ok("cli") => chaos_test::cli_main(),
        Ok("client") => careless_client(),
        Ok("chatty") => chatty_client(),
        _ => Suite::new(env::var("FIXTURE_FOLDER").expect("a suite needs its folder"))
            .workload("answer", async |chaos: Chaos| {
                let bug = chaos.params();
                agent::answer(chaos, bug).await
            })
            .run(),
    }
}

/// Reports a broken connection, but takes any status for an answer.
fn careless_client() -> ExitCode {
    let url = env::var("CHAOS_TEST_URL").expect("the harness sets it");
    match reqwest::blocking::get(format!("{url}/customer/7")) {
        Ok(response) if response.status() == 418 => {
            std::fs::write("stuck", "").expect("the folder can be written");
            loop {
                std::thread::park();
            }
        }
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

/// Retries a broken connection once, and prints what it should not.
fn chatty_client() -> ExitCode {
    let [url, token, unsent] =
        ["CHAOS_TEST_URL", "TOKEN", "UNSENT"].map(|name| env::var(name).expect("it is set"));
    let client = reqwest::blocking::Client::new();
    let send = || client.post(format!("{url}/pay")).bearer_auth(&token).body("five-euros").send();
    let reply = send().or_else(|_| send()).expect("the retry has no fault");
    let status = reply.status();
    reply.text().expect("no fault breaks the body");
    if !status.is_success() {
        eprintln!("refused with {status}");
        return ExitCode::FAILURE;
    }
    println!("<b>{token} {unsent}</b> got {status}");
    ExitCode::SUCCESS
}
