//! Exploration finds each flaw of a stdio client, and nothing in a careful one.

use chaos_test::prelude::*;
use chaos_test_e2e::virtually;

use crate::client::{Client, Flaw};
use crate::{SERVER, real, scripted};

fn explore(server: Dependency, explore: Explore, flaw: Flaw) -> Report {
    let experiment = virtually().dependency(server).explore(explore);
    let workload = async move |chaos| Client::new(chaos, flaw).retry("lookup").await;
    let safe_to_repeat =
        Expect::ends_safely().min_attempts(2).harmless(Target::any().tool("lookup"));
    experiment.expect(safe_to_repeat).run(workload).unwrap()
}

fn gets_a_failure(report: &Report, reason: Reason, by: &str) -> bool {
    let mut failures = report.exploration().unwrap().failures().iter();
    failures.any(|it| it.reason() == reason && it.paste().contains(&format!("fault = Fault::{by}")))
}

#[test]
fn each_flaw_is_found_by_its_fault() {
    for (flaw, reason, by, help) in [
        (Flaw::NeverRestarts, Reason::TooFewAttempts, "stdio_exit", "start it again"),
        (Flaw::LeavesStderrUnread, Reason::WorkloadFailed, "stdio_stderr_flood", "read that pipe"),
        (Flaw::NeverTimesOut, Reason::NoTimeout, "stdio_hang", "timeout"),
        (Flaw::ChokesOnNoise, Reason::WorkloadPanicked, "stdio_noise", ""),
        (Flaw::SwallowsFailures, Reason::RecoveryNotObserved, "mcp_rpc_error", ""),
    ] {
        let report = explore(scripted(), Explore::thorough(), flaw);
        let found = gets_a_failure(&report, reason, by);
        assert!(found && report.to_string().contains(help), "{flaw:?}\n{report}");
    }
}

#[test]
fn a_careful_client_is_clean_with_either_server() {
    for server in [scripted(), real(SERVER)] {
        explore(server, Explore::thorough(), Flaw::None).assert();
    }
}

#[test]
fn the_standard_set_lacks_only_the_noise_and_the_flood() {
    let report = explore(scripted(), Explore::standard(), Flaw::None).to_string();
    for fault in ["stdio_exit", "stdio_hang", "stdio_late_reply", "stdio_split"] {
        assert!(report.contains(fault), "{report}");
    }
    for flaw in [Flaw::ChokesOnNoise, Flaw::LeavesStderrUnread] {
        explore(scripted(), Explore::standard(), flaw).assert();
    }
}

#[test]
fn a_client_that_starts_another_server_is_told_how_to_start_ours() {
    let experiment = virtually().dependency(scripted()).explore(Explore::standard());
    let error = experiment.run(async |_: Chaos| ()).unwrap_err().to_string();
    assert!(error.contains("chaos.command_of") && !error.contains("chaos.url()"), "{error}");
}

#[test]
fn a_write_that_is_repeated_after_a_timeout_is_found_unaided() {
    // It gives up on a dead server, so only a late answer makes it repeat a call that had landed.
    let workload = async |chaos| Client::new(chaos, Flaw::NeverRestarts).retry("refund").await;
    let report = virtually().dependency(scripted()).explore(Explore::thorough()).run(workload);
    assert!(gets_a_failure(&report.unwrap(), Reason::DuplicateEffect, "stdio_late_reply"));
}

#[test]
fn an_unread_stderr_is_told_from_a_missing_timeout() {
    let report = explore(scripted(), Explore::thorough(), Flaw::WaitsAndLeavesStderrUnread);
    for by in ["stdio_hang", "stdio_stderr_flood"] {
        assert!(gets_a_failure(&report, Reason::NoTimeout, by), "{report}");
    }
}
