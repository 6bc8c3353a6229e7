//! Storms and cascades.

use super::*;

const STORM: &str = "rate_limit_storm";

fn error_then_reset() -> Fault {
    Fault::cascade([unavailable(), Fault::http_reset()])
}

#[test]
fn a_storm_starts_at_its_selection_and_takes_the_matches_that_follow() {
    let mut bench = Bench::with([Rule::new(Fault::rate_limit_storm(3)).target("/a").schedule(2)]);
    let requests = ["/a", "/a", "/b", "/a", "/a", "/a"];
    assert_eq!(bench.faults(requests), ["-", STORM, "-", STORM, STORM, "-"]);
}

#[test]
fn a_storm_runs_once_however_often_it_is_selected() {
    let mut bench = Bench::with([always(Fault::rate_limit_storm(2))]);
    assert_eq!(bench.faults(["/a"; 4]), [STORM, STORM, "-", "-"]);
}

#[test]
fn in_a_cascade_a_storm_uses_its_whole_burst_and_any_other_stage_fires_once() {
    let stages = [unavailable(), Fault::rate_limit_storm(2), Fault::http_reset()];
    let mut bench = Bench::with([Fault::cascade(stages)]);
    assert_eq!(bench.faults(["/a"; 5]), ["http_error", STORM, STORM, "http_reset", "-"]);
    let stages: Vec<_> =
        bench.script.log.applied_faults.iter().map(|applied| applied.stage).collect();
    assert_eq!(stages, [0, 1, 1, 2]);
}

#[test]
fn a_stage_waits_for_a_request_that_it_can_apply_to() {
    let mut bench = Bench::with([Fault::cascade([Fault::llm_overloaded(), unavailable()])]);
    let requests = [request("/a"), request("/chat").for_a_model(), request("/a")];
    assert_eq!(bench.faults(requests), ["-", "llm_overloaded", "http_error"]);
}

#[test]
fn a_stage_that_another_rule_hid_is_not_spent() {
    let mut bench = Bench::with([Fault::http_hang(), error_then_reset()]);
    assert_eq!(bench.faults(["/a"; 4]), ["http_hang", "http_error", "http_reset", "-"]);
}

#[test]
fn a_stage_that_the_response_did_not_suit_goes_to_the_next_request_and_to_no_more() {
    let mut bench = Bench::with([Fault::cascade([Fault::stream_cut(1), unavailable()])]);
    let applied = bench.decide("/a").chosen.unwrap().applied;
    for _ in 0..2 {
        bench.injector.could_not_apply(&mut bench.script.log, applied, "no stream".into());
    }
    assert_eq!(bench.selections(0), [(1, Firing::Deferred)]);
    assert_eq!(bench.faults(["/a"; 3]), ["stream_cut", "http_error", "-"]);
}

#[test]
fn a_stage_whose_request_left_is_given_back_unless_it_had_fired() {
    for (firing, next) in [(Firing::Pending, "http_error"), (Firing::Fired, "http_reset")] {
        let mut bench = Bench::with([error_then_reset()]);
        let applied = bench.decide("/a").chosen.unwrap().applied;
        bench.script.log.applied_faults[applied.0].firing = firing;
        bench.injector.give_back_if_unfired(&mut bench.script.log, applied);
        assert_eq!(bench.faults(["/a"]), [next]);
    }
}

#[test]
fn a_plain_fault_whose_request_left_is_merely_unfired() {
    let mut bench = Bench::with([unavailable()]);
    let applied = bench.decide("/a").chosen.unwrap().applied;
    bench.injector.give_back_if_unfired(&mut bench.script.log, applied);
    assert_eq!(bench.faults(["/a"]), ["-"]);
    assert_eq!(bench.selections(0), [(1, Firing::Pending)]);
}

#[test]
fn a_stage_waits_out_the_delay_from_the_last_request_of_the_stage_before() {
    let stages = [Fault::rate_limit_storm(2), unavailable(), Fault::http_reset()];
    let mut bench = Bench::with([Fault::cascade(stages).delay_between(secs(5))]);
    let after = |attempt| vec![(AttemptId(attempt), secs(5))];
    let pauses = [(); 5].map(|()| bench.decide("/a").pauses);
    assert_eq!(pauses, [vec![], vec![], after(1), after(2), vec![]]);
}

#[test]
fn with_no_delay_a_stage_does_not_wait_for_the_one_before_to_end() {
    let mut bench = Bench::with([error_then_reset()]);
    assert!((0..2).all(|_| bench.decide("/a").pauses.is_empty()));
}

#[test]
fn a_dry_run_goes_through_the_stages_without_a_pause() {
    let mut bench = Bench::with([error_then_reset().delay_between(secs(5))]).dry();
    assert!((0..3).all(|_| bench.decide("/a").pauses.is_empty()));
    assert_eq!(bench.selections(0), [(1, Firing::DryRun), (2, Firing::DryRun)]);
}
