//! A service whose waits are skipped.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use chaos_test::prelude::*;

use crate::files::{asks, project, run};
use crate::rust::{agent, ask, gets, insist};

fn virtually(manner: &str, fault: Fault) -> Experiment {
    Experiment::new().service(agent(manner)).clock(Clock::Virtual).fault(fault)
}

#[test]
fn a_function_waits_only_for_its_work() {
    for (manner, fault, least) in
        [("waits", Fault::http_error(503), secs(500)), ("times-out", Fault::http_hang(), secs(899))]
    {
        let report = virtually(manner, fault).run(ask).unwrap();
        report.assert();
        let calls = report.calls();
        let [first, retry] = calls[0].attempts() else { panic!("{report}") };
        assert!(retry.started() - first.started() >= least, "{report}");
    }
    let blocking = |chaos: Chaos| reqwest::blocking::get(chaos.service_url() + "/ask")?.text();
    virtually("waits", Fault::http_error(503)).run_blocking(blocking).unwrap().assert();
}

#[test]
fn one_with_no_timeout_is_blamed() {
    gets(virtually("retries", Fault::http_hang()).run(ask), Reason::NoTimeout, "more than 1h");
}

#[test]
fn its_start_its_restart_and_its_last_calls_are_judged_as_on_the_real_clock() {
    let recovers = |report| gets(report, Reason::RecoveryObserved, "retry of #1");
    recovers(virtually("reports retries", Fault::http_error(503)).run(ask));
    recovers(virtually("answers-first", Fault::http_error(503)).run(ask));
    virtually("charges-once", Fault::workload_killed()).run(insist).unwrap().assert();
}

#[test]
fn a_command_that_drives_it_shares_its_clock() {
    let keys = "clock: virtual\nfault: { type: http_hang }";
    run(&project("times-out", &asks(), keys), "run", 0)
        .shows("RECOVERED")
        .shows("Duration:              900.");
    run(&project("retries", &asks(), keys), "run", 1).shows("NO_TIMEOUT");
}
