//! Comparing a run with those that had no fault.

use super::*;
use crate::plan::Dialect;

fn against(script: &Script, baselines: &[&Script]) -> Vec<Violation> {
    script.judge_against(Expect::ends_safely().matches_baseline(), baselines).violations
}

fn answering(output: &str) -> Script {
    recovering(0).finish(returned(output)).clone()
}

fn undecided(what: &str) -> [Finding; 1] {
    [(inconclusive("matches_baseline", what), vec![])]
}

#[test]
fn the_output_must_be_that_of_the_baseline() {
    let message = "the workload's output differs from its output with no fault";
    let (usual, changed) = (answering("7"), [(says(Reason::OutputChanged, message, ""), vec![])]);
    assert_eq!(against(recovering(1).finish(returned("7")), &[&usual]), []);
    assert_eq!(against(recovering(1).finish(returned("8")), &[&usual]), changed);
    assert_eq!(against(recovering(1).finish(returned("8")), &[&usual, &usual]), changed);
}

#[test]
fn without_a_steady_baseline_nothing_can_be_said() {
    let (run, first, second) = (answering("8"), answering("7"), answering("9"));
    assert_eq!(
        against(&run, &[&first, &second]),
        undecided("two runs with no fault gave different outputs")
    );
    assert_eq!(against(&run, &[]), undecided("there was no run without faults"));
}

#[test]
fn a_workload_that_gave_up_has_no_output_to_compare() {
    assert_eq!(against(failing(1).finish(failed("gave up")), &[&answering("7")]), []);
}

#[test]
fn a_poll_passes_for_a_retry_until_the_successes_are_counted() {
    let twice = recovering(0).send("/a", 500).send("/a", 200).clone();
    let message = "api: POST /a succeeded 1 time, against 2 with no fault";
    let short = says(Reason::RecoveryNotObserved, message, "not made up for");
    assert_eq!(against(&recovering(1), &[&twice]), [(short, vec![1])]);
    assert_eq!(against(recovering(1).send("/a", 200), &[&twice]), []);
    assert_eq!(against(recovering(1).send("/a", 200).send("/a", 200), &[&twice]), []);
}

#[test]
fn only_the_successes_of_a_faulted_call_are_counted() {
    let usual = recovering(0).send("/b", 200).send("/b", 200).clone();
    assert_eq!(against(recovering(1).send("/b", 200), &[&usual]), []);
}

#[test]
fn an_open_chain_is_not_reported_a_second_time() {
    assert_eq!(against(&failing(1), &[&recovering(0)]), [(unrecovered(), vec![1])]);
}

#[test]
fn a_pool_may_need_fewer_connections_than_in_the_baseline() {
    let connection = request("").dialect(Dialect::Tcp);
    let usual = Script::new().send(&connection, 200).send(&connection, 200).clone();
    let mut script = Script::new();
    script.send(&connection, Fault::tcp_reset()).send(&connection, 200);
    assert_eq!(against(&script, &[&usual]), []);
}
